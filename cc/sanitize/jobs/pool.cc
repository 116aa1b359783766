#include "cc/kernels/pool/choose.h"
#include "cc/kernels/pool/max_pool.h"
#include "cc/sanitize/draw.h"

namespace tf_ops::sanitize {
namespace {

// `needs_of_whole` is asked about each window that a sweep or a stencil takes, and
// `choose_lines` about each other pass.
template <class G, class F>
std::vector<GpuNeeds> NeedsOfPasses(const Window& w, bool adjoint, const PoolPasses& passes,
                                    const G& choose_lines, const F& needs_of_whole) {
  if (passes.sets.empty()) return {needs_of_whole(w)};
  std::vector<GpuNeeds> needs;
  for (size_t n = 0; n < passes.sets.size(); ++n) {
    const AxisPass pass = NthPass(w.axis, adjoint, passes.sets, n);
    const Window part = pass.AsWindow(w);
    if (!(pass.set & passes.van_herk)) {
      needs.push_back(needs_of_whole(part));
      continue;
    }
    const int i = pass.only_axis();
    const auto lines = choose_lines(
        VanHerk(Lines(part.in, i), LineRanges::OfWindow(part.axis[i], adjoint), passes.blocks));
    needs.push_back(lines ? lines->needs : GpuNeeds{VanHerk::kGpuThreads});
  }
  return needs;
}

std::vector<GpuNeeds> MaxPoolNeeds(const Window& w, DType type, std::optional<DType> winners,
                                   bool aligned, const GpuInfo& gpu) {
  const PoolPasses passes = ChooseMaxPoolPasses(w, type, winners.has_value(),
                                                FitMaxStencil(w, type, winners).is_faster, gpu);
  const bool joins = winners && JoinsWinnersInSweep(w, passes, type, *winners, aligned);
  const auto lines = [&](const VanHerk& plan) {
    return ChooseMaxLines(plan, type, winners.has_value(), gpu);
  };
  return NeedsOfPasses(w, false, passes, lines, [&](const Window& part) {
    if (joins && !IsIdentity(part.axis[1]))
      return ChooseJoiningSweep(part, type, aligned, gpu).needs;
    const bool own_taps = winners && !passes.sets.empty();
    return ChooseMaxPool(part, type, own_taps ? WinnerType(part) : winners, aligned, gpu).needs;
  });
}

}  // namespace

Job MaxPoolJob(Draw& draw) {
  const Window w = draw.AnyWindow(draw.AnyImage());
  const DType t = draw.Real(), winner = draw.AnyWinnerType(w, true);
  const bool aligned = draw.Coin();
  const int kind = draw.Between(0, 3);
  if (kind == 0) {
    return {Text("max_pool, gather at maxima", draw.text()),
            {In(t, w.in, Content::kAny), In(t, w.in), Out(t, w.out)},
            [=](auto& d, auto* a) { GatherAtMaxima(d, w, a[0], a[1], a[2]); },
            [=](const GpuInfo& gpu) { return MaxPoolNeeds(w, t, WinnerType(w), aligned, gpu); }};
  }
  if (kind == 1) {
    return {Text("max_pool, two derivatives", draw.text()),
            {In(t, w.in, Content::kAny), In(t, w.out), Out(t, w.out), Out(winner, w.out),
             Out(t, w.in), Out(t, w.out)},
            [=](auto& d, auto* a) {
              MaxPool(d, w, a[0], a[2], a[3]);
              MaxPoolGrad(d, w, a[1], a[3], a[4]);
              WinnerGather(d, w, a[4], a[3], a[5]);
            },
            [=](const GpuInfo& gpu) {
              // WinnerScatter and WinnerGather have a job of their own.
              std::vector<GpuNeeds> needs = MaxPoolNeeds(w, t, winner, aligned, gpu);
              if (ChooseMaxPoolGrad(w, t, winner, gpu) == MaxPoolGradVariant::kPerAxis) {
                for (int i : {0, 1}) needs.push_back(TileAxisScatter(w.axis[i]).needs);
              }
              return needs;
            }};
  }
  const std::optional<DType> winners = kind == 2 ? std::optional(winner) : std::nullopt;
  return {Text("max_pool", draw.text()),
          {In(t, w.in, Content::kAny), Out(t, w.out), Out(winner, w.out, winners.has_value())},
          [=](auto& d, auto* a) { MaxPool(d, w, a[0], a[1], a[2]); },
          [=](const GpuInfo& gpu) { return MaxPoolNeeds(w, t, winners, aligned, gpu); }};
}

Job AvgPoolJob(Draw& draw) {
  const Average v = {draw.AnyWindow(draw.AnyImage(), draw.Coin()), draw.Coin(), draw.Coin()};
  const DType t = draw.Float();
  const bool aligned = draw.Coin();
  const Image &in = v.window.in, &out = v.window.out;
  return {Text("avg_pool", draw.text(), v.adjoint),
          {In(t, v.adjoint ? out : in), Out(t, v.adjoint ? in : out)},
          [=](auto& d, auto* a) { AvgPool(d, v, a[0], a[1]); },
          [=](const GpuInfo& gpu) {
            return NeedsOfPasses(
                v.window, v.adjoint, ChooseAvgPoolPasses(v, t, gpu),
                [&](const VanHerk& plan) { return ChooseMeanLines(plan, t, gpu); },
                [&](const Window& part) {
                  return ChooseAvgPool(AsVertical(part), v.adjoint, t, aligned, gpu).needs;
                });
          }};
}

}  // namespace tf_ops::sanitize
