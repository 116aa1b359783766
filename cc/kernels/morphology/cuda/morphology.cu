// Launches the flat morphology kernels that Choose picks.
#include "cc/kernels/core/batch_slices.h"
#include "cc/kernels/morphology/choose.h"
#include "cc/kernels/morphology/cuda/tiles.cuh"
#include "cc/kernels/pool/max_stencil.h"

namespace tf_ops {
namespace cuda {
namespace {

// Pass number `n` of the choice.
void LaunchPass(const Gpu& gpu, const FlatWindow& window, const GpuMorphologyChoice& choice, int n,
                const PassArrays& from, const PassArrays& to) {
  if (choice.variant == GpuMorphology::kLines) {
    LinePass pass = choice.lines[n];
    pass.tiling.lines.count = window.outer * pass.indices.lines_per_image;  // Of this slice.
    return LineMaxima(gpu, pass.tiling, window.erode, pass.indices, from, to);
  }
  const MorphologyKeys& keys = choice.keys;
  DispatchKeyCodec(keys.type, window.erode, keys.with_position, keys.position_bound,
                   [&](auto codec) {
                     using C = decltype(codec);
                     const TileShape& tile = choice.tiles[n];
                     const auto launch = [&](auto cells) {
                       LaunchMorphologyTiles(gpu, window, tile, cells, from, to);
                     };
                     if constexpr (sizeof(typename C::Key) == 4) {
                       if (tile.lanes == 4) return launch(PackedKeyCells<uint8_t>{codec});
                       if (tile.lanes == 2) return launch(PackedKeyCells<uint16_t>{codec});
                     }
                     launch(SingleKeyCells<C>{codec});
                   });
}

}  // namespace
}  // namespace cuda

void Morphology(const Gpu& gpu, const FlatWindow& window, Array x, Array out, Array indices) {
  const std::optional<DType> index_type = indices.size ? std::optional(indices.type) : std::nullopt;
  const GpuMorphologyChoice choice = Choose(window, x.type, index_type, InfoOf(gpu));
  if (choice.variant == GpuMorphology::kStencil) {
    return MaxStencil(gpu, choice.stencil, window.erode, x, out, indices);
  }
  const Index temporaries = choice.axes.size() > 1 ? out.size : 0;
  ForEachBatchSlice(
      gpu, window.outer, temporaries, [&](const Gpu& device, const BatchSlice& slice) {
        int n = 0;
        RunAxisPasses(device, window.axis, /*adjoint=*/false, choice.axes, {slice(x)},
                      {slice(out), slice(indices)}, choice.keys.between(),
                      [&](const AxisPass& pass, const PassArrays& from, const PassArrays& to) {
                        FlatWindow part = window.For(pass);
                        part.outer = slice.count;
                        cuda::LaunchPass(device, part, choice, n++, from, to);
                      });
      });
}

}  // namespace tf_ops
