// A radix sort, by 8 bits at a time from the lowest. It stands in for CUB's, which takes longer to
// compile than the scatters that use it.
//
// A block has one tile of the keys, which are the bins. In each pass, one kernel counts the digits
// in every tile, and a second finds from those counts where its own keys belong. It sorts them in
// shared memory first, a chunk at a time, so that neighbouring threads write neighbouring places.
#include "cc/kernels/core/bin_sort.h"

#include <utility>

#include "cc/kernels/core/cuda/launch.cuh"
#include "cc/kernels/core/cuda/vector.cuh"
#include "cc/kernels/core/cuda/warp.cuh"

namespace tf_ops {
namespace cuda {
namespace {

constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;
constexpr int kThreads = kBinSortNeeds.threads, kWarps = kThreads / 32;
constexpr int kKeysPerThread = 8, kChunk = kThreads * kKeysPerThread;

struct RadixSortPass {
  BinnedItems from, to;
  uint32_t* tile_counts;  // [tiles, kDigits]
  Index count, keys_per_tile;
  int shift;

  TF_OPS_DEVICE int DigitOf(uint32_t key) const { return key >> shift & (kDigits - 1); }
  TF_OPS_DEVICE Index begin() const { return blockIdx.x * keys_per_tile; }
  TF_OPS_DEVICE Index end() const { return Min(begin() + keys_per_tile, count); }
};

__global__ void __launch_bounds__(kThreads) RadixSortCountKernel(const RadixSortPass pass) {
  __shared__ uint32_t counts[kDigits];
  if (threadIdx.x < kDigits) counts[threadIdx.x] = 0;
  __syncthreads();
  _Pragma("unroll 8") for (Index i = pass.begin() + threadIdx.x; i < pass.end(); i += kThreads) {
    atomicAdd(counts + pass.DigitOf(Read(pass.from.bins + i)), 1u);
  }
  __syncthreads();
  if (threadIdx.x < kDigits)
    pass.tile_counts[blockIdx.x * kDigits + threadIdx.x] = counts[threadIdx.x];
}

// The sum of `own` over the block's earlier threads.
TF_OPS_DEVICE uint32_t SumBeforeThread(uint32_t own) {
  __shared__ uint32_t of_warps[kWarps];
  uint32_t sum = SumUpToLane(own);
  __syncthreads();
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) sum += of_warps[warp];
  return sum - own;
}

// For thread `digit`, where the tile's first key with that digit goes: after all those with a
// smaller digit, and after those with the same digit in earlier tiles.
TF_OPS_DEVICE uint32_t FirstPlaceOfDigit(const RadixSortPass& pass) {
  uint32_t earlier = 0, total = 0;
  if (threadIdx.x < kDigits) {
    _Pragma("unroll 16") for (uint32_t tile = 0; tile < gridDim.x; ++tile) {
      const uint32_t in_tile = Read(pass.tile_counts + tile * kDigits + threadIdx.x);
      total += in_tile;
      if (tile < blockIdx.x) earlier += in_tile;
    }
  }
  return earlier + SumBeforeThread(total);
}

// Counts each lane's digit in the warp's `counts`, and gives how many of that digit came before it.
TF_OPS_DEVICE int CountInWarp(int digit, uint16_t* counts) {
  // Votes on each bit are quicker than __match_any_sync, whose time grows with the values it finds.
  uint32_t peers = ~0u;
  TF_OPS_UNROLL for (int bit = 1; bit < kDigits; bit *= 2) {
    const uint32_t ones = __ballot_sync(~0u, digit & bit);
    peers &= digit & bit ? ones : ~ones;
  }
  const int before = counts[digit], rank = __popc(peers & ((1u << threadIdx.x % 32) - 1));
  __syncwarp();
  if (rank == 0) counts[digit] = before + __popc(peers);
  __syncwarp();
  return before + rank;
}

__global__ void __launch_bounds__(kThreads, 2) RadixSortMoveKernel(const RadixSortPass pass) {
  // First how many keys each warp has with each digit, and then where those start in `sorted`.
  __shared__ uint16_t of_warps[kWarps][kDigits];
  __shared__ uint2 sorted[kChunk];
  __shared__ uint32_t shifts[kDigits];  // From a place in `sorted` to that in the result.
  static_assert(sizeof(of_warps) + sizeof(sorted) + sizeof(shifts) < kBinSortNeeds.shared_bytes);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  uint32_t place = FirstPlaceOfDigit(pass);
  _Pragma("unroll 1") for (Index first = pass.begin(); first < pass.end(); first += kChunk) {
    const int count = Min<Index>(pass.end() - first, kChunk);
    uint2 pairs[kKeysPerThread];
    TF_OPS_UNROLL for (int i = 0; i < kKeysPerThread; ++i) {
      // The places past the end get the last digit, so they stay at the end.
      const int at = (warp * kKeysPerThread + i) * 32 + lane;
      pairs[i] = at < count
                     ? uint2{Read(pass.from.bins + first + at), Read(pass.from.items + first + at)}
                     : uint2{~0u};
    }
    TF_OPS_UNROLL for (int i = 0; i < kDigits; i += 32) of_warps[warp][i + lane] = 0;
    __syncwarp();
    int ranks[kKeysPerThread];
    TF_OPS_UNROLL for (int i = 0; i < kKeysPerThread; ++i) {
      ranks[i] = CountInWarp(pass.DigitOf(pairs[i].x), of_warps[warp]);
    }
    __syncthreads();

    const int digit = threadIdx.x;
    uint32_t in_chunk = 0;
    if (digit < kDigits) {
      for (const auto& counts : of_warps) in_chunk += counts[digit];
    }
    uint32_t start = SumBeforeThread(in_chunk);
    if (digit < kDigits) {
      shifts[digit] = place - start, place += in_chunk;
      for (auto& counts : of_warps) {
        const int in_warp = counts[digit];
        counts[digit] = start, start += in_warp;
      }
    }
    __syncthreads();

    TF_OPS_UNROLL for (int i = 0; i < kKeysPerThread; ++i) {
      sorted[of_warps[warp][pass.DigitOf(pairs[i].x)] + ranks[i]] = pairs[i];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kThreads) {
      const uint2 pair = sorted[i];
      const uint32_t to = shifts[pass.DigitOf(pair.x)] + i;
      pass.to.bins[to] = pair.x, pass.to.items[to] = pair.y;
    }
  }
}

// A binary search for each bin, up to and including `last_bin`.
__global__ void BinStartsKernel(const uint32_t* bins, uint32_t count, Index last_bin,
                                uint32_t* starts) {
  const Index bin = ThreadIndex();
  if (bin > last_bin) return;
  uint32_t low = 0, high = count;
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    bins[middle] < bin ? low = middle + 1 : high = middle;
  }
  starts[bin] = low;
}

}  // namespace
}  // namespace cuda

