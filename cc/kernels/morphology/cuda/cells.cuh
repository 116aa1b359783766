// What a cell of the tile kernel's table holds: one key, or the keys of several narrow elements,
// its lanes. A cell is unpacked for taking maxima, and packed again to be stored.
#pragma once

#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/core/order_keys.h"

namespace tf_ops::cuda {

using FourWords = Pack<uint32_t, 4>;

template <class C>
struct SingleKeyCells : C {
  static constexpr int kLanes = 1;
  using Cell = typename C::Key;
  using Word = typename C::Word;

  template <class F>
  static TF_OPS_DEVICE void WithElement(int bytes, const F& f) {
    if constexpr (C::kWithPosition) {
      DispatchBits<Word>(bytes, f);
    } else {  // Narrower elements are packed.
      f(std::make_unsigned_t<Word>{});
    }
  }
  template <class B>
  TF_OPS_DEVICE Cell Make(const B (&elements)[1], Word position) const {
    return this->Encode(elements[0], position);
  }
  template <class B>
  TF_OPS_DEVICE B Lane(Cell cell, int) const {
    return this->template Decode<B>(cell);
  }

  TF_OPS_DEVICE Cell Empty() const { return this->Identity(); }

  static TF_OPS_DEVICE Cell Unpack(Cell cell) { return cell; }
  static TF_OPS_DEVICE Cell Combine(Cell a, Cell b) { return Max(a, b); }
  static TF_OPS_DEVICE Cell Repack(Cell unpacked) { return unpacked; }
};

// The GPU has a maximum of two pairs of 16 bits. That gets the upper byte of each half right
// whatever the lower one holds. So four bytes unpack into two words: the cell itself for bytes 1
// and 3, and the cell moved up by a byte for bytes 0 and 2.
template <class B>
struct PackedKeyCells : KeyCodec<int32_t, false> {
  static constexpr int kLanes = 4 / sizeof(B), kBits = 8 * sizeof(B);
  using Cell = uint32_t;

  template <class F>
  static TF_OPS_DEVICE void WithElement(int, const F& f) {
    f(B{});
  }
  // For two lanes.
  TF_OPS_DEVICE Cell Make(const B (&elements)[2], Word) const {
    return __byte_perm(Encode(elements[0], 0), Encode(elements[1], 0), 0x7632);
  }
  // For four lanes. Each word has a lane's elements of four cells.
  TF_OPS_DEVICE FourWords MakeFour(const FourWords& lanes) const {
    FourWords cells;
    TF_OPS_UNROLL for (int i = 0; i < 4; i += 2) {
      const uint32_t bytes = i ? 0x7362 : 0x5140;
      const uint32_t low = __byte_perm(lanes[0], lanes[1], bytes);
      const uint32_t high = __byte_perm(lanes[2], lanes[3], bytes);
      cells[i] = __byte_perm(low, high, 0x5410) ^ Flips();
      cells[i + 1] = __byte_perm(low, high, 0x7632) ^ Flips();
    }
    return cells;
  }
  template <class>
  TF_OPS_DEVICE B Lane(Cell cell, int lane) const {
    return kLanes == 4 ? (cell ^ Flips()) >> 8 * lane : Decode<B>(cell >> kBits * lane << 16);
  }

  TF_OPS_DEVICE Cell Empty() const {
    return __byte_perm(Identity(), 0, kLanes == 4 ? 0x3333 : 0x3232);
  }

  static TF_OPS_DEVICE uint2 Unpack(Cell cell) { return {cell, cell * 256}; }
  static TF_OPS_DEVICE uint2 Combine(uint2 a, uint2 b) {
    return {__vmaxs2(a.x, b.x), __vmaxs2(a.y, b.y)};
  }
  static TF_OPS_DEVICE Cell Repack(uint2 unpacked) {
    return kLanes == 4 ? __byte_perm(unpacked.y, unpacked.x, 0x7351) : unpacked.x;
  }

 private:
  TF_OPS_DEVICE Cell Flips() const { return __byte_perm(flip, 0, 0x3333); }
};

}  // namespace tf_ops::cuda
