#include "cc/kernels/correlation/plan.h"

#include <cmath>
#include <cstdlib>

namespace tf_ops::correlation {
namespace {

using mma::CountStrips;

// What a kernel can take as one bundle.
struct Limits {
  TileShape tile;
  int alignment;   // A bundle's runs start a multiple of this many columns apart.
  bool odd_pitch;  // Whether the rectangle's rows are padded to an odd number of cells.
  int cells, strips, offsets;
};

// The runs [first, end), which share one rectangle.
struct RunRange {
  SourceRectangle sources;
  int first, end;
  int strips, offsets;
};

// Adds `run` to the range, unless it lies in another phase or the bundle would exceed the limits.
bool Extend(RunRange& range, const Run& run, int stride, const Limits& limits) {
  SourceRectangle& s = range.sources;
  if (run.dz != s.dz || (run.dy - s.dy) % stride || (run.dx - s.dx) % (limits.alignment * stride)) {
    return false;
  }
  // The tile's last group of pixels reads the run's strips whole.
  const int strips = CountStrips(run.count);
  const int run_columns = limits.tile.width - mma::kGroup + strips * mma::kStripWidth;
  const int dy = Min(s.dy, run.dy), dx = Min(s.dx, run.dx);
  const int rows = Max(s.rows + (s.dy - dy) / stride, limits.tile.height + (run.dy - dy) / stride);
  const int columns = Max(s.columns + (s.dx - dx) / stride, run_columns + (run.dx - dx) / stride);
  if (Index{rows} * (columns | limits.odd_pitch) > limits.cells ||
      range.strips + strips > limits.strips || range.offsets + run.count > limits.offsets) {
    return false;
  }
  s = {s.dz, dy, dx, rows, columns};
  range.strips += strips;
  range.offsets += run.count;
  ++range.end;
  return true;
}

// Bundles consecutive runs greedily. The result is empty if some run does not fit even alone.
std::vector<RunRange> GroupRuns(const std::vector<Run>& runs, int stride, const Limits& limits) {
  std::vector<RunRange> ranges;
  for (const Run& run : runs) {
    if (!ranges.empty() && Extend(ranges.back(), run, stride, limits)) continue;
    const int index = &run - runs.data();
    ranges.push_back({{run.dz, run.dy, run.dx, 0, 0}, index, index, 0, 0});
    if (!Extend(ranges.back(), run, stride, limits)) return {};
  }
  return ranges;
}

}  // namespace

namespace fma {

std::vector<Bundle> PlanBundles(const Correlation& c, const std::vector<Run>& runs, int max_runs,
                                int max_cells) {
  // A thread's pixels reach just one strip of sources, so limiting the strips limits the runs.
  static_assert(kThreadPixels == mma::kGroup && CountStrips(kLongestRun) == 1);
  const Limits limits = {{kTileHeight, kTileWidth}, 1, true, max_cells, max_runs,
                         max_runs * kLongestRun};
  std::vector<Bundle> bundles;
  for (const RunRange& range : GroupRuns(runs, c.stride, limits)) {
    Bundle& b = bundles.emplace_back(Bundle{range.sources});
    for (int i = range.first; i < range.end; ++i) {
      const Run& run = runs[i];
      const int cell = (run.dy - b.dy) / c.stride * b.pitch() + (run.dx - b.dx) / c.stride;
      b.runs[b.run_count++] = {cell, run.count, run.k, run.k_step};
    }
  }
  return bundles;
}

}  // namespace fma

namespace mma {
namespace {

// Starting and finishing a bundle is taken to cost as much as copying this many cells.
constexpr int kBundleOverhead = 4 * kWarps * kWarpPixels;

void AddRun(Bundle& b, const Run& run, const Correlation& c) {
  const Index* size = c.features.size;
  // A run that misses the image is never followed, and its distance could overflow.
  const Index shift = c.MeetsImage(run) ? (run.dz * size[1] + run.dy) * size[2] + run.dx : 0;
  b.runs[b.run_count] = {run, b.strip_count, shift};
  for (int i = 0; i < CountStrips(run.count); ++i) {
    b.strips[b.strip_count++] = {
        static_cast<uint16_t>((run.dy - b.dy) / c.stride),
        static_cast<uint16_t>((run.dx - b.dx) / c.stride + i * kStripWidth)};
  }
  for (int entry = 0; entry < run.count; ++entry) {
    b.slots[b.slot_count++] = {static_cast<uint8_t>(b.run_count), static_cast<uint8_t>(entry)};
  }
  ++b.run_count;
}

}  // namespace

Plan PlanBundles(const Correlation& c, const std::vector<Run>& runs, int max_strips,
                 int max_cells) {
  Plan plan = {};
  std::vector<RunRange> best;
  double lowest_cost = INFINITY;
  for (int shift = 0; 1 << shift <= kWarps; ++shift) {
    const TileShape tile = Plan{shift}.tile();
    std::vector<RunRange> ranges =
        GroupRuns(runs, c.stride, {tile, kGroup, false, max_cells, max_strips, kMaxSlots});
    double cost = 0;
    for (const RunRange& r : ranges) cost += r.sources.rows * r.sources.columns + kBundleOverhead;
    cost *= CountTiles(c.features, c.stride, tile);
    if (ranges.empty() || cost >= lowest_cost) continue;
    lowest_cost = cost;
    plan.width_shift = shift;
    best.swap(ranges);
  }
  plan.bundles.reserve(best.size());
  for (const RunRange& range : best) {
    Bundle& b = plan.bundles.emplace_back(Bundle{range.sources});
    for (int i = range.first; i < range.end; ++i) AddRun(b, runs[i], c);
    const int cells = RoundUp(b.rows * b.columns, kCellsAtOnce);
    plan.source_bytes = Max(plan.source_bytes, cells * kCellBytes);
  }
  return plan;
}

std::optional<OffsetRectangle> AsRectangle(const std::vector<Run>& runs, int stride) {
  const int rows = runs.size();
  if (rows < 2) return std::nullopt;
  const bool upwards = runs[0].dy > runs[1].dy;
  const auto row = [&](int i) -> const Run& { return runs[upwards ? rows - 1 - i : i]; };
  const OffsetRectangle r = {row(0), rows, row(1).k - row(0).k};
  for (Index i = 1; i < rows; ++i) {
    const Run& run = row(i);
    if (run.dz != r.dz || run.dy != r.dy + i * stride || run.dx != r.dx || run.count != r.count ||
        run.k != r.k + i * r.k_row || run.k_step != r.k_step) {
      return std::nullopt;
    }
  }
  return r;
}

}  // namespace mma
}  // namespace tf_ops::correlation
