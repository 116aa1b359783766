// SampleSum and SampleDot by corners. Each result has one thread, or a few that share a warp.
#pragma once

#include "cc/kernels/sample/cuda/corners.cuh"

namespace tf_ops::cuda {

struct CornerThread {
  uint32_t n, query, group, lane;  // The query is its first.
};

// `lanes` threads share each result. Neighbours have neighbouring values, in either layout. Finding
// its place costs a thread as much as a sample does, so it takes a query in each of a few rounds.
struct CornerThreads {
  static constexpr int kQueriesPerRound = 32;

  bool channels_first;
  int rounds;
  uint32_t queries;
  Divider by_lanes, by_groups, by_first_queries;
  uint32_t count;

  CornerThreads(const Sampling& s, const SampleGpuChoice& choice, Index lanes)
      : channels_first(s.source.channels_first),
        rounds(choice.rounds),
        queries(s.queries.pixels()),
        by_lanes(lanes),
        by_groups(s.groups),
        by_first_queries(rounds == 1 ? queries
                                     : RoundUp(CeilDiv(queries, rounds), kQueriesPerRound)),
        count(s.queries.batch * by_first_queries.divisor * s.groups * lanes) {}

  Blocks blocks() const { return {CeilDiv(count, kSampleThreads), kSampleThreads}; }

