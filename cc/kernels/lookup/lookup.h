// Bilinear sampling of a whole window around each position: RAFT's correlation lookup, and with a
// radius of 0 the warping of a 2-D image.
//
// Each pixel p of `a` is a query, which samples the image `b` around its own position. All the
// kernels evaluate one form, which is linear in each of `weights`, `a` and `b`:
//
//   the sum over p, m, k and c of  weights[p, m, k] * a[p, c] * D_m b(position[p] + offset k)[c]
//
// Here k runs over the offsets within the radius, dx slowest, and D_m is the interpolated value or
// one of its derivatives. Each kernel leaves one argument open, so the gradients of each are the
// other two. The gradient of the positions is the same form at higher derivatives.
//
// The offsets are whole numbers, so all of a query's samples mix pixels by the same fractions. They
// read one window of pixels, its taps. With radius 1:
//
//   o   o   o   o      o  the 4 x 4 taps
//     +   +   +
//   o   o   o   o      +  the 3 x 3 samples
//     +   P   +
//   o   o   o   o      P  the query's position
//     +   +   +
//   o   o   o   o      With radius 0 there is one sample, and the taps are its four corners.
#pragma once

#include <cmath>

#include "cc/kernels/sample/sample.h"

namespace tf_ops {

constexpr int kMaxRadius = 64;

// Where one query's window lies in the source. W is float or double.
template <class W>
struct LookupWindow {
  int x, y;       // Its top left tap, which may be outside the source.
  W fraction[2];  // How far each sample lies past a tap, along x and along y.
  W slope[2];     // The fraction's derivative by the coordinate: zero where an edge holds it.
  bool is_nan;    // The position is NaN. The window then lies wholly outside.

  // The linear weight of the tap before (0) or after (1) a sample along `axis`, or its derivative
  // if `derivative` has that axis' bit.
  TF_OPS_INLINE W AxisWeight(int derivative, int axis, int after) const {
    if (derivative >> axis & 1) return after ? slope[axis] : -slope[axis];
    return after ? fraction[axis] : 1 - fraction[axis];
  }
};

struct Lookup {
  // Both are channels last. `a`, the weights and the coordinates have a pixel for each query, and
  // `b` is the source.
  Image queries, source;
  int radius = 0;
  bool relative = false;  // Coordinates are displacements from the query's own pixel.
  bool edge = false;      // Positions are clamped to the source, instead of reading zeros.
  float scale = 1;        // Multiplies the coordinates.
  double factor = 1;      // Multiplies the whole form.
  // For each m, bit 0 differentiates by x and bit 1 by y.
  int derivatives[kMaxDerivatives] = {}, derivative_count = 1;

  // The window has side() x side() taps.
  TF_OPS_INLINE int side() const { return 2 * radius + 2; }
  TF_OPS_INLINE int taps() const { return side() * side(); }
  TF_OPS_INLINE int offsets() const { return (side() - 1) * (side() - 1); }
  TF_OPS_INLINE int weight_count() const { return derivative_count * offsets(); }
  TF_OPS_INLINE Index query_count() const { return queries.batch * queries.pixels(); }

  // The window of the query at pixel (x, y), whose coordinates are (u, v).
  template <class W>
  TF_OPS_INLINE LookupWindow<W> Locate(int x, int y, W u, W v) const {
    LookupWindow<W> window;
    window.is_nan = u != u || v != v;
    window.x = FirstTap(x, u, source.size[2], window.fraction[0], window.slope[0]);
    window.y = FirstTap(y, v, source.size[1], window.fraction[1], window.slope[1]);
    if (window.is_nan) window.x = window.y = -side();
    return window;
  }

  // Derivative `m` at one sample, from the values at the two taps above it and the two below.
  template <class W>
  TF_OPS_INLINE W Interpolate(const LookupWindow<W>& window, const W* top, const W* bottom,
                              int m) const {
    if (window.is_nan) return NAN;
    const int d = derivatives[m];
    const W left = window.AxisWeight(d, 0, 0), right = window.AxisWeight(d, 0, 1);
    return (window.AxisWeight(d, 1, 0) * (left * top[0] + right * top[1]) +
            window.AxisWeight(d, 1, 1) * (left * bottom[0] + right * bottom[1])) *
           static_cast<W>(factor);
  }

 private:
  // Along one axis of `size` pixels. A displacement's whole part is added to the query's pixel as
  // an integer, so a large image costs the fraction no precision.
  template <class W>
  TF_OPS_INLINE int FirstTap(int pixel, W coordinate, int size, W& fraction, W& slope) const {
    constexpr W kFar = 1.05 * kMaxSpatialSize;  // Outside any image, and still an int.
    const W position = coordinate == coordinate ? Min(Max(coordinate * scale, -kFar), kFar) : 0;
    int whole = static_cast<int>(position);
    whole -= whole > position;
    fraction = position - whole;
    slope = scale;
    const int origin = relative ? pixel : 0;
    whole = Min(whole, size + radius - origin) + origin;
    if (edge && (whole < 0 || whole >= size - 1)) {
      whole = whole < 0 ? 0 : size - 1;
      fraction = slope = 0;
    }
    return Max(whole - radius, -side());
  }
};

// Coordinates are (x, y) pairs: float64 for float64 images, and otherwise float32. A NaN position
// makes its own query's result NaN, and scatters nothing.

// Leaves the weights open: out[p, m, k]. `out` has the images' type or the coordinates'.
void LookupDot(const Cpu&, const Lookup& s, Array a, Array b, Array coords, Array out);
void LookupDot(const Gpu&, const Lookup& s, Array a, Array b, Array coords, Array out);

// Leaves `a` open: out[p, c]. With empty `weights` and radius 0, it is the plain sample.
void LookupSum(const Cpu&, const Lookup& s, Array weights, Array b, Array coords, Array out);
void LookupSum(const Gpu&, const Lookup& s, Array weights, Array b, Array coords, Array out);

// Leaves `b` open: each query adds to the pixels under its window. The op is named SampleSpread.
void LookupScatter(const Cpu&, const Lookup& s, Array weights, Array a, Array coords, Array out);
void LookupScatter(const Gpu&, const Lookup& s, Array weights, Array a, Array coords, Array out);

}  // namespace tf_ops
