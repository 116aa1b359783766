#include "cc/kernels/reconstruct/choose.h"

#include "cc/kernels/core/order_keys.h"
#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

// Only huge images need 64-bit positions. These let a test ask for them.
enum class Positions { k32Bit, k64Bit };
const Variants<Positions> kCpuPositions("reconstruct_positions/cpu", {"32_bit", "64_bit"});
const Variants<Positions> kGpuPositions("reconstruct_positions/gpu", {"32_bit", "64_bit"});

Index ChoosePositionBound(const Variants<Positions>& variants, Index pixels, bool indexed) {
  if (!indexed) return 0;
  const Positions positions =
      variants.Pick({{Positions::k32Bit, pixels <= INT_MAX}, {Positions::k64Bit}});
  return positions == Positions::k32Bit ? pixels : Max(pixels, Index{INT_MAX} + 1);
}

}  // namespace

CpuReconstructChoice Choose(const Reconstruction& r, DType, bool indexed, const CpuInfo&) {
  return {ChoosePositionBound(kCpuPositions, r.image.pixels(), indexed)};
}

GpuReconstructChoice Choose(const Reconstruction& r, DType type, bool indexed, const GpuInfo&) {
  GpuReconstructChoice choice = {ChoosePositionBound(kGpuPositions, r.image.pixels(), indexed),
                                 {1, 1, 1}};
  // A tile as near a cube as the image allows lets a value travel furthest in one round. So the
  // shortest side that does not yet cover the image doubles, until every thread has a pixel.
  int* const tile = choice.tile;
  for (int threads = 1; threads < kReconstructThreads; threads *= 2) {
    int axis = 2;
    for (int i = 1; i >= 0; --i) {
      const bool covered = tile[axis] >= r.image.size[axis];
      if (tile[i] < r.image.size[i] && (covered || tile[i] < tile[axis])) axis = i;
    }
    tile[axis] *= 2;
  }
  const int key_bytes = KeyBytes(type, indexed, choice.position_bound);
  choice.needs = {kReconstructThreads, kMaxReconstructCells * key_bytes};  // All of it is static.
  return choice;
}

}  // namespace tf_ops
