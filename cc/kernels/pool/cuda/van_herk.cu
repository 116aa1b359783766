// The method of pool/van_herk.h on the GPU. A thread takes one entry of the pyramid, or one group
// of results, and neighbouring threads take neighbouring lines. The element's type is a run-time
// value, so three instantiations serve every type.
#include "cc/kernels/pool/van_herk.h"

#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/order_keys.h"
#include "cc/kernels/pool/choose_passes.h"

namespace tf_ops {
namespace cuda {
namespace {

// Maxima of order keys with positions. Word is int32, or int64 for elements of 8 bytes.
template <class Word>
struct MaxReducer {
  using Codec = KeyCodec<Word, true>;
  using Total = typename Codec::Key;

  Codec codec;
  const void* x;
  void* out;
  int* taps;  // Or null.
  int element_bytes;

  TF_OPS_DEVICE Total Identity() const { return codec.Identity(); }
  static TF_OPS_DEVICE Total Combine(Total a, Total b) { return Max(a, b); }

  TF_OPS_DEVICE Total Read(const LineRanges&, Index at, int, int u) const {
    if constexpr (sizeof(Word) == 8) return codec.Encode(Element<uint64_t>(at), u);
    // A narrower element lies in the top bits of its word.
    const uint32_t bits = element_bytes == 4   ? Element<uint32_t>(at)
                          : element_bytes == 2 ? uint32_t{Element<uint16_t>(at)} << 16
                                               : uint32_t{Element<uint8_t>(at)} << 24;
    return codec.Encode(bits, u);
  }

  TF_OPS_DEVICE void Write(const LineRanges&, Total key, Index at, int,
                           const PhaseRange& range) const {
    DispatchBits<Word>(element_bytes, [&](auto t) {
      static_cast<decltype(t)*>(out)[at] = codec.template Decode<decltype(t)>(key);
    });
    // An empty range has origin 0, and keeps its position of -1.
    if (taps) taps[at] = Codec::Position(key) - range.origin;
  }

  template <class Bits>
  TF_OPS_DEVICE Bits Element(Index at) const {
    return static_cast<const Bits*>(x)[at];
  }
};

struct MeanReducer {
  using Total = double;

  Array x, out;

  TF_OPS_DEVICE double Identity() const { return 0; }
  static TF_OPS_DEVICE double Combine(double a, double b) { return a + b; }

  TF_OPS_DEVICE double Read(const LineRanges& ranges, Index at, int source, int) const {
    const double value = x.type == DType::kFloat64   ? Element<double>(x, at)
                         : x.type == DType::kFloat32 ? Element<float>(x, at)
                         : x.type == DType::kFloat16 ? float{Element<__half>(x, at)}
                                                     : float{Element<__nv_bfloat16>(x, at)};
    return ranges.adjoint ? Divide(ranges, value, source) : value;
  }

  TF_OPS_DEVICE void Write(const LineRanges& ranges, double sum, Index at, int destination,
                           const PhaseRange&) const {
    if (!ranges.adjoint) sum = Divide(ranges, sum, destination);
    const float narrow = sum;
    if (out.type == DType::kFloat64) Element<double>(out, at) = sum;
    if (out.type == DType::kFloat32) Element<float>(out, at) = narrow;
    if (out.type == DType::kFloat16) Element<__half>(out, at) = narrow;
    if (out.type == DType::kBfloat16) Element<__nv_bfloat16>(out, at) = narrow;
  }

  template <class T>
  static TF_OPS_DEVICE T& Element(const Array& array, Index at) {
    return static_cast<T*>(array.data)[at];
  }

  // Divisions are long, and a copy for each use would double the time to compile.
  static __device__ __noinline__ double Divide(const LineRanges& ranges, double value, int pooled) {
    return value / ranges.Divisor(pooled);
  }
};

__device__ __noinline__ PhaseRange RangeOf(const LineRanges& ranges, int destination) {
  return ranges[destination];
}

// A thread's index counts the channels fastest, then the parts of a line, then the lines.
struct LineThreads {
  Divider channels, parts;
  Index count;

  LineThreads(const Lines& lines, Index parts)
      : channels(lines.inner), parts(parts), count(lines.outer * parts * lines.inner) {}

  Blocks blocks() const { return {CeilDiv(count, VanHerk::kGpuThreads), VanHerk::kGpuThreads}; }
};

// One channel of one line: its elements, and its pyramid.
template <class Reducer>
struct Strand {
  using Total = typename Reducer::Total;

  const VanHerk& plan;
  const Reducer& reducer;
  const Total* pyramid;
  Index line, channel;

  TF_OPS_DEVICE Total AddRun(Total total, int phase, const PyramidRun& run) const {
    const int step = plan.ranges.step;
    int row = phase + run.begin * step;
    Index at = plan.RowOffset(line, run.level, row) + channel;
    _Pragma("unroll 1") for (int u = run.begin; u < run.end; ++u, row += step) {
      const Total next = run.level > 0 ? pyramid[at] : reducer.Read(plan.ranges, at, row, u);
      total = Reducer::Combine(total, next);
      at += step * plan.lines.inner;
    }
    return total;
  }

