#include "cc/sanitize/job.h"

#include "cc/kernels/adaptive.h"
#include "cc/kernels/avg_pool.h"
#include "cc/kernels/correlation.h"
#include "cc/kernels/dilation.h"
#include "cc/kernels/max_pool.h"
#include "cc/kernels/morphology.h"
#include "cc/kernels/pad.h"
#include "cc/kernels/reconstruct.h"
#include "cc/kernels/sample.h"
#include "cc/kernels/taps.h"
#include "cc/kernels/unpool.h"

namespace tf_ops::sanitize {
namespace {

template <class... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts << ' '), ...);
  return text.str();
}

Index Size(const Image& image) { return Elements(image.shape()); }
Tensor In(DType type, const Image& image, Content content = Content::kSmall, Index reach = 0) {
  return {type, Size(image), content, reach};
}
Tensor Out(DType type, const Image& image, bool wanted = true) {
  return {type, wanted * Size(image), Content::kOutput};
}

class Draw {
 public:
  explicit Draw(Random& random) : random_(random) {}

  Job MaxPoolJob() {
    const Window w = AnyWindow(AnyImage());
    const DType t = Real(), winner = WinnerType(w, true);
    if (Between(0, 3) == 0) {
      return {Text("gather at maxima", text_),
              {In(t, w.in, Content::kAny), In(t, w.in), Out(t, w.out)},
              [=](auto& d, auto* a) { GatherAtMaxima(d, w, a[0], a[1], a[2]); }};
    }
    return {Text("max_pool", text_),
            {In(t, w.in, Content::kAny), Out(t, w.out), Out(winner, w.out, Coin())},
            [=](auto& d, auto* a) { MaxPool(d, w, a[0], a[1], a[2]); }};
  }

  Job AvgPoolJob() {
    const Average v = {AnyWindow(AnyImage(), false), Coin(), Coin()};
    const DType t = Float();
    const Image &in = v.window.in, &out = v.window.out;
    return {Text("avg_pool", text_, v.adjoint),
            {In(t, v.adjoint ? out : in), Out(t, v.adjoint ? in : out)},
            [=](auto& d, auto* a) { AvgPool(d, v, a[0], a[1]); }};
  }

  Job DilationJob() {
    Dilating g = {AnyWindow(AnyImage()), Coin(), Coin()};
    const Window& w = g.window;
    if (g.propagate) g.chords = AnyChords(w);
    const DType t = Real();
    return {Text("dilation", text_, g.erode, g.propagate),
            {In(t, w.in, Content::kAny),
             {t, w.taps() * w.in.channels},
             Out(t, w.out),
             Out(WinnerType(w, false), w.out, Coin())},
            [=](auto& d, auto* a) { Dilation(d, g, a[0], a[1], a[2], a[3]); }};
  }

  Job WinnersJob() {
    const Window w = AnyWindow(AnyImage());
    const DType t = Real(), winner = WinnerType(w, true);
    const bool scatter = Coin();
    const Index reach = winner == DType::kInt64 ? w.in.pixels() : w.taps();
    return {Text("winners", text_, scatter),
            {In(t, scatter ? w.out : w.in), In(winner, w.out, Content::kPositions, reach),
             Out(t, scatter ? w.in : w.out)},
            [=](auto& d, auto* a) {
              scatter ? WinnerScatter(d, w, a[0], a[1], a[2])
                      : WinnerGather(d, w, a[0], a[1], a[2]);
            }};
  }

  Job TapsJob() {
    const Image image = AnyImage();
    const Index taps = Between(1, Pick({9, 49, 250}));
    const DType t = Real(), winner = Pick({DType::kUint8, DType::kInt32});
    const bool sum = Coin();
    const Tensor filter = {t, taps * image.channels, sum ? Content::kOutput : Content::kSmall};
    return {
        Text("taps", text_, taps, sum),
        {sum ? In(t, image) : Out(t, image), In(winner, image, Content::kPositions, taps), filter},
        [=](auto& d, auto* a) {
          sum ? TapSum(d, image, a[0], a[1], a[2]) : TapGather(d, image, a[2], a[1], a[0]);
        }};
  }

