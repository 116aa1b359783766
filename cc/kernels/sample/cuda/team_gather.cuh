// SampleSum and SampleDot for results of several points and many channels, as in attention. Finding
// a point's corners costs more than reading them. So a team of eight lanes, which covers 32
// channels, finds eight points at once, and then reads them together, one after another.
//
// A block's teams have neighbouring queries in the same channels, which mostly read the same cells.
#pragma once

#include "cc/kernels/sample/cuda/corners.cuh"

namespace tf_ops::cuda {

// The result that a lane's team computes.
struct TeamLane {
  uint32_t n, query, group, slab;
  bool is_spare;  // It repeats the last team's work, so that its warp stays together.
};

struct CornerTeams {
  Divider by_queries, by_slabs, by_groups;
  uint32_t count;

  CornerTeams(const Sampling& s, Index slabs)
      : by_queries(s.queries.pixels()),
        by_slabs(slabs),
        by_groups(s.groups),
        count(s.queries.batch * s.queries.pixels() * s.groups * slabs) {}

  Blocks blocks() const { return {CeilDiv(count, kSampleThreads / kTeamLanes), kSampleThreads}; }

  TF_OPS_DEVICE TeamLane Own() const {
    const uint32_t team = ThreadIndex() / kTeamLanes;
    TeamLane t = {min(team, count - 1)};
    t.query = by_queries.Peel(t.n), t.slab = by_slabs.Peel(t.n), t.group = by_groups.Peel(t.n);
    t.is_spare = team >= count;
    return t;
  }
};

// The point that one lane has found for its team.
struct TeamPoint {
  static constexpr uint32_t kOutside = ~0u;
  using Cells = Pack<uint32_t, 4>;

  uint32_t sample;
  CornerBox<2> box;
  Cells cells;  // Of the corners: where their group's channels start in the source.

  // Past the last point, it finds that one again.
  TF_OPS_DEVICE TeamPoint(const CornerSamples& all, const TeamLane& t, int point) {
    point = Min(point, all.points - 1);
    sample = (t.query * all.groups + t.group) * all.points + point;
    const CornerLevel& level = all.LevelOf<2>(point);
    box = all.BoxOf(level, sample, all.CoordinatesOf<2>(t.n, sample));
    const uint32_t first = all.in_source.At(t.n, box.Pixel(level), t.group * all.channels);
    TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
      cells[corner] = box.IsInside(level, corner) ? first + level.to_corner[corner] : kOutside;
    }
  }

  // The four channels at `channels` of each corner, with zeros for those outside.
  template <class T>
  static TF_OPS_DEVICE auto Load(const T* channels, Cells cells) {
    Pack<Pack<float, 4>, 4> loaded;
    TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
      loaded[corner] = ThreadChannels<T, 4>().LoadIf(cells[corner] != kOutside,
                                                     Advance(channels, cells[corner]), 1);
    }
    return loaded;
  }
};

