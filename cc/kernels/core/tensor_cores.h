// When the kernels that are named `mma` can run.
#pragma once

#include "cc/kernels/core/device_info.h"
#include "cc/kernels/core/types.h"

namespace tf_ops {

// The oldest compute capability that has their instructions.
inline constexpr int kMmaArchitecture = 80;

inline bool TensorCoresTake(DType type, const GpuInfo& gpu) {
  const bool has_type = SizeOf(type) == 2 || (type == DType::kFloat32 && gpu.allows_tf32);
  return has_type && gpu.architecture >= kMmaArchitecture;
}

}  // namespace tf_ops