  Job MorphologyJob() {
    const Window w = AnyWindow(AnyImage(), false, false);
    const Flat flat(w, AnyChords(w), Coin());
    if (Between(0, 3) == 0) {
      const DType t = Float();
      return {Text("morphology, unpooled", text_),
              {In(t, w.in), In(t, w.out), Out(t, w.out), Out(DType::kUint32, w.out), Out(t, w.in)},
              [=](auto& d, auto* a) {
                Morphology(d, flat, a[0], a[2], a[3]);
                Unpool(d, {w.out, w.in}, a[1], a[3], a[4]);
              }};
    }
    const DType t = Ordered();
    return {Text("morphology", text_, flat.chords.size()),
            {In(t, w.in, Content::kAny), Out(t, w.out),
             Out(Pick({DType::kUint32, DType::kInt64}), w.out, Coin())},
            [=](auto& d, auto* a) { Morphology(d, flat, a[0], a[1], a[2]); }};
  }

  Job ReconstructJob() {
    const Image image = AnyImage().WithChannels(Between(1, 3));
    const Reconstruction r = {image, static_cast<int>(Between(1, image.rank)), Coin()};
    const DType t = Ordered();
    return {Text("reconstruct", text_),
            {In(t, image), In(t, image, Content::kAny), Out(t, image),
             Out(DType::kInt64, image, Coin())},
            [=](auto& d, auto* a) { Reconstruct(d, r, a[0], a[1], a[2], a[3]); }};
  }

  Job UnpoolJob() {
    const Image pooled = AnyImage();
    const Unpooling u = {pooled, Resized(pooled)};
    const DType t = Real(), index = Pick({DType::kInt32, DType::kUint32, DType::kInt64});
    const bool scatter = Coin();
    return {
        Text("unpool", text_, scatter),
        {In(t, scatter ? pooled : u.full), In(index, pooled, Content::kPositions, u.full.pixels()),
         Out(t, scatter ? u.full : pooled)},
        [=](auto& d, auto* a) {
          scatter ? Unpool(d, u, a[0], a[1], a[2]) : UnpoolGrad(d, u, a[0], a[1], a[2]);
        }};
  }

  Job AdaptiveJob() {
    const Image from = AnyImage();
    const Adaptive g = {from, Resized(from)};
    const bool max = Coin(), adjoint = Coin();
    if (Between(0, 3) == 0) {
      const DType t = Float();
      return {Text("adaptive, unpooled", text_),
              {In(t, from), In(t, g.to), Out(t, g.to), Out(DType::kInt64, g.to), Out(t, from)},
              [=](auto& d, auto* a) {
                AdaptiveMaxPool(d, g, a[0], a[2], a[3]);
                Unpool(d, {g.to, from}, a[1], a[3], a[4]);
              }};
    }
    const DType t = max ? Real() : Float();
    return {Text("adaptive", text_, max, adjoint),
            {In(t, from, max ? Content::kAny : Content::kSmall), Out(t, g.to),
             Out(DType::kInt64, g.to, max)},
            [=](auto& d, auto* a) {
              max ? AdaptiveMaxPool(d, g, a[0], a[1], a[2])
                  : AdaptiveAvgPool(d, g, adjoint, a[0], a[1]);
            }};
  }