template <class T>
__global__ void __launch_bounds__(kSampleThreads, 4)
    TeamSumKernel(const __grid_constant__ CornerSamples all, const CornerTeams teams,
                  const T* image, T* values) {
  // Each team has one place more than it needs, which puts a warp's teams in different banks.
  constexpr int kPlaces = kSampleThreads / kTeamLanes * (kTeamLanes + 1);
  __shared__ TeamPoint::Cells cells[kPlaces];
  __shared__ Pack<float, 4> weights[kPlaces];
  const int lane = threadIdx.x % kTeamLanes, place = threadIdx.x / kTeamLanes * (kTeamLanes + 1);
  const TeamLane t = teams.Own();
  const ThreadChannels<T, 4> own(t.slab * kTeamLanes + lane, all.channels);
  image += Min<int>(own.first, all.channels - 4);
  Pack<float, 4> sum = {};
  _Pragma("unroll 1") for (int first = 0; first < all.points; first += kTeamLanes) {
    const TeamPoint point(all, t, first + lane);
    Pack<float, 4> of_point = all.WeightsOf(point.box, t.n, point.sample, all.factor);
    const TeamPoint::Cells& c = point.cells;
    if ((c[0] & c[1] & c[2] & c[3]) == point.kOutside) of_point = {};
    if (point.box.is_nan) of_point[0] = NAN;
    __syncwarp();
    cells[place + lane] = point.cells, weights[place + lane] = of_point;
    __syncwarp();
    _Pragma("unroll 2") for (int i = 0; i < Min(all.points - first, kTeamLanes); ++i) {
      const auto loaded = TeamPoint::Load(image, cells[place + i]);
      const Pack<float, 4> weight = weights[place + i];
      TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
        TF_OPS_UNROLL for (int u = 0; u < 4; ++u) sum[u] += weight[corner] * loaded[corner][u];
      }
    }
  }
  if (t.is_spare || own.first >= all.channels) return;
  own.Store(sum,
            Advance(values, all.in_values.At(t.n, t.query, t.group * all.channels + own.first)), 1);
}

// Sums dots_of(i) over the team's lanes, for the kCount points from `first` on. Each halving hands
// a point's sums to the lanes that share one more bit with its number, so in the end lane i has
// those of point i.
template <int kCount, class F>
TF_OPS_DEVICE Pack<float, 4> SumOverTeam(int first, const F& dots_of) {
  if constexpr (kCount == 1) {
    return dots_of(first);
  } else {
    constexpr int kHalf = kCount / 2;
    Pack<float, 4> low = SumOverTeam<kHalf>(first, dots_of);
    const Pack<float, 4> high = SumOverTeam<kHalf>(first + kHalf, dots_of);
    const bool keeps_high = threadIdx.x & kHalf;
    TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
      const float given = keeps_high ? low[corner] : high[corner];
      low[corner] = (keeps_high ? high[corner] : low[corner]) + __shfl_xor_sync(~0u, given, kHalf);
    }
    return low;
  }
}

template <class T>
__global__ void __launch_bounds__(kSampleThreads, 4)
    TeamDotKernel(const __grid_constant__ CornerSamples all, const CornerTeams teams,
                  const T* values, const T* image, float* weights) {
  __shared__ TeamPoint::Cells cells[kSampleThreads / kTeamLanes][kTeamLanes + 1];
  const int lane = threadIdx.x % kTeamLanes, team = threadIdx.x / kTeamLanes;
  const TeamLane t = teams.Own();
  values = Advance(values, all.in_values.At(t.n, t.query, t.group * all.channels));
  _Pragma("unroll 1") for (int first = 0; first < all.points; first += kTeamLanes) {
    const TeamPoint point(all, t, first + lane);
    __syncwarp();
    cells[team][lane] = point.cells;
    __syncwarp();
    Pack<float, 4> dots = {};
    _Pragma("unroll 1") for (int slab = 0; slab < all.channels; slab += 4 * kTeamLanes) {
      const int channel = Min(slab + 4 * lane, all.channels - 4);
      const bool has_channels = slab + 4 * lane < all.channels;
      const auto value = ThreadChannels<T, 4>().Load(values + channel, 1);
      const Pack<float, 4> more = SumOverTeam<kTeamLanes>(0, [&](int i) {
        const auto loaded = TeamPoint::Load(image + channel, cells[team][i]);
        Pack<float, 4> own = {};
        TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
          TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
            if (has_channels) own[corner] += value[u] * loaded[corner][u];
          }
        }
        return own;
      });
      TF_OPS_UNROLL for (int corner = 0; corner < 4; ++corner) {
        // An infinite value times the zero outside would be NaN.
        if (point.cells[corner] != point.kOutside) dots[corner] += more[corner];
      }
    }
    if (!t.is_spare && first + lane < all.points) {
      all.StoreDots(point.box, t.n, point.sample, dots, weights);
    }
  }
}

}  // namespace tf_ops::cuda
