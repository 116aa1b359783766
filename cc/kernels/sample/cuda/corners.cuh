// Linear sampling in 2-D or 3-D with zeros or edges, where a sample reads the corners of one box of
// pixels. All loops unroll, and all numbers have 32 bits.
#pragma once

#include "cc/kernels/core/cuda/channels.cuh"
#include "cc/kernels/core/cuda/divider.cuh"
#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/sample/choose.h"

namespace tf_ops::cuda {

// One image of the source, or one level of a pyramid.
struct CornerLevel {
  SampleAxis<float> axis[kAxes];
  uint32_t first_pixel = 0;
  uint32_t to_corner[1 << kAxes] = {};  // The elements from a box's corner 0 to each.
};

template <int kRank>
struct Coordinates {
  float along[kRank];
};

// Bit a of a corner's number says whether it is the box's high one along axis a.
template <int kRank>
struct CornerBox {
  static constexpr int kCorners = 1 << kRank;
  using Weights = Pack<float, kCorners>;

  int low[kRank];  // May be outside the image.
  float fraction[kRank], slope[kRank];
  bool is_nan = false;

  // SampleAxis::Locate without its branches.
  TF_OPS_DEVICE void Locate(int a, const SampleAxis<float>& axis, float coordinate, int origin) {
    float position = UnfusedProduct(coordinate + axis.before, axis.scale) + axis.after;
    is_nan |= position != position;
    position = fminf(fmaxf(position, -axis.kFar), axis.kFar);
    const float floor = floorf(position);
    low[a] = static_cast<int>(floor) + origin;
    fraction[a] = position - floor, slope[a] = axis.scale;
    if (axis.border == Border::kEdge && !Within(low[a], axis.size - 1)) {
      low[a] = Clamp(low[a], axis.size - 1), fraction[a] = slope[a] = 0;
    }
  }

  TF_OPS_DEVICE bool IsInside(const CornerLevel& level, int corner) const {
    bool inside = true;
    TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) {
      inside &= Within(low[a] + (corner >> a & 1), level.axis[a].size);
    }
    return inside;
  }

  TF_OPS_DEVICE bool HasCornerInside(const CornerLevel& level) const {
    bool has = true;
    TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) has &= Within(low[a] + 1, level.axis[a].size + 1);
    return has;
  }

  // That of corner 0, which wraps around if it is outside the image.
  TF_OPS_DEVICE uint32_t Pixel(const CornerLevel& level) const {
    uint32_t pixel = 0;
    TF_OPS_UNROLL for (int a = kRank - 1; a >= 0; --a) {
      pixel = pixel * level.axis[a].size + low[a];
    }
    return level.first_pixel + pixel;
  }

  TF_OPS_DEVICE float AxisWeight(int derivative, int a, bool high) const {
    if (OrderOf(derivative, a)) return high ? slope[a] : -slope[a];
    return high ? fraction[a] : 1 - fraction[a];
  }

  TF_OPS_DEVICE Weights WeightsOf(int derivative, float factor) const {
    Weights weights = {factor};
    TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) {
      TF_OPS_UNROLL for (int corner = 0; corner < 1 << a; ++corner) {
        weights[corner + (1 << a)] = weights[corner] * AxisWeight(derivative, a, true);
        weights[corner] *= AxisWeight(derivative, a, false);
      }
    }
    return weights;
  }

  // The adjoint of WeightsOf: a derivative of the interpolation between values at the corners.
  TF_OPS_DEVICE float Interpolate(int derivative, Weights values) const {
    TF_OPS_UNROLL for (int a = kRank - 1; a >= 0; --a) {
      TF_OPS_UNROLL for (int corner = 0; corner < 1 << a; ++corner) {
        values[corner] = values[corner] * AxisWeight(derivative, a, false) +
                         values[corner + (1 << a)] * AxisWeight(derivative, a, true);
      }
    }
    return values[0];
  }
};

// Where the elements of a tensor lie. Its items are pixels, queries or samples, and their entries
// are channels, coordinates or weights.
struct Pitches {
  uint32_t image, item, entry;

  Pitches(Index batch, Index items, Index entries, bool planar)
      : image(batch == 1 ? 0 : items * entries),
        item(planar ? 1 : entries),
        entry(planar ? items : 1) {}
  explicit Pitches(const Image& x) : Pitches(x.batch, x.pixels(), x.channels, x.channels_first) {}

  TF_OPS_DEVICE uint32_t At(uint32_t n, uint32_t i, uint32_t e = 0) const {
    return n * image + i * item + e * entry;
  }
};

struct CornerSamples {
  const float *coords, *weights;  // The second may be null.
  Pitches in_source, in_values, in_coords, in_weights;
  int groups, points, channels;  // The last are a group's.
  float factor;
  int derivative_count, derivatives[kMaxDerivatives];
  bool is_flow, has_derivatives;
  bool is_gradient;  // The derivatives are one by each coordinate, perhaps after the value.
  Divider by_width, by_height, by_level_points;
  int level_count;
  CornerLevel levels[kMaxLevels];

