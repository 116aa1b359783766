// Average pooling and its adjoint as reducers for the sweep of window/cuda/sweep.cuh. The mean
// divides each result by its window's size. The adjoint sums the windows that hold a pixel, and
// weights each by the reciprocal of its size, which is a product of one factor for each axis.
#include "cc/kernels/pool/choose.h"
#include "cc/kernels/pool/passes.h"
#include "cc/kernels/window/cuda/sweep.cuh"

namespace tf_ops {
namespace cuda {
namespace {

template <class T, bool kAdjoint>
struct AvgPoolReducer : SweepReducer<T, kAdjoint> {
  using W = Wide<T>;

  const T* x;
  T* out;
  Walk walk[kAxes];
  bool count_include_pad;

  TF_OPS_DEVICE W Divisor(int axis, int o) const {
    return walk[axis].Divisor(o, count_include_pad);
  }

  template <class Address>
  TF_OPS_DEVICE Quad<W> Start(Address, Point, int) const {
    return Splat(W{0});
  }

  template <class Address>
  TF_OPS_DEVICE Quad<T> Load(Address from, const Quad<Index>&, int) const {
    return from.Load(x);
  }

  TF_OPS_DEVICE W Weight(int axis, int o) const {
    if constexpr (!kAdjoint) {
      return 1;
    } else if constexpr (std::is_same_v<W, float>) {
      return __fdividef(1, Divisor(axis, o));
    } else {
      return 1 / Divisor(axis, o);
    }
  }

  template <class Step>
  TF_OPS_DEVICE void Add(Quad<W>& sum, const Quad<T>& loaded, const Step& step) const {
    TF_OPS_UNROLL for (int v = 0; v < kSweepLanes; ++v) {
      if (!step.repeated) sum[v] += step.weight * static_cast<W>(loaded[v]);
    }
  }

  template <class Address>
  TF_OPS_DEVICE void Finish(Quad<W> sum, Address to, Point o) const {
    if (!kAdjoint) {
      const W divisor = Divisor(0, o.z) * Divisor(1, o.y) * Divisor(2, o.x);
      TF_OPS_UNROLL for (int v = 0; v < kSweepLanes; ++v) sum[v] /= divisor;
    }
    to.Store(out, Cast<T>(sum));
  }
};

template <class T, bool kAdjoint>
void LaunchAvgPool(const SweepLaunch& launch, bool count_include_pad, Array x, Array out) {
  const Axis* axis = launch.window.axis;
  const AvgPoolReducer<T, kAdjoint> reducer = {
      {},
      x.as<T>(),
      out.as<T>(),
      {{axis[0], false}, {axis[1], false}, {axis[2], false}},
      count_include_pad};
  if constexpr (kAdjoint) {
    launch.Run<kAvgPoolGradSweeps>(reducer);
  } else {
    launch.Run<kAvgPoolSweeps>(reducer);
  }
}

void AvgPoolWhole(const Gpu& gpu, const Average& average, Array x, Array out) {
  const Window w = AsVertical(average.window);
  const SweepTiling tiling =
      ChooseAvgPool(w, average.adjoint, x.type, SweepAligned(x, out), InfoOf(gpu));
  const SweepLaunch launch = {gpu, w, tiling, WinnerCodes(), x};
  DispatchFloats(x.type, [&](auto t) {
    using T = decltype(t);
    (average.adjoint ? LaunchAvgPool<T, true>
                     : LaunchAvgPool<T, false>)(launch, average.count_include_pad, x, out);
  });
}

template <class From, class To>
__global__ void AvgPoolCastKernel(const From* from, To* to, Index size) {
  if (const Index i = ThreadIndex(); i < size) to[i] = static_cast<float>(from[i]);
}

template <class From, class To>
void LaunchCast(const Gpu& gpu, Array from, Array to) {
  Launch(gpu, AvgPoolCastKernel<From, To>, {CeilDiv(to.size, kSweepThreads), kSweepThreads},
         from.as<From>(), to.as<To>(), to.size);
}

// A sweep reads and writes one type. So the first or the last pass over a half tensor runs in
// float32, with a cast before or after it.
void AvgPoolPass(const Gpu& gpu, const Average& average, Array x, Array out) {
  if (x.type == out.type) return AvgPoolWhole(gpu, average, x, out);
  if (out.type == DType::kFloat32) {
    const Temporary wide(gpu, DType::kFloat32, x.size);
    (x.type == DType::kFloat16 ? LaunchCast<__half, float>
                               : LaunchCast<__nv_bfloat16, float>)(gpu, x, wide);
    AvgPoolWhole(gpu, average, wide, out);
  } else {
    const Temporary wide(gpu, DType::kFloat32, out.size);
    AvgPoolWhole(gpu, average, x, wide);
    (out.type == DType::kFloat16 ? LaunchCast<float, __half>
                                 : LaunchCast<float, __nv_bfloat16>)(gpu, wide, out);
  }
}

}  // namespace
}  // namespace cuda

void AvgPool(const Gpu& gpu, const Average& average, Array x, Array out) {
  AvgPoolInPasses(gpu, average, ChooseAvgPoolPasses(average, x.type, InfoOf(gpu)), x, out,
                  cuda::AvgPoolPass);
}

}  // namespace tf_ops
