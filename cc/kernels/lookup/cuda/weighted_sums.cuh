// A tile's weighted sums of other pixels, its terms, on tensor cores: the product of a matrix of
// weights, [32, terms] in shared memory, with the terms' channels. Each warp takes 32 channels.
#pragma once

#include "cc/kernels/lookup/cuda/mma_tiles.cuh"

namespace tf_ops::cuda {

template <class T>
class WeightedSums {
 public:
  // The block takes slice number `slice` of the channels.
  TF_OPS_DEVICE WeightedSums(int slice, int channels)
      : first_(slice * MmaTile::kChannels + threadIdx.x / 32 * 32), channels_(channels) {}

  // Adds up to kTerms terms, whose numbers in `image` are `terms`. The weights must be zero from
  // `count` to the next multiple of 32.
  TF_OPS_DEVICE void Add(const float* weights, const T* image, const int* terms, int count) {
    if (first_ >= channels_) return;
    const int lane = threadIdx.x % 32;
    image += Min(first_ + lane / 4 * 4, channels_ - 4);
    const uint32_t own_row = SharedAddress(weights + lane % 16 * MmaTile::kPitch + lane / 16 * 4);
    // Tensor cores round their sums toward zero, so they get only short ones.
    float sum[2][4][4] = {};
    _Pragma("unroll 1") for (int first = 0; first < count; first += 32) {
      Pack<T, 4> loaded[8];
      TF_OPS_UNROLL for (int i = 0; i < 8; ++i) {
        const int term = terms[Min(first + 4 * i + lane % 4, count - 1)];
        loaded[i] =
            Read(reinterpret_cast<const Pack<T, 4>*>(Advance(image, term, channels_ * sizeof(T))));
      }
      TF_OPS_UNROLL for (int step = 0; step < 4; ++step) {
        uint2 values[4];
        TF_OPS_UNROLL for (int j = 0; j < 4; ++j) {
          values[j] = {AsOperand(loaded[2 * step][j]), AsOperand(loaded[2 * step + 1][j])};
        }
        TF_OPS_UNROLL for (int m = 0; m < 2; ++m) {
          AddEightTerms(sum[m], own_row + 4 * (16 * m * MmaTile::kPitch + first + 8 * step),
                        values);
        }
      }
    }
    TF_OPS_UNROLL for (int i = 0; i < 32; ++i) {
      total_[i / 16][i / 4 % 4][i % 4] += sum[i / 16][i / 4 % 4][i % 4];
    }
  }

  // What the matrix of weights holds for `weight`.
  static TF_OPS_DEVICE float AsWeight(float weight) {
    return kIsHalf<T> ? weight : RoundOperand(weight);
  }

  // `own` is this lane's pixel of `out`, whose sums are NaN if `is_nan`.
  template <class To>
  TF_OPS_DEVICE void Store(const TilePixel& own, bool is_nan, To* out) const {
    const uint32_t present = __ballot_sync(~0u, own.present), nans = __ballot_sync(~0u, is_nan);
    TF_OPS_UNROLL for (int u = 0; u < 4; ++u) {
      const int row = threadIdx.x % 32 / 4 + 8 * u;
      To* const pixel = out + Index{__shfl_sync(~0u, own.number, row)} * channels_;
      TF_OPS_UNROLL for (int e = 0; e < 2; ++e) {
        const int channel = first_ + threadIdx.x % 4 * 8 + 4 * e;
        Pack<To, 4> pack;
        TF_OPS_UNROLL for (int j = 0; j < 4; ++j) {
          pack[j] = nans >> row & 1 ? NAN : total_[u / 2][j][u % 2 * 2 + e];
        }
        if (present >> row & 1 && channel < channels_) {
          *reinterpret_cast<Pack<To, 4>*>(pixel + channel) = pack;
        }
      }
    }
  }

 private:
  // TF32 holds both half types exactly.
  static TF_OPS_DEVICE uint32_t AsOperand(T value) {
    return __float_as_uint(static_cast<float>(RoundOperand(value)));
  }

  // A half type's result is rounded only once, so a second product makes up for the bits of the
  // weights that TF32 drops.
  static TF_OPS_DEVICE void AddEightTerms(float (&sum)[4][4], uint32_t own_row,
                                          const uint2 (&values)[4]) {
    uint2 left = {}, right = {};
    LoadFourMatrices(own_row, left, right);
    TF_OPS_UNROLL for (int j = 0; j < 4; ++j) {
      MultiplyAccumulate<float>(sum[j], left.x, left.y, right.x, right.y, values[j]);
    }
    const auto dropped = [](uint32_t bits) {
      return __float_as_uint(__uint_as_float(bits) - __uint_as_float(bits & 0xffffe000));
    };
    TF_OPS_UNROLL for (int j = 0; j < 4 * kIsHalf<T>; ++j) {
      MultiplyAccumulate<float>(sum[j], dropped(left.x), dropped(left.y), dropped(right.x),
                                dropped(right.y), values[j]);
    }
  }

  int first_, channels_;
  // In lane 4 g + t, total_[m][j][2 h + e] is channel 8 t + 4 e + j of pixel 16 m + 8 h + g.
  float total_[2][4][4] = {};
};

}  // namespace tf_ops::cuda