  TF_OPS_DEVICE Total AddRange(Total total, int phase, int begin, int end) const {
    for (PyramidRun rest = {0, begin, end}; rest.begin < rest.end;) {
      total = AddRun(total, phase, plan.TakeRun(rest));
    }
    return total;
  }
};

template <class Reducer>
__global__ void PoolPyramidLevelKernel(const __grid_constant__ VanHerk plan,
                                       const __grid_constant__ Reducer reducer,
                                       const LineThreads threads, int level,
                                       typename Reducer::Total* pyramid) {
  Index line = ThreadIndex();
  if (line >= threads.count) return;
  const Index channel = threads.channels.Peel(line);
  const int row = threads.parts.Peel(line);
  const int u = Quotient(row, plan.ranges.step), phase = row - u * plan.ranges.step;
  const Strand<Reducer> strand = {plan, reducer, pyramid, line, channel};
  pyramid[plan.RowOffset(line, level, row) + channel] =
      strand.AddRun(reducer.Identity(), phase, plan.BlockUnder(level, phase, u));
}

template <class Reducer>
__global__ void __launch_bounds__(VanHerk::kGpuThreads)
    PoolVanHerkKernel(const __grid_constant__ VanHerk plan, const __grid_constant__ Reducer reducer,
                      const LineThreads threads, const VanHerkGroups groups,
                      const typename Reducer::Total* pyramid) {
  using Total = typename Reducer::Total;
  Index line = ThreadIndex();
  if (line >= threads.count) return;
  const Index channel = threads.channels.Peel(line);
  const Bin members = groups[threads.parts.Peel(line)];
  if (members.count == 0) return;
  const Strand<Reducer> strand = {plan, reducer, pyramid, line, channel};
  const LineRanges& ranges = plan.ranges;
  PhaseRange range[VanHerk::kGpuGroup];
  _Pragma("unroll 1") for (int m = 0; m < members.count; ++m) {
    range[m] = RangeOf(ranges, members.first + m * ranges.spacing);
  }
  const bool share_core = ShareCore(range[0], range[members.count - 1]);

  Total suffix[VanHerk::kGpuGroup], total = reducer.Identity();
  int edge = range[0].end;
  _Pragma("unroll 1") for (int m = members.count - 1; m >= 0 && share_core; --m) {
    suffix[m] = total = strand.AddRange(total, range[0].phase, range[m].begin, edge);
    edge = range[m].begin;
  }
  total = reducer.Identity();
  edge = range[0].end;
  _Pragma("unroll 1") for (int m = 0; m < members.count; ++m) {
    const PhaseRange own = range[m];
    // Without a core, each member reads its whole range.
    if (!share_core) total = reducer.Identity(), edge = own.begin;
    total = strand.AddRange(total, own.phase, edge, own.end);
    edge = own.end;
    const int destination = members.first + m * ranges.spacing;
    reducer.Write(ranges, share_core ? Reducer::Combine(suffix[m], total) : total,
                  (line * ranges.destinations + destination) * plan.lines.inner + channel,
                  destination, own);
  }
}

template <class Reducer>
void LaunchVanHerk(const Gpu& gpu, const VanHerk& plan, const Reducer& reducer) {
  using Total = typename Reducer::Total;
  const Temporary pyramid(gpu, DType::kUint8, plan.pyramid_size() * sizeof(Total));
  for (int level = 1; level <= plan.levels; ++level) {
    const LineThreads threads(plan.lines, plan.RowsOf(level));
    Launch(gpu, PoolPyramidLevelKernel<Reducer>, threads.blocks(), plan, reducer, threads, level,
           pyramid.as<Total>());
  }
  const VanHerkGroups groups(plan.ranges, VanHerk::kGpuGroup);
  const LineThreads threads(plan.lines, groups.count);
  Launch(gpu, PoolVanHerkKernel<Reducer>, threads.blocks(), plan, reducer, threads, groups,
         pyramid.as<Total>());
}

}  // namespace
}  // namespace cuda

void VanHerkMax(const Gpu& gpu, const VanHerk& plan, Array x, Array out, Array taps) {
  if (const auto lines = ChooseMaxLines(plan, x.type, taps.size > 0, InfoOf(gpu))) {
    return LineMaxima(gpu, *lines, /*reversed=*/false, LineIndices(), {x}, {out, taps});
  }
  const auto launch = [&](auto word) {
    const cuda::MaxReducer<decltype(word)> reducer = {
        {x.type, false}, x.data, out.data, taps.size ? taps.as<int>() : nullptr, SizeOf(x.type)};
    cuda::LaunchVanHerk(gpu, plan, reducer);
  };
  SizeOf(x.type) == 8 ? launch(int64_t{}) : launch(int32_t{});
}

void VanHerkMean(const Gpu& gpu, const VanHerk& plan, Array x, Array out) {
  if (const auto lines = ChooseMeanLines(plan, x.type, InfoOf(gpu))) {
    const LineRanges& r = plan.ranges;
    return LineMeans(gpu, *lines, r.axis(), r.count_include_pad(), r.adjoint, x, out);
  }
  cuda::LaunchVanHerk(gpu, plan, cuda::MeanReducer{x, out});
}

}  // namespace tf_ops
