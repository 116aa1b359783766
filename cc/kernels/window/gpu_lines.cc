#include "cc/kernels/window/gpu_lines.h"

#include "cc/kernels/core/variant.h"

namespace tf_ops {
namespace {

// Only long lines need to be split. This lets a test ask for it.
enum class Segments { kSplit, kWhole };
const Variants<Segments> kSegments("line_segments/gpu", {"split", "whole"});

// Fewer lanes across a line would waste most of each 32-byte sector.
constexpr int kSectorBytes = 32, kMinLanes = 4;

}  // namespace

bool SlidingLines::CanRun(const GpuInfo& gpu) const {
  // With the fewest lanes, the halo may take half of a segment.
  const int most_taps = kLineThreads / Min<Index>(inner, kMinLanes) * kKeysPerThread / 2;
  // Each of up to 32 lanes has under 48 spare cells; see cells_per_lane.
  const int shared_bytes = (kLineThreads * kKeysPerThread + 32 * 48) * key_bytes;
  // The kernel counts the bytes from one place to the next in 32 bits.
  return axis.taps > 1 && axis.taps <= most_taps && inner < 1 << 28 && key_bytes <= 8 &&
         shared_bytes <= gpu.shared_bytes;
}

LineTiling TileLines(const SlidingLines& lines) {
  LineTiling t = {lines};
  const Axis& axis = lines.axis;
  const int halo = axis.taps - 1;
  // A warp goes across, unless the halo would then be over a quarter of a segment.
  int lanes = 32;
  while (lanes > kMinLanes && kLineThreads / lanes * kKeysPerThread < 4 * axis.taps) lanes /= 2;
  t.lane_groups = CeilDiv(lines.inner, lanes);
  t.lanes = CeilDiv(lines.inner, t.lane_groups);
  t.interleaved = t.lanes == lines.inner && t.lanes * lines.element_bytes < kSectorBytes;
  // Interleaving adds barriers, at which smaller blocks wait less.
  const bool small_block = t.interleaved && kLineThreads / 2 / t.lanes * kKeysPerThread > 16 * halo;
  const int most_along = kLineThreads / (small_block ? 2 : 1) / t.lanes;
  const Index fewest = CeilDiv(axis.out, most_along * kKeysPerThread - halo);
  const Segments segments = kSegments.Pick({{Segments::kWhole, fewest == 1}, {Segments::kSplit}});
  t.segments = segments == Segments::kWhole ? 1 : Max<Index>(fewest, 2);
  t.threads_along = CeilDiv(CeilDiv(axis.out, t.segments) + halo, kKeysPerThread);
  t.results = t.threads_along * kKeysPerThread - halo;
  t.segments_per_block = most_along / t.threads_along;
  const int threads_per_lane = t.segments_per_block * t.threads_along;
  // A thread's last windows may start too late to be results, and read past the segment; one more
  // run of cells covers that. The rest spreads the lanes over the banks.
  t.cells_per_lane = RoundUp((threads_per_lane + 1) * kKeysPerThread, 32) +
                     CeilDiv(128 / lines.key_bytes, t.lanes);
  t.needs = {threads_per_lane * t.lanes, t.lanes * t.cells_per_lane * lines.key_bytes};
  return t;
}

}  // namespace tf_ops
