// The plans of the custom calls that have run. XLA keeps nothing between two runs of a call, and
// decoding and planning one cost more than launching its kernel.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "cc/ops/kernel.h"
#include "tensorflow/core/framework/node_def.pb.h"

namespace tf_ops {

struct PlannedCall {
  const tensorflow::NodeDef node;
  Call call;  // It reads the attrs of `node`.
  Plan plan{std::nullopt};

  PlannedCall(const Op& op, const tensorflow::NodeDef& def, std::vector<Input> inputs)
      : node(def), call(op.function, AttrsOf(node), std::move(inputs)) {}
};

// A key holds all that the plan depends on.
class PlanCache {
 public:
  std::shared_ptr<const PlannedCall> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = plans_.find(key);
    return found == plans_.end() ? nullptr : found->second;
  }

  void Add(const std::string& key, std::shared_ptr<const PlannedCall> plan) {
    const std::lock_guard lock(mutex_);
    // Nothing says when an executable is freed, so a full cache starts again.
    if (key_bytes_ > kMaxKeyBytes) plans_.clear(), key_bytes_ = 0;
    key_bytes_ += key.size();
    plans_.emplace(key, std::move(plan));
  }

 private:
  static constexpr size_t kMaxKeyBytes = 1 << 20;  // Some thousands of calls.

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const PlannedCall>> plans_;
  size_t key_bytes_ = 0;
};

}  // namespace tf_ops
