// Launches the kernels that sample by corners.
#include "cc/kernels/sample/cuda/corner_gather.cuh"
#include "cc/kernels/sample/cuda/launches.h"
#include "cc/kernels/sample/cuda/sorted_scatter.cuh"
#include "cc/kernels/sample/cuda/team_gather.cuh"
#include "cc/kernels/sample/cuda/tile_scatter.cuh"

namespace tf_ops::cuda {
namespace {

// Calls f(a thread's channels, the rank).
template <class T, class F>
void DispatchChannelsAndRank(const Sampling& s, const SampleGpuChoice& choice, const F& f) {
  const auto with = [&](auto channels) {
    s.rank() == 2 ? f(channels, std::integral_constant<int, 2>())
                  : f(channels, std::integral_constant<int, 3>());
  };
  if (choice.pack > 1) return with(ThreadChannels<T, 4>());
  choice.channels_each > 1 ? with(ThreadChannels<T, 1>()) : with(ThreadChannels<T, 1, 1>());
}

}  // namespace

void SumByCorners(const Gpu& gpu, const Sampling& s, const SampleGpuChoice& choice, Array image,
                  Array coords, Array weights, Array values) {
  if (choice.in_teams) {
    const CornerTeams teams(s, CeilDiv(choice.lanes, kTeamLanes));
    return DispatchNarrowFloats(image.type, [&](auto element) {
      using T = decltype(element);
      Launch(gpu, TeamSumKernel<T>, teams.blocks(), {s, coords, weights}, teams, image.as<T>(),
             values.as<T>());
    });
  }
  const CornerThreads threads(s, choice, choice.lanes);
  const auto launch = [&](auto element) {
    using T = decltype(element);
    DispatchChannelsAndRank<T>(s, choice, [&](auto channels, auto rank) {
      Launch(gpu, CornerSumKernel<T, decltype(channels), decltype(rank)::value>, threads.blocks(),
             {s, coords, weights}, threads, image.as<T>(), values.as<T>());
    });
  };
  image.type == DType::kUint8 ? launch(uint8_t{}) : DispatchNarrowFloats(image.type, launch);
}

void DotByCorners(const Gpu& gpu, const Sampling& s, const SampleGpuChoice& choice, Array values,
                  Array image, Array coords, Array weights) {
  const CornerThreads threads(s, choice, 1 << choice.lane_bits);
  DispatchNarrowFloats(image.type, [&](auto element) {
    using T = decltype(element);
    if (choice.in_teams) {
      const CornerTeams teams(s, 1);
      return Launch(gpu, TeamDotKernel<T>, teams.blocks(), {s, coords, weights}, teams,
                    values.as<T>(), image.as<T>(), weights.as<float>());
    }
    DispatchChannelsAndRank<T>(s, choice, [&](auto channels, auto rank) {
      Launch(gpu, CornerDotKernel<T, decltype(channels), decltype(rank)::value>, threads.blocks(),
             {s, coords, weights}, threads, choice.lanes, values.as<T>(), image.as<T>(),
             weights.as<float>());
    });
  });
}

void ScatterByCorners(const Gpu& gpu, const Sampling& s, const SampleGpuChoice& choice,
                      Array values, Array coords, Array weights, Array image) {
  const CornerSamples all(s, coords, weights);
  if (choice.sorts) return LaunchSortedScatter(gpu, s, choice, all, values, image);
  const SampleTiling tiling = ChooseSampleTiling(s, choice, InfoOf(gpu));
  const TileLists lists = MakeTileLists(gpu, s, all, tiling);
  const Blocks blocks = {s.source.batch * tiling.tiles * s.groups * tiling.slabs, kSampleThreads};
  DispatchNarrowFloats(image.type, [&](auto element) {
    using T = decltype(element);
    DispatchChannelsAndRank<T>(s, choice, [&](auto channels, auto rank) {
      Launch(gpu, TileScatterKernel<T, decltype(channels), decltype(rank)::value>, blocks, all,
             lists, values.as<T>(), image.as<T>());
    });
  });
}

}  // namespace tf_ops::cuda
