#include "cc/kernels/core/bin_sort.h"
#include "cc/kernels/lookup/choose.h"
#include "cc/sanitize/draw.h"

namespace tf_ops::sanitize {

Job LookupJob(Draw& draw) {
  // The first three are in the order of the tensors that they leave open.
  enum Kind { kDot, kSum, kScatter, kPlainSample };
  // Tensor cores need whole packs of channels.
  Lookup s = {draw.AnyImage(2, false, draw.Pick({0, 0, 8, 40}))};
  const Kind kind = draw.Pick({kDot, kSum, kScatter, kPlainSample});
  s.source = draw.Resized(s.queries);
  s.relative = draw.Coin();
  s.edge = draw.Coin();
  if (kind != kPlainSample) {
    s.radius = draw.Pick({0, 0, 1, 2, 4});
    s.scale = draw.Pick({1.0f, 0.5f});
    s.derivative_count = draw.Pick({1, 1, 2});
    for (int& derivative : s.derivatives) derivative = draw.Pick({0, 0, 1, 2, 3});
  }
  const DType t = draw.Float(), wide = t == DType::kFloat64 ? t : DType::kFloat32;
  std::vector<Tensor> tensors = {
      In(kind == kDot && draw.Coin() ? wide : t,
         s.queries.WithChannels(kind == kPlainSample ? 0 : s.weight_count())),
      In(t, s.queries), In(t, s.source),
      In(wide, s.queries.WithChannels(2), Content::kPositions, s.source.size[1])};
  tensors[kind == kPlainSample ? kSum : kind].content = Content::kOutput;
  const auto launch = [=](auto& device, auto* a) {
    if (kind == kDot) return LookupDot(device, s, a[1], a[2], a[3], a[0]);
    if (kind == kScatter) return LookupScatter(device, s, a[0], a[1], a[3], a[2]);
    LookupSum(device, s, a[0], a[2], a[3], a[1]);
  };
  const bool aligned = draw.Coin();
  const auto needs = [=](const GpuInfo& gpu) -> std::vector<GpuNeeds> {
    ChooseSampling(s, t, aligned, gpu);
    if (kind == kDot) return {ChooseLookupDot(s, t, aligned, gpu).needs};
    if (kind != kScatter) return {ChooseLookupSum(s, t, aligned, gpu).needs};
    const LookupScatterChoice choice = ChooseLookupScatter(s, t, aligned, gpu);
    if (choice.variant != LookupScatterVariant::kSorted) return {choice.needs};
    return {choice.needs, kBinSortNeeds};
  };
  return {Text("lookup", draw.text(), s.radius, kind), tensors, launch, needs};
}

}  // namespace tf_ops::sanitize
