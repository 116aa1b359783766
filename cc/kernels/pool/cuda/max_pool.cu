// Launches the kernels that the Choose functions pick for max pooling and its gradient. They share
// this file because each CUDA file costs seconds to compile before its first kernel.
#include "cc/kernels/pool/max_pool.h"

#include "cc/kernels/pool/choose.h"
#include "cc/kernels/pool/cuda/axis_scatter.cuh"
#include "cc/kernels/pool/cuda/max_stencil.cuh"
#include "cc/kernels/pool/cuda/max_sweep.cuh"
#include "cc/kernels/pool/cuda/winner_chain.cuh"
#include "cc/kernels/pool/passes.h"

namespace tf_ops {
namespace cuda {
namespace {

std::optional<DType> TypeIfWanted(Array winners) {
  return winners.size ? std::optional(winners.type) : std::nullopt;
}

void MaxPoolWhole(const Gpu& gpu, const Window& w, Array x, Array out, Array winners) {
  const MaxPoolGpuChoice choice =
      ChooseMaxPool(w, x.type, TypeIfWanted(winners), SweepAligned(x, out, winners), InfoOf(gpu));
  if (choice.variant == MaxPoolGpuChoice::Variant::kStencil) {
    return MaxStencil(gpu, choice.stencil, false, x, out, winners);
  }
  DispatchReals(x.type, [&](auto t) {
    LaunchMaxPool<decltype(t)>(gpu, choice.swept, choice.sweep, x, out, winners);
  });
}

// A pass along the rows, and then one down them that also joins the winners of both.
void MaxPoolJoiningWinners(const Gpu& gpu, const Window& w, const PoolPasses& passes, Array x,
                           Array out, Array winners) {
  const Temporary rows(gpu, x.type, out.size), columns(gpu, DType::kUint8, out.size);
  const auto pass = [&](int n) { return NthPass(w.axis, false, passes.sets, n).AsWindow(w); };
  MaxPoolWhole(gpu, pass(0), x, rows, columns);
  const Window down = pass(1);
  const SweepTiling tiling =
      ChooseJoiningSweep(down, x.type, SweepAligned(out, winners), InfoOf(gpu));
  const SweepLaunch launch = {gpu, down, tiling, WinnerCodes(down, DType::kUint8), rows};
  DispatchNarrowFloats(x.type, [&](auto t) {
    using T = decltype(t);
    launch.Run<kJoiningSweeps>(JoiningMaxPoolReducer<T>{{{}, rows.as<T>(), out.as<T>()},
                                                        columns.as<uint8_t>(),
                                                        winners.as<uint8_t>(),
                                                        static_cast<int>(w.out.row_pitch()),
                                                        w.axis[1].before,
                                                        w.axis[2].taps});
  });
}

// Undoes the forward passes in reverse order. The last is an ordinary scatter along one axis, whose
// kernels suit every layout.
void ScatterInPasses(const Gpu& gpu, const Window& w, Array values, Array winners, Array out) {
  const std::vector<AxisSet> passes = OnePassPerAxis(w.axis, AxisOrder::kFirstAxisFirst);
  const int rest_taps[] = {w.axis[1].taps * w.axis[2].taps, w.axis[2].taps};
  const bool narrow = rest_taps[__builtin_ctz(passes[0])] <= 255;
  RunAxisPasses(gpu, w.axis, true, passes, {values, winners}, {out},
                {values.type, narrow ? DType::kUint8 : DType::kInt32},
                [&](const AxisPass& pass, const PassArrays& from, const PassArrays& to) {
                  const Window part = pass.AsWindow(w);
                  if (pass.set == passes.back()) {
                    return WinnerScatter(gpu, part, from.values, from.indices, to.values);
                  }
                  const int i = pass.only_axis();
                  LaunchAxisScatter(gpu, pass, Lines(part.in, i), rest_taps[i], from, to);
                });
}

}  // namespace
}  // namespace cuda

void MaxPool(const Gpu& gpu, const Window& w, Array x, Array out, Array winners) {
  const bool fits_stencil = FitMaxStencil(w, x.type, cuda::TypeIfWanted(winners)).is_faster;
  const PoolPasses passes =
      ChooseMaxPoolPasses(w, x.type, winners.size > 0, fits_stencil, InfoOf(gpu));
  if (passes.sets.empty() || winners.size == 0 ||
      !JoinsWinnersInSweep(w, passes, x.type, winners.type, SweepAligned(out, winners))) {
    return MaxPoolInPasses(gpu, w, passes, x, out, winners, cuda::MaxPoolWhole);
  }
  ForEachWindowSlice(gpu, w, [&](const Gpu& own, const Window& part, const BatchSlice& slice) {
    cuda::MaxPoolJoiningWinners(own, part, passes, slice(x), slice(out), slice(winners));
  });
}

void MaxStencil(const Gpu& gpu, const StencilTiling& tiling, bool erode, Array x, Array out,
                Array winners) {
  cuda::LaunchMaxStencil(gpu, tiling, erode, x, out, winners);
}

void FollowWinnerChain(const Gpu& gpu, const WinnerChain& chain) {
  cuda::LaunchWinnerChain(gpu, chain);
}

void MaxPoolGrad(const Gpu& gpu, const Window& w, Array values, Array winners, Array out) {
  if (ChooseMaxPoolGrad(w, values.type, winners.type, InfoOf(gpu)) == MaxPoolGradVariant::kWhole) {
    return WinnerScatter(gpu, w, values, winners, out);
  }
  ForEachWindowSlice(gpu, w, [&](const Gpu& own, const Window& part, const BatchSlice& slice) {
    cuda::ScatterInPasses(own, part, slice(values), slice(winners), slice(out));
  });
}

}  // namespace tf_ops