  TF_OPS_DEVICE CornerThread At(uint32_t i) const {
    CornerThread t;
    if (channels_first) t.query = by_first_queries.Peel(i);
    t.lane = by_lanes.Peel(i);
    t.group = by_groups.Peel(i);
    if (!channels_first) t.query = by_first_queries.Peel(i);
    t.query += t.query / kQueriesPerRound * (rounds - 1) * kQueriesPerRound;
    t.n = i;
    return t;
  }
};

// Calls visit(query, sample, its level, its box) for each of a thread's samples, and end(query)
// after each query's. It loads the coordinates one sample ahead. So that a warp stays together,
// queries past the last take its samples; nothing may be stored for them.
template <int kRank, class Visit, class End>
TF_OPS_DEVICE void ForEachBox(const CornerSamples& all, const CornerThreads& threads,
                              const CornerThread& t, const Visit& visit, const End& end) {
  const auto first_sample = [&](uint32_t query) {
    return (min(query, threads.queries - 1) * all.groups + t.group) * all.points;
  };
  uint32_t query = t.query, next = first_sample(query);
  auto coordinates = all.CoordinatesOf<kRank>(t.n, next);
  int point = 0;
  _Pragma("unroll 1") for (int left = threads.rounds * all.points; left > 0; --left) {
    const uint32_t sample = next;
    const CornerLevel& level = all.LevelOf<kRank>(point);
    const auto box = all.BoxOf(level, sample, coordinates);
    const bool ends = ++point == all.points;
    next = ends ? first_sample(query + threads.kQueriesPerRound) : sample + 1;
    if (left > 1) coordinates = all.CoordinatesOf<kRank>(t.n, next);
    visit(query, sample, level, box);
    if (ends) end(query), query += threads.kQueriesPerRound, point = 0;
  }
}

// The blocks that a multiprocessor should have room for. More would spill registers.
template <class Channels, int kRank>
constexpr int kCornerBlocks = kRank == 2 || Channels::kCount == 1 ? 4 : 3;

template <class T, class Channels, int kRank>
__global__ void __launch_bounds__(kSampleThreads, (kCornerBlocks<Channels, kRank>))
    CornerSumKernel(const __grid_constant__ CornerSamples all, const CornerThreads threads,
                    const T* image, T* values) {
  const uint32_t i = ThreadIndex();
  if (i >= threads.count) return;
  const CornerThread t = threads.At(i);
  const Channels own(t.lane, all.channels);
  const uint32_t channel = t.group * all.channels + own.first;
  const uint32_t in_source = all.in_source.At(t.n, 0, channel);
  const uint32_t in_values = all.in_values.At(t.n, 0, channel);
  typename Channels::Values sum = {};
  const auto visit = [&](uint32_t, uint32_t sample, const CornerLevel& level, const auto& box) {
    const uint32_t first = in_source + box.Pixel(level) * all.in_source.item;
    typename Channels::Values cells[1 << kRank];
    TF_OPS_UNROLL for (int corner = 0; corner < 1 << kRank; ++corner) {
      const T* const cell = Advance(image, first + level.to_corner[corner]);
      cells[corner] = own.LoadIf(box.IsInside(level, corner), cell, all.in_source.entry);
    }
    const auto weights = all.WeightsOf(box, t.n, sample, all.factor);
    if (box.HasCornerInside(level)) {
      TF_OPS_UNROLL for (int corner = 0; corner < 1 << kRank; ++corner) {
        TF_OPS_UNROLL for (int u = 0; u < own.kCount; ++u) {
          sum[u] += weights[corner] * cells[corner][u];
        }
      }
    }
    TF_OPS_UNROLL for (int u = 0; u < own.kCount; ++u) sum[u] = box.is_nan ? NAN : sum[u];
  };
  ForEachBox<kRank>(all, threads, t, visit, [&](uint32_t query) {
    T* const to = Advance(values, in_values + query * all.in_values.item);
    if (query < threads.queries) own.Store(sum, to, all.in_values.entry);
    sum = {};
  });
}

// The threads of a result are a power of two, and take its `lanes` in turn. Each multiplies its
// channels with those of every corner. All threads of a warp stay to the end, for the shuffles.
template <class T, class Channels, int kRank>
__global__ void __launch_bounds__(kSampleThreads, (kCornerBlocks<Channels, kRank>))
    CornerDotKernel(const __grid_constant__ CornerSamples all, const CornerThreads threads,
                    int lanes, const T* values, const T* image, float* weights) {
  const uint32_t i = ThreadIndex();
  const CornerThread t = threads.At(Min(i, threads.count - 1));
  const int sharers = threads.by_lanes.divisor;
  const auto visit = [&](uint32_t query, uint32_t sample, const CornerLevel& level,
                         const auto& box) {
    const bool stores = i < threads.count && query < threads.queries;
    typename CornerBox<kRank>::Weights dots = {};
    _Pragma("unroll 1") for (int lane = t.lane; lane < lanes; lane += sharers) {
      const Channels own(lane, all.channels);
      const uint32_t channel = t.group * all.channels + own.first;
      const T* const from = Advance(values, all.in_values.At(t.n, query, channel));
      const auto value = own.LoadIf(stores, from, all.in_values.entry);
      const uint32_t first = all.in_source.At(t.n, box.Pixel(level), channel);
      TF_OPS_UNROLL for (int corner = 0; corner < 1 << kRank; ++corner) {
        const T* const at = Advance(image, first + level.to_corner[corner]);
        const auto cell = own.LoadIf(box.IsInside(level, corner), at, all.in_source.entry);
        TF_OPS_UNROLL for (int u = 0; u < own.kCount; ++u) dots[corner] += value[u] * cell[u];
      }
    }
    // An infinite value times the zero outside would be NaN.
    TF_OPS_UNROLL for (int corner = 0; corner < 1 << kRank; ++corner) {
      if (!box.IsInside(level, corner)) dots[corner] = 0;
    }
    _Pragma("unroll 1") for (int step = 1; step < sharers; step *= 2) {
      TF_OPS_UNROLL for (int corner = 0; corner < 1 << kRank; ++corner) {
        dots[corner] += __shfl_xor_sync(~0u, dots[corner], step);
      }
    }
    if (stores && t.lane == 0) all.StoreDots(box, t.n, sample, dots, weights);
  };
  ForEachBox<kRank>(all, threads, t, visit, [](uint32_t) {});
}

}  // namespace tf_ops::cuda
