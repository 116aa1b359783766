// Order-preserving keys, which turn the maximum or minimum of any element type into the maximum of
// signed integers, as radix sorts do. A key may carry the element's position in its lower half:
//
//   | key of the element | ~position |
//
// The position is inverted, so the first of equal elements has the greatest key. Since integer
// maxima are exact, a kernel may take them in any order and grouping and gets the same bits.
#pragma once

#include <climits>
#include <limits>

#include "cc/kernels/core/types.h"

namespace tf_ops {

using Int128 = __int128;

// Maps the bits of an element to a key of the signed type K, and back. An element narrower than K
// lies in K's top bits. NaN has the greatest key in either direction, and -0 has the key of +0.
template <class K>
struct KeyTransform {
  static constexpr K kMin = std::numeric_limits<K>::min(), kMax = std::numeric_limits<K>::max();

  K flip = 0;      // XORed into the bits: makes unsigned types signed, and reverses the order.
  K infinity = 0;  // The bits of +inf, or 0 for an integer type.

  // With `reversed`, the least element has the greatest key.
  KeyTransform(DType type, bool reversed) {
    const auto top = [](uint64_t bits) { return static_cast<K>(bits >> (64 - 8 * sizeof(K))); };
    if (IsFloat(type)) {
      const int exponent = type == DType::kFloat16 ? 5 : type == DType::kFloat64 ? 11 : 8;
      infinity = top(~uint64_t{0} << (64 - exponent) >> 1);
      flip = reversed ? kMin : 0;
      return;
    }
    DispatchInteger(type, [&](auto t) { flip = std::is_signed_v<decltype(t)> ? 0 : kMin; });
    if (reversed) flip ^= type == DType::kBool ? top(uint64_t{1} << 56) : -1;
  }

  // Floats go from sign and magnitude to two's complement. One formula serves floats and integers,
  // so that a GPU does not branch on the type for each element.
  TF_OPS_INLINE K ToKey(K bits) const {
    const K sign = SignBit(), magnitude = (bits ^ flip) & ~sign;
    const K negative = ((bits ^ flip) & sign) >> kTopBit;  // All ones or all zeros.
    return magnitude > (infinity ? infinity : kMax) ? kMax : (magnitude ^ negative) - negative;
  }

  // A float zero comes back as +0, and every NaN as the same NaN.
  TF_OPS_INLINE K FromKey(K key) const {
    const K sign = key & SignBit(), negative = sign >> kTopBit;
    return (key | (SignBit() ^ kMin)) == 0 ? 0 : (((key ^ negative) - negative) | sign) ^ flip;
  }

  // No element has a lower key.
  TF_OPS_INLINE K LowestKey() const { return infinity ? -infinity : kMin; }

 private:
  static constexpr int kTopBit = 8 * sizeof(K) - 1;

  // A float's sign bit, or 0 for integers, which are two's complement already.
  TF_OPS_INLINE K SignBit() const { return infinity ? kMin : 0; }
};

// Encodes and decodes one element at a time. K, int32 or int64, is wide enough for an element and
// for a position. A key is one K, or two if it has a position.
template <class K, bool kHasPosition>
struct KeyCodec : KeyTransform<K> {
  static constexpr bool kWithPosition = kHasPosition;
  using Word = K;
  using Key =
      std::conditional_t<kWithPosition, std::conditional_t<sizeof(K) == 4, int64_t, Int128>, K>;

  using KeyTransform<K>::KeyTransform;

  // B is the unsigned integer of the element's size.
  template <class B>
  TF_OPS_INLINE Key Encode(B element, K position) const {
    return Pack(this->ToKey(static_cast<K>(static_cast<U>(element) << kUnusedBits<B>)), position);
  }

  template <class B>
  TF_OPS_INLINE B Decode(Key key) const {
    return static_cast<U>(this->FromKey(static_cast<K>(key >> kPositionBits))) >> kUnusedBits<B>;
  }

  static TF_OPS_INLINE K Position(Key key) { return ~static_cast<K>(key); }

  // The maximum of no keys, which an empty window gives: the lowest element, at position -1.
  TF_OPS_INLINE Key Identity() const { return Pack(this->LowestKey(), -1); }

 private:
  using U = std::make_unsigned_t<K>;
  static constexpr int kPositionBits = kWithPosition ? 8 * sizeof(K) : 0;
  template <class B>
  static constexpr int kUnusedBits = 8 * (sizeof(K) - sizeof(B));

  static TF_OPS_INLINE Key Pack(K key, K position) {
    return kWithPosition ? key * (Key{1} << kPositionBits) | static_cast<U>(~position) : key;
  }
};

// Whether K must be int64 for elements of `type` and positions below `pixels` (0: no positions).
inline bool NeedsWideKeys(DType type, Index pixels) {
  return SizeOf(type) == 8 || pixels > INT_MAX;
}

// The size of the keys of the codec that DispatchKeyCodec picks.
inline int KeyBytes(DType type, bool with_position, Index pixels) {
  return (NeedsWideKeys(type, with_position ? pixels : 0) ? 8 : 4) * (with_position ? 2 : 1);
}

// Calls `f` with the narrowest KeyCodec that serves.
template <class F>
void DispatchKeyCodec(DType type, bool reversed, bool with_position, Index pixels, const F& f) {
  const auto with_word = [&](auto word) {
    using K = decltype(word);
    with_position ? f(KeyCodec<K, true>(type, reversed)) : f(KeyCodec<K, false>(type, reversed));
  };
  NeedsWideKeys(type, with_position ? pixels : 0) ? with_word(int64_t{}) : with_word(int32_t{});
}

// Calls `f` with a value of the unsigned integer type of `bytes` bytes, which K must be able to
// hold. It works inside GPU kernels too, so that one kernel serves elements of every size.
template <class K, class F>
TF_OPS_INLINE void DispatchBits(int bytes, const F& f) {
  if (bytes == 1) return f(uint8_t{});
  if (bytes == 2) return f(uint16_t{});
  if (bytes == 4) return f(uint32_t{});
  if constexpr (sizeof(K) == 8) f(uint64_t{});
}

// Sets `indices[at]`, whether `indices` is int32 or int64.
TF_OPS_INLINE void StoreIndex(const Array& indices, Index at, Index position) {
  if (indices.type == DType::kInt64) {
    static_cast<int64_t*>(indices.data)[at] = position;
  } else {
    static_cast<int32_t*>(indices.data)[at] = static_cast<int32_t>(position);
  }
}

}  // namespace tf_ops
