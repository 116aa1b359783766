#include "cc/kernels/sample/choose.h"
#include "cc/sanitize/draw.h"

namespace tf_ops::sanitize {

namespace {

// Makes the source a pyramid.
void UseLevels(Draw& draw, Sampling& s) {
  s.units = Units::kLevels, s.interpolation = Interpolation::kLinear;
  s.border[0] = s.border[1] = Border::kZeros;
  s.level_count = draw.Between(1, 4);
  s.points *= s.level_count;
  int pixels = 0;
  for (int l = 0; l < s.level_count; ++l) {
    const int height = draw.Between(l == 0, 9), width = draw.Between(l == 0, 12);
    s.levels[l] = {height, width, pixels};
    pixels += height * width;
  }
  s.source.size[1] = pixels, s.source.size[2] = 1;
}

}  // namespace

Job SampleJob(Draw& draw) {
  // The first three are in the order of the tensors that they leave open.
  enum Kind { kSum, kScatter, kDot, kPlainSample };
  // The GPU's teams and its sorted scatter need linear samples of planes with whole packs of
  // channels, which few jobs would have by chance.
  const bool packed = draw.Between(0, 3) == 0;
  Sampling s = {packed ? draw.AnyImage(2, false, draw.Pick({4, 16, 32, 80, 144}))
                       : draw.AnyImage()};
  const Kind kind = draw.Pick({kSum, kScatter, kDot, kPlainSample});
  s.interpolation = draw.Pick({Interpolation::kNearest, Interpolation::kLinear,
                               Interpolation::kLinear, Interpolation::kCubic});
  if (packed) s.interpolation = Interpolation::kLinear;
  s.units =
      draw.Pick({Units::kPixels, Units::kPixels, Units::kFlow, Units::kCorners, Units::kEdges});
  // Some kernels take only the first two borders.
  const int last_border = packed ? 1 : draw.Pick({1, 4});
  for (Border& border : s.border) border = static_cast<Border>(draw.Between(0, last_border));
  s.queries = s.source;
  if (s.units != Units::kFlow) {
    s.queries.size[0] = s.queries.size[1] = 1;
    s.queries.size[2] = draw.Between(1, draw.Pick({3, 40, 600}));
  }
  s.planar = s.units == Units::kFlow && s.source.channels_first;
  s.shares_coords = draw.Between(0, 3) == 0;
  if (draw.Between(0, 3) == 0) s.source.batch = 1;
  const bool weighted = kind == kDot || (kind != kPlainSample && draw.Coin());
  if (weighted) {
    s.derivative_count = draw.Pick({1, 1, 2, 3});
    for (int& derivative : s.derivatives)
      derivative = draw.Pick({0, 0, 1, 4, 5, 16, 2}) % (1 << 2 * s.rank());
    if (draw.Between(0, 2) == 0) {  // Those of a first gradient.
      s.derivative_count = draw.Coin(), s.derivatives[0] = 0;
      for (int a = 0; a < s.rank(); ++a) s.derivatives[s.derivative_count++] = 1 << 2 * a;
    }
    if (s.units != Units::kFlow) {
      s.groups = s.source.channels % 4 == 0 ? draw.Pick({1, 2, 4}) : 1;
      s.points = draw.Pick({1, 1, 3, 4, 9});
    }
  }
  if (weighted && s.rank() == 2 && s.units != Units::kFlow && draw.Coin()) UseLevels(draw, s);
  Require(s.FitsLimits(), "the images are too large");
  const bool copies = kind == kPlainSample && s.interpolation == Interpolation::kNearest;
  DType t = copies                                            ? draw.Ordered()
            : kind == kPlainSample && draw.Between(0, 3) == 0 ? DType::kUint8
                                                              : draw.Float();
  // Derivatives by such units grow with the size, and would overflow float16.
  const bool is_scaled = s.units == Units::kCorners || s.units == Units::kEdges;
  if (t == DType::kFloat16 && weighted && is_scaled) t = DType::kBfloat16;
  const DType wide = t == DType::kFloat64 ? t : DType::kFloat32;
  const Index samples = s.queries.batch * s.samples_per_image();
  const Index positions = (s.shares_coords ? s.samples_per_image() : samples) * s.rank();
  std::vector<Tensor> tensors = {
      In(t, s.queries),
      In(t, s.source),
      {wide, weighted * samples * s.derivative_count},
      {wide, positions, Content::kPositions,
       s.units == Units::kPixels ? s.source.size[2] : 2 - (s.level_count > 0)}};
  tensors[kind == kPlainSample ? kSum : kind].content = Content::kOutput;
  const auto launch = [=](auto& device, auto* a) {
    if (kind == kDot) return SampleDot(device, s, a[0], a[1], a[3], a[2]);
    if (kind == kScatter) return SampleScatter(device, s, a[0], a[3], a[2], a[1]);
    SampleSum(device, s, a[1], a[3], a[2], a[0]);
  };
  const bool aligned = draw.Coin();
  const auto kernel = static_cast<SampleKernel>(kind == kPlainSample ? kSum : kind);
  Job job(Text("sample", draw.text(), s.queries.pixels(), kind, s.side(), static_cast<int>(s.units),
               s.groups, s.points, static_cast<int>(t)),
          tensors, launch, [=](const GpuInfo& gpu) {
            const SampleGpuChoice choice = ChooseSampleOnGpu(s, kernel, t, aligned);
            if (choice.variant == SampleTaps::kCorners) ChooseSampleTiling(s, choice, gpu);
            return std::vector{choice.needs};
          });
  job.sums_are_exact = copies;
  return job;
}

}  // namespace tf_ops::sanitize