  Job PadJob() {
    const Image image = AnyImage();
    const Shape shape = image.shape();
    const Index widest = Pick({1, 4, 12});
    Ints amounts;
    std::vector<PadMode> modes;
    for (Index i = 0; i < image.rank + 2; ++i) {
      const Index axis = i - 1 - image.channels_first;
      const Index reach = axis >= 0 && axis < image.rank ? widest : Between(0, 7) == 0;
      for (int side = 0; side < 2; ++side) amounts.push_back(Between(-reach / 3, reach));
      modes.push_back(static_cast<PadMode>(Between(0, 4)));
    }
    const Index padded = Elements(Pad::ResultShape(shape, amounts, modes, false));
    Require(padded > 0, "the result is empty");
    const Pad pad = Pad::Of(shape, amounts, modes);
    const bool adjoint = Coin();
    const DType t = adjoint ? Float() : Ordered();
    return {Text("pad", text_, amounts, adjoint),
            {{t, adjoint ? padded : Size(image)},
             {t, 1},
             {t, adjoint ? Size(image) : padded, Content::kOutput}},
            [=](auto& d, auto* a) {
              adjoint ? PadAdjoint(d, pad, a[0], a[2]) : PadForward(d, pad, a[0], a[1], a[2]);
            }};
  }

  Job CorrelationJob() {
    const bool rectangle = Coin();
    const Image image =
        AnyImage(Pick({1, 2, 2, 3}), Coin(), rectangle ? Pick({0, 65, 96, 100, 272}) : 0);
    Ints offsets;
    const Index step = Pick({1, 1, -1, 2, 3}), length = Between(1, Pick({1, 9, 25, 50, 130}));
    Ints start;
    for (Index runs = Between(1, 6); runs > 0; --runs) {
      if (rectangle && !start.empty()) {
        start[1] += step;
      } else {
        start = {Between(-2, 2), Between(-5, 5), Between(-20, 5)};
      }
      for (Index i = 0; i < length; ++i) {
        offsets.insert(offsets.end(), start.end() - image.rank, start.end());
        offsets.back() += i * step;
      }
    }
    const Correlation c = Correlation::Of(image, offsets, 0.5);
    const DType t = Float();
    const Index kind = Between(0, 2);
    return {Text("correlation", text_, offsets, kind),
            {In(t, kind ? c.volume : image), In(t, image), Out(t, kind ? image : c.volume)},
            [=](auto& d, auto* a) {
              kind ? CorrelationGrad(d, c, kind == 2, a[0], a[1], a[2])
                   : Correlate(d, c, a[0], a[1], a[2]);
            }};
  }

  Job SampleJob() {
    Sampling s = {AnyImage(2, false)};
    const Index kind = Between(0, 3);
    s.source = Resized(s.grid);
    s.relative = Coin();
    s.edge = Coin();
    if (kind < 3) {
      s.radius = Pick({0, 0, 1, 4});
      s.scale = Pick({1.0f, 0.5f});
      s.derivative_count = Pick({1, 1, 2});
      for (int& derivative : s.derivatives) derivative = Pick({0, 0, 1, 2, 3});
    }
    const DType t = Float(), wide = t == DType::kFloat64 ? t : DType::kFloat32;
    std::vector<Tensor> tensors = {
        In(t, s.grid.WithChannels(kind < 3 ? s.weight_count() : 0)), In(t, s.grid), In(t, s.source),
        In(wide, s.grid.WithChannels(2), Content::kPositions, s.source.size[1])};
    tensors[kind < 3 ? kind : 1].content = Content::kOutput;
    return {Text("sample", text_, s.radius, kind), tensors, [=](auto& d, auto* a) {
              if (kind == 0) return SampleDot(d, s, a[1], a[2], a[3], a[0]);
              if (kind == 2) return SampleSpread(d, s, a[0], a[1], a[3], a[2]);
              SampleSum(d, s, a[0], a[2], a[3], a[1]);
            }};
  }

