// Runs an op's own kernels from inside an XLA executable.
#include "cc/xla/custom_call.h"

#include "absl/strings/escaping.h"
#include "cc/ops/kernel.h"
#include "cc/xla/padded.h"
#include "cc/xla/plan_cache.h"
#include "tensorflow/core/platform/denormal.h"
#include "xla/ffi/api/ffi.h"

// Every supported release exports this, but not all declare it in ffi.h.
namespace xla::ffi {
const XLA_FFI_Api* GetXlaFfiApi();
}

namespace tf_ops {
namespace {

namespace ffi = xla::ffi;

class XlaCpu final : public HostCpu {
 public:
  explicit XlaCpu(ffi::ThreadPool& pool) : pool_(pool) {}
  int Threads() const override { return AllowedThreads(pool_.num_threads()); }
  void Schedule(std::function<void()> work) const override { pool_.Schedule(std::move(work)); }

 private:
  ffi::ThreadPool& pool_;
};

Array ToArray(const ffi::AnyBuffer& buffer) {
  using T = ffi::DataType;
  // In DType's order.
  constexpr T kTypes[] = {T::PRED, T::U8,  T::S8,  T::U16,  T::S16, T::U32, T::S32,
                          T::U64,  T::S64, T::F16, T::BF16, T::F32, T::F64};
  const auto found = std::find(std::begin(kTypes), std::end(kTypes), buffer.element_type());
  return {buffer.untyped_data(), static_cast<DType>(found - kTypes),
          static_cast<Index>(buffer.element_count())};
}

Shape ShapeOf(const ffi::AnyBuffer& buffer) {
  return Shape(buffer.dimensions().begin(), buffer.dimensions().end());
}

// The attributes of a custom call; custom_call.h describes them.
using Sizes = ffi::Span<const int64_t>;

absl::Status Decode(std::string_view encoded, tensorflow::NodeDef& node) {
  std::string bytes;
  if (absl::Base64Unescape(encoded, &bytes) && node.ParseFromString(bytes)) return absl::OkStatus();
  return absl::InternalError("tf_ops: the custom call's node is corrupt");
}

std::vector<Input> InputsOf(const Op& op, ffi::RemainingArgs args, Sizes sizes) {
  std::vector<Input> inputs(op.inputs.size());
  const int64_t* next = sizes.begin();
  for (size_t i = 0, on_device = 0; i < inputs.size(); ++i) {
    if (op.OnHost(i)) {
      const Index rank = *next++;
      const Index count = Elements(inputs[i].shape.emplace(next, next + rank));
      inputs[i].values.assign(next + rank, next + rank + count);
      next += rank + count;
    } else {
      inputs[i].shape = ShapeOf(*args.get<ffi::AnyBuffer>(on_device++));
    }
  }
  return inputs;
}

Buffers BuffersOf(ffi::RemainingArgs args, ffi::RemainingRets rets) {
  Buffers buffers;
  for (size_t i = 0; i < args.size(); ++i)
    buffers.in.push_back(ToArray(*args.get<ffi::AnyBuffer>(i)));
  for (size_t i = 0; i < rets.size(); ++i)
    buffers.out.push_back(ToArray(**rets.get<ffi::AnyBuffer>(i)));
  return buffers;
}

// Each part starts with its length, so that no two calls have the same key.
std::string KeyOf(std::string_view encoded, Sizes sizes, ffi::RemainingArgs args) {
  std::string key;
  const auto add = [&key](const auto& part) {
    const size_t bytes = part.size() * sizeof(part[0]);
    key.append(reinterpret_cast<const char*>(&bytes), sizeof(bytes));
    key.append(reinterpret_cast<const char*>(part.begin()), bytes);
  };
  add(encoded);
  add(sizes);
  for (size_t i = 0; i < args.size(); ++i) add(args.get<ffi::AnyBuffer>(i)->dimensions());
  return key;
}

// It is never destroyed, since XLA's threads may still run calls while the process exits.
PlanCache& plans = *new PlanCache;

template <class Device>
absl::Status RunStatic(const Device& device, ffi::RemainingArgs args, ffi::RemainingRets rets,
                       std::string_view encoded, Sizes sizes) {
  const std::string key = KeyOf(encoded, sizes, args);
  std::shared_ptr<const PlannedCall> planned = plans.Find(key);
  if (!planned) {
    tensorflow::NodeDef node;
    if (absl::Status status = Decode(encoded, node); !status.ok()) return status;
    const Op& op = FindOp(node.op());
    const auto made = std::make_shared<PlannedCall>(op, node, InputsOf(op, args, sizes));
    const absl::Status status = Guarded(made->call, [&] { made->plan = op.plan(made->call); });
    if (!status.ok()) return status;
    plans.Add(key, planned = made);
  }
  return Guarded(planned->call, [&] { planned->plan(device, BuffersOf(args, rets)); });
}

template <class Device>
absl::Status RunDynamic(const Device& device, ffi::RemainingArgs args, ffi::RemainingRets rets,
                        std::string_view encoded, Sizes sizes) {
  tensorflow::NodeDef node;
  if (absl::Status status = Decode(encoded, node); !status.ok()) return status;
  const Op& op = FindOp(node.op());
  PaddedCall padded = {InputsOf(op, args, sizes), BuffersOf(args, rets), {}};
  for (size_t i = 0; i < op.outputs.size(); ++i)
    padded.output_shapes.push_back(ShapeOf(**rets.get<ffi::AnyBuffer>(i)));
  return RunPadded(device, op, AttrsOf(node), padded);
}

template <bool kDynamic, class Device>
ffi::Error Execute(const Device& device, ffi::RemainingArgs args, ffi::RemainingRets rets,
                   std::string_view encoded, Sizes sizes) {
  const auto run = kDynamic ? RunDynamic<Device> : RunStatic<Device>;
  const absl::Status status = run(device, args, rets, encoded, sizes);
  if (status.ok()) return ffi::Error::Success();
  return {static_cast<ffi::ErrorCode>(status.code()), std::string(status.message())};
}

auto Operands() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<std::string_view>("node")
      .Attr<Sizes>("sizes");
}

template <bool kDynamic>
ffi::Error OnCpu(ffi::RemainingArgs args, ffi::RemainingRets rets, std::string_view node,
                 Sizes sizes, ffi::ThreadPool pool) {
  // As on the pool's threads, so that the bits do not depend on who runs a tile.
  const tensorflow::port::ScopedFlushDenormal flush;
  return Execute<kDynamic, Cpu>(XlaCpu(pool), args, rets, node, sizes);
}

auto CpuOperands() { return Operands().Ctx<ffi::ThreadPool>(); }

XLA_FFI_DEFINE_HANDLER(kOnCpu, OnCpu<false>, CpuOperands());
XLA_FFI_DEFINE_HANDLER(kDynamicOnCpu, OnCpu<true>, CpuOperands());
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCall, "Host", kOnCpu);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kDynamicCustomCall, "Host", kDynamicOnCpu);