BinnedItems MakeBinnedItems(const Gpu& gpu, Index count) {
  const Index pitch = RoundUp(count, 64);
  uint32_t* const words = Temporary(gpu, DType::kUint32, 2 * pitch).as<uint32_t>();
  return {words, words + pitch};
}

SortedItems SortByBin(const Gpu& gpu, BinnedItems given, Index count, Index bin_count,
                      int sorted_bits) {
  using namespace cuda;
  // Every block reads the counts of all tiles, so there are only enough tiles to fill the GPU.
  const Index keys_per_tile = RoundUp(CeilDiv(count, 2 * InfoOf(gpu).multiprocessors), kChunk);
  const Blocks tiles = {CeilDiv(count, keys_per_tile), kThreads};
  const Temporary memory(gpu, DType::kUint32, tiles.count * kDigits + bin_count + 1);
  uint32_t *const counts = memory.as<uint32_t>(), *const starts = counts + tiles.count * kDigits;
  RadixSortPass pass = {given,      MakeBinnedItems(gpu, count), counts, count, keys_per_tile,
                        sorted_bits};
  for (; bin_count >> pass.shift > 0; pass.shift += kDigitBits) {
    Launch(gpu, RadixSortCountKernel, tiles, pass);
    Launch(gpu, RadixSortMoveKernel, tiles, pass);
    std::swap(pass.from, pass.to);
  }
  Launch(gpu, BinStartsKernel, {CeilDiv(bin_count + 1, kThreads), kThreads}, pass.from.bins, count,
         bin_count, starts);
  return {pass.from, starts};
}

}  // namespace tf_ops
