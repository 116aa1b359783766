// Maxima and means as reducers for lines.cuh. The elements' type is a run-time value, so four
// kernels serve every type.
#include "cc/kernels/window/cuda/lines.cuh"

#include "cc/kernels/core/order_keys.h"

namespace tf_ops {
namespace cuda {
namespace {

template <class Codec>
struct LineMaxReducer {
  using Key = typename Codec::Key;
  using Word = typename Codec::Word;

  Codec codec;
  PassArrays from, to;
  int element_bytes, before;
  bool indices_are_taps;
  Divider channels, lines_per_image;
  int pixels_per_step;

  TF_OPS_DEVICE Key Identity() const { return codec.Identity(); }
  static TF_OPS_DEVICE Key Combine(Key a, Key b) { return Max(a, b); }

  TF_OPS_DEVICE void Load(const LinePlaces& places, Key (&keys)[kKeysPerThread]) const {
    WithElement([&](auto t) {
      using B = decltype(t);
      const B lowest = codec.template Decode<B>(Identity());
      B loaded[kKeysPerThread];
      Word positions[kKeysPerThread] = {};
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
        loaded[u] = places.Load(from.values.data, u, lowest);
      }
      if constexpr (Codec::kWithPosition) FindPositions(places, positions);
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
        keys[u] = codec.Encode(loaded[u], positions[u]);
      }
    });
  }

  TF_OPS_DEVICE void Store(const LinePlaces& places, const Key (&keys)[kKeysPerThread]) const {
    WithElement([&](auto t) {
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
        places.Store(to.values.data, u, codec.template Decode<decltype(t)>(keys[u]));
      }
    });
    if constexpr (Codec::kWithPosition) {
      const auto store = [&](auto t) {
        TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
          const int origin = indices_are_taps ? places[u] - before : 0;
          places.Store<decltype(t)>(to.indices.data, u, Codec::Position(keys[u]) - origin);
        }
      };
      to.indices.type == DType::kInt64 ? store(int64_t{}) : store(int32_t{});
    }
  }

 private:
  // DispatchBits, for the elements that can come here: a 64-bit word is a 64-bit element's.
  template <class F>
  TF_OPS_DEVICE void WithElement(const F& f) const {
    if constexpr (sizeof(Word) == 8) {
      f(uint64_t{});
    } else {
      DispatchBits<Word>(element_bytes, f);
    }
  }

  TF_OPS_DEVICE void FindPositions(const LinePlaces& places,
                                   Word (&positions)[kKeysPerThread]) const {
    if (from.indices.data) {
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
        positions[u] = places.Load<Word>(from.indices.data, u, -1);
      }
      return;
    }
    Index image = places.line, pixel = places.element;
    channels.Peel(pixel);
    const uint32_t earlier = lines_per_image.Peel(image) * places.end;
    TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
      positions[u] =
          places.Has(u) ? static_cast<Word>((earlier + places[u]) * pixels_per_step + pixel) : -1;
    }
  }
};

// A mean divides its results by the sizes of their windows, and the adjoint divides its sources.
struct LineMeanReducer {
  using Key = float;

  Array x, out;
  bool adjoint;
  int taps, before;
  int low, high;  // The places of the unpooled line that count towards a window's size.

  static TF_OPS_DEVICE float Identity() { return 0; }
  static TF_OPS_DEVICE float Combine(float a, float b) { return a + b; }

  TF_OPS_DEVICE void Load(const LinePlaces& places, float (&keys)[kKeysPerThread]) const {
    WithElement(x.type, [&](auto zero) {
      decltype(zero) loaded[kKeysPerThread];
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) loaded[u] =
          places.Load(x.data, u, zero);
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) keys[u] = loaded[u];
    });
    if (adjoint) Divide(places, keys);
  }

  TF_OPS_DEVICE void Store(const LinePlaces& places, float (&keys)[kKeysPerThread]) const {
    if (!adjoint) Divide(places, keys);
    WithElement(out.type, [&](auto t) {
      TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
        places.Store<decltype(t)>(out.data, u, keys[u]);
      }
    });
  }

 private:
  template <class F>
  static TF_OPS_DEVICE void WithElement(DType type, const F& f) {
    type == DType::kFloat32   ? f(float{})
    : type == DType::kFloat16 ? f(__half{})
                              : f(__nv_bfloat16{});
  }

  // One step of Newton's method makes a quotient exact wherever float32 holds it, at half the cost
  // of a true division.
  TF_OPS_DEVICE void Divide(const LinePlaces& pooled, float (&keys)[kKeysPerThread]) const {
    TF_OPS_UNROLL for (int u = 0; u < kKeysPerThread; ++u) {
      const int start = pooled[u] - before;
      const float size = Max(Min(start + taps, high) - Max(start, low), 1);
      const float inverse = __fdividef(1, size), rough = keys[u] * inverse;
      const float refined = fmaf(fmaf(-rough, size, keys[u]), inverse, rough);
      keys[u] = isfinite(refined) ? refined : rough;
    }
  }
};

}  // namespace
}  // namespace cuda

void LineMaxima(const Gpu& gpu, const LineTiling& tiling, bool reversed, const LineIndices& indices,
                const PassArrays& from, const PassArrays& to) {
  const DType type = to.values.type;
  DispatchKeyCodec(type, reversed, to.indices.size > 0, 0, [&](auto codec) {
    using Codec = decltype(codec);
    if constexpr (sizeof(typename Codec::Key) <= 8) {
      const cuda::LineMaxReducer<Codec> reducer = {
          codec,
          from,
          to,
          SizeOf(type),
          tiling.lines.axis.before,
          indices.are_taps,
          cuda::Divider(tiling.lines.inner / indices.pixels_per_step),
          cuda::Divider(indices.lines_per_image),
          static_cast<int>(indices.pixels_per_step)};
      cuda::LaunchLines(gpu, tiling, reducer, from.values);
    }
  });
}

void LineMeans(const Gpu& gpu, const LineTiling& tiling, const Axis& axis, bool count_include_pad,
               bool adjoint, Array x, Array out) {
  const int low = count_include_pad ? -axis.before : 0;
  const int high = axis.in + (count_include_pad ? axis.after : 0);
  cuda::LaunchLines(gpu, tiling,
                    cuda::LineMeanReducer{x, out, adjoint, axis.taps, axis.before, low, high}, x);
}

}  // namespace tf_ops