#ifdef TF_OPS_CUDA
class XlaGpu final : public SwitchedGpu {
 public:
  XlaGpu(void* stream, ffi::ScratchAllocator& scratch) : stream_(stream), scratch_(scratch) {}
  void* Stream() const override { return stream_; }
  void* Scratch(Index bytes) const override {
    const std::optional<void*> memory = scratch_.Allocate(bytes);
    if (!memory) throw std::bad_alloc();
    return *memory;
  }

 private:
  void* stream_;
  ffi::ScratchAllocator& scratch_;
};

template <bool kDynamic>
ffi::Error OnGpu(ffi::RemainingArgs args, ffi::RemainingRets rets, std::string_view node,
                 Sizes sizes, void* stream, ffi::ScratchAllocator scratch) {
  return Execute<kDynamic, Gpu>(XlaGpu(stream, scratch), args, rets, node, sizes);
}

auto GpuOperands() {
  return Operands().Ctx<ffi::PlatformStream<void*>>().Ctx<ffi::ScratchAllocator>();
}

XLA_FFI_DEFINE_HANDLER(kOnGpu, OnGpu<false>, GpuOperands());
XLA_FFI_DEFINE_HANDLER(kDynamicOnGpu, OnGpu<true>, GpuOperands());
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCall, "CUDA", kOnGpu);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kDynamicCustomCall, "CUDA", kDynamicOnGpu);
#endif

}  // namespace
}  // namespace tf_ops