  CornerSamples(const Sampling& s, Array coords, Array weights)
      : coords(coords.as<float>()),
        weights(weights.size ? weights.as<float>() : nullptr),
        in_source(s.source),
        in_values(s.queries),
        in_coords(s.shares_coords ? 1 : s.queries.batch, s.samples_per_image(), s.rank(), s.planar),
        in_weights(s.queries.batch, s.samples_per_image(), s.derivative_count, s.planar),
        groups(s.groups),
        points(s.points),
        channels(s.group_channels()),
        factor(s.factor),
        derivative_count(s.derivative_count),
        is_flow(s.units == Units::kFlow),
        has_derivatives(s.derivative_count > 1 || s.derivatives[0] != 0),
        by_width(s.queries.size[2]),
        by_height(s.queries.size[1]),
        by_level_points(s.points / Max(s.level_count, 1)),
        level_count(Max(s.level_count, 1)) {
    std::copy_n(s.derivatives, kMaxDerivatives, derivatives);
    const int first = derivatives[0] == 0;
    is_gradient = derivative_count == first + s.rank();
    for (int a = 0; a < s.rank(); ++a) is_gradient &= derivatives[first + a] == 1 << 2 * a;
    for (int l = 0; l < level_count; ++l) {
      levels[l].first_pixel = s.levels[l].start;
      uint32_t step = in_source.item;
      for (int a = 0; a < s.rank(); ++a) {
        levels[l].axis[a] = s.level_count ? s.levels[l].Axis<float>(a) : s.Axis<float>(a);
        for (int corner = 0; corner < 1 << a; ++corner) {
          levels[l].to_corner[corner + (1 << a)] = levels[l].to_corner[corner] + step;
        }
        step *= levels[l].axis[a].size;
      }
    }
  }

  template <int kRank>
  TF_OPS_DEVICE const CornerLevel& LevelOf(int point) const {
    return levels[kRank == 2 ? by_level_points.Divide(point) : 0];
  }

  // `sample` counts within image `n`, here and below.
  template <int kRank>
  TF_OPS_DEVICE Coordinates<kRank> CoordinatesOf(uint32_t n, uint32_t sample) const {
    const float* const first = Advance(coords, in_coords.At(n, sample));
    Coordinates<kRank> own;
    TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) {
      own.along[a] = Read(a ? Advance(first, in_coords.entry, a * sizeof(float)) : first);
    }
    return own;
  }

  template <int kRank>
  TF_OPS_DEVICE CornerBox<kRank> BoxOf(const CornerLevel& level, uint32_t sample,
                                       const Coordinates<kRank>& own) const {
    uint32_t origin[kAxes] = {};
    if (is_flow) {
      origin[kRank - 1] = sample;
      origin[0] = by_width.Peel(origin[kRank - 1]);
      if (kRank == 3) origin[1] = by_height.Peel(origin[2]);
    }
    CornerBox<kRank> box;
    TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) {
      box.Locate(a, level.axis[a], own.along[a], origin[a]);
    }
    return box;
  }

  TF_OPS_DEVICE float WeightOf(uint32_t n, uint32_t sample, int m) const {
    return weights ? Read(Advance(weights, in_weights.At(n, sample, m))) : 1;
  }

  // What the form's weights, times `scale`, put on the corners of a sample's box.
  template <int kRank>
  TF_OPS_DEVICE auto WeightsOf(const CornerBox<kRank>& box, uint32_t n, uint32_t sample,
                               float scale) const {
    const auto weight = [&](int m) { return scale * WeightOf(n, sample, m); };
    if (!has_derivatives) return box.WeightsOf(0, weight(0));
    typename CornerBox<kRank>::Weights sum = {};
    _Pragma("unroll 1") for (int m = 0; m < derivative_count; ++m) {
      const auto own = box.WeightsOf(derivatives[m], weight(m));
      TF_OPS_UNROLL for (int corner = 0; corner < box.kCorners; ++corner) {
        sum[corner] += own[corner];
      }
    }
    return sum;
  }

  // The adjoint of WeightsOf: stores each derivative of the interpolation between `dots`.
  template <int kRank>
  TF_OPS_DEVICE void StoreDots(const CornerBox<kRank>& box, uint32_t n, uint32_t sample,
                               const typename CornerBox<kRank>::Weights& dots, float* out) const {
    float* const to = Advance(out, in_weights.At(n, sample));
    const float scale = box.is_nan ? NAN : factor;
    const auto store = [&](int m, int derivative) {
      *Advance(to, in_weights.entry, m * sizeof(float)) = scale * box.Interpolate(derivative, dots);
    };
    // With constant derivatives, those of a first gradient share their work.
    if (is_gradient) {
      const int first = derivative_count - kRank;
      if (first) store(0, 0);
      TF_OPS_UNROLL for (int a = 0; a < kRank; ++a) store(first + a, 1 << 2 * a);
      return;
    }
    _Pragma("unroll 1") for (int m = 0; m < derivative_count; ++m) store(m, derivatives[m]);
  }
};

}  // namespace tf_ops::cuda