 private:
  Index Between(Index low, Index high) { return sanitize::Between(random_, low, high); }
  bool Coin() { return Between(0, 1); }
  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, choices.size() - 1)];
  }

  DType TypeFrom(DType first) {
    const int last = static_cast<int>(DType::kFloat64);
    return Coin() ? DType::kFloat32 : static_cast<DType>(Between(static_cast<int>(first), last));
  }
  DType Ordered() { return TypeFrom(DType::kBool); }
  DType Real() { return TypeFrom(DType::kUint8); }
  DType Float() { return TypeFrom(DType::kFloat16); }
  DType WinnerType(const Window& w, bool positions) {
    const DType narrowest = tf_ops::WinnerType(w);
    return Pick({narrowest, narrowest, DType::kInt32, positions ? DType::kInt64 : narrowest});
  }

  Image AnyImage() { return AnyImage(Pick({1, 2, 2, 3}), Coin()); }
  Image AnyImage(int rank, bool channels_first, Index channels = 0) {
    if (channels == 0) channels = Pick({1, 1, 2, 3, 4, 5, 8, 16, 20, 33, 64, 130});
    Image image = {Between(1, 3), channels, {1, 1, 1}, rank, channels_first};
    Index room = Pick({200, 2000, 30000}) / channels + 1;
    for (int i = kAxes - 1; i >= kAxes - rank; --i) {
      const Index most = i > kAxes - rank ? Least<Index>(room, Pick({8, 40, 300})) : room;
      image.size[i] = Between(1, most);
      if (Coin()) image.size[i] = RoundUp(image.size[i], 4);
      room = room / image.size[i] + 2;
    }
    text_ = Text(image.shape(), channels_first ? "first" : "last");
    return image;
  }

  Image Resized(Image image) {
    for (int i = kAxes - image.rank; i < kAxes; ++i) {
      image.size[i] = Between(1, Pick<Index>({1, 7, 2 * image.size[i]}));
    }
    text_ += Text(image.shape());
    return image;
  }

  Window AnyWindow(const Image& image, bool dilated = true, bool strided = true) {
    WindowSpec spec;
    spec.padding = Pick({Padding::kSame, Padding::kExplicit});
    spec.ceil_mode = strided && Coin();
    const Index largest = Pick<Index>({2, 3, 3, Between(4, 9), image.rank == 3 ? 7 : 20});
    const bool usual = Coin();  // Equal on every axis, as the fast paths like it.
    const Index stride = strided ? Between(1, 2) : 1;
    for (int i = 0; i < image.rank; ++i) {
      spec.ksize.push_back(usual ? largest : Between(1, largest));
      spec.strides.push_back(usual || !strided ? stride : Between(1, 4));
      spec.dilations.push_back(dilated && !usual ? Between(1, 3) : 1);
      for (int side = 0; side < 2 && spec.padding == Padding::kExplicit; ++side) {
        spec.pads.push_back(Between(0, (spec.ksize[i] - 1) * spec.dilations[i]));
      }
    }
    text_ += Text(spec.ksize, spec.strides, spec.dilations, spec.pads, spec.ceil_mode);
    return Window::Of(spec, image);
  }

  Chords AnyChords(const Window& w) {
    Ints pairs;
    const Index width = w.axis[2].taps;
    for (Index tap = Coin() ? w.taps() : Between(0, 2); tap < w.taps(); tap += Between(0, width)) {
      pairs.insert(pairs.end(), {tap, Between(1, width - tap % width)});
      tap += pairs.back();
    }
    return ReadChords(pairs, w.axis);
  }

  Random& random_;
  std::string text_;
};

}  // namespace

Job DrawJob(Random& random, Index turn) {
  constexpr Job (Draw::* kJobs[])() = {
      &Draw::MaxPoolJob,  &Draw::AvgPoolJob,    &Draw::DilationJob,    &Draw::WinnersJob,
      &Draw::TapsJob,     &Draw::MorphologyJob, &Draw::ReconstructJob, &Draw::UnpoolJob,
      &Draw::AdaptiveJob, &Draw::PadJob,        &Draw::CorrelationJob, &Draw::SampleJob};
  return (Draw(random).*kJobs[turn % std::size(kJobs)])();
}

}  // namespace tf_ops::sanitize
