// Element types, wide loads, division by a constant, and launching.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <climits>
#include <limits>

#include "cc/kernels/device.h"

#define TF_OPS_DEVICE __device__ __forceinline__
#define TF_OPS_UNROLL _Pragma("unroll")

namespace tf_ops::cuda {

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

// The type that elements are summed and compared in.
template <class T>
using Wide = std::conditional_t<kIsHalf<T>, float, T>;

// The lowest finite value.
template <class T>
TF_OPS_DEVICE Wide<T> Lowest() {
  if constexpr (kIsHalf<T>) {
    return std::is_same_v<T, __half> ? -65504.0f : -0x1.fep127f;
  } else {
    return std::numeric_limits<T>::lowest();
  }
}

// The first NaN beats everything.
template <class W>
TF_OPS_DEVICE bool Beats(W value, W best) {
  return !(value <= best) && best == best;
}

template <class W>
TF_OPS_DEVICE W MaxOrNan(W a, W b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<W, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return Beats(b, a) ? b : a;
}

// 0 <= i < size.
TF_OPS_DEVICE bool Within(int i, int size) {
  return static_cast<unsigned>(i) < static_cast<unsigned>(size);
}

template <class F>
void DispatchFloats(DType type, F&& f) {
  DispatchFloat<__half, __nv_bfloat16>(type, f);
}

// The floats that are summed and compared in float32.
inline bool IsNarrowFloat(DType type) { return IsFloat(type) && type != DType::kFloat64; }

template <class F>
void DispatchNarrowFloats(DType type, F&& f) {
  type == DType::kFloat32 ? f(float{}) : type == DType::kFloat16 ? f(__half{}) : f(__nv_bfloat16{});
}

template <class F>
void DispatchReals(DType type, F&& f) {
  IsFloat(type) ? DispatchFloats(type, f) : DispatchInteger(type, f);
}

// Integer sums wrap, so they need not know the sign.
template <class F>
void DispatchSums(DType type, F&& f) {
  IsFloat(type) ? DispatchFloats(type, f) : DispatchSize(SizeOf(type), f);
}

// N elements that move in one access.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  using Element = T;
  T v[N];

  TF_OPS_DEVICE T& operator[](int i) { return v[i]; }
  TF_OPS_DEVICE const T& operator[](int i) const { return v[i]; }
};

template <class To, class From, int N>
TF_OPS_DEVICE Pack<To, N> Cast(const Pack<From, N>& from) {
  Pack<To, N> to;
  TF_OPS_UNROLL for (int i = 0; i < N; ++i) to[i] = static_cast<To>(from[i]);
  return to;
}

// Reads one access's worth of a tensor that the kernel does not write.
template <class P>
TF_OPS_DEVICE P Read(const P* from) {
  using Word = std::conditional_t<
      alignof(P) == 16, uint4,
      std::conditional_t<
          alignof(P) == 8, uint2,
          std::conditional_t<alignof(P) == 4, uint32_t,
                             std::conditional_t<alignof(P) == 2, uint16_t, uint8_t>>>>;
  Word words[sizeof(P) / sizeof(Word)];
  TF_OPS_UNROLL for (int i = 0; i < sizeof(P) / sizeof(Word); ++i) {
    words[i] = __ldg(reinterpret_cast<const Word*>(from) + i);
  }
  P value;
  memcpy(&value, words, sizeof(P));
  return value;
}

// `base` moved by `count` steps of `bytes`, which may be negative if `kSigned`. This form assembles
// to one instruction; plain sums, and mad.wide too, are regrouped into three to five.
template <bool kSigned = false, class T>
TF_OPS_DEVICE T* Advance(T* base, uint32_t count, uint32_t bytes = sizeof(T)) {
  T* sum;
#define TF_OPS_ADVANCE(type)                                                                \
  asm("{.reg .b32 l, h; mov.b64 {l, h}, %3; mad.lo.cc." type " l, %1, %2, l; madc.hi." type \
      " h, %1, %2, h; mov.b64 %0, {l, h};}"                                                 \
      : "=l"(sum)                                                                           \
      : "r"(count), "r"(bytes), "l"(base))
  if constexpr (kSigned) {
    TF_OPS_ADVANCE("s32");
  } else {
    TF_OPS_ADVANCE("u32");
  }
#undef TF_OPS_ADVANCE
  __builtin_assume(__isGlobal(sum));
  return sum;
}

// The nearest of 0 to `last`.
TF_OPS_DEVICE int Clamp(int i, int last) { return __vimin_s32_relu(i, last); }

inline bool Aligned(Array array, int elements) {
  return reinterpret_cast<uintptr_t>(array.data) % Least(elements * SizeOf(array.type), 16) == 0;
}

// Division by a multiplication, for numerators below 2^31.
struct Divider {
  Index divisor = 1;
  uint32_t magic = 1, shift = 0;

  Divider() = default;
  explicit Divider(Index d) : divisor(Most<Index>(d, 1)) {
    const uint64_t narrow = Least<Index>(divisor, Index{1} << 31);
    while ((uint64_t{1} << shift) < narrow) ++shift;
    magic = (((uint64_t{1} << shift) - narrow) << 32) / narrow + 1;
  }

  TF_OPS_DEVICE uint32_t Divide(uint32_t n) const { return (__umulhi(n, magic) + n) >> shift; }

  // Returns the remainder and leaves the quotient in `n`, which may have any size.
  TF_OPS_DEVICE Index Peel(Index& n) const {
    const Index q = n <= INT_MAX ? Divide(n) : DivideWide(n, divisor);
    const Index rest = n - q * divisor;
    n = q;
    return rest;
  }

 private:
  static __device__ __noinline__ Index DivideWide(Index n, Index d) { return n / d; }
};

inline void Check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

inline cudaStream_t StreamOf(const Gpu& gpu) { return static_cast<cudaStream_t>(gpu.Stream()); }

// The most dynamic shared memory that a block can have on the current device.
int SharedMemoryLimit();
// What the current device's kernels were compiled for, which may be older than the device.
int Architecture();

struct Blocks {
  Index count;
  int threads;
  int shared_bytes = 0;
  bool early = false;
};

// Early blocks may start while the kernel before them ends, which saves a few microseconds. Every
// thread must call AwaitInputs before it reads or writes global memory; a prefetch need not wait.
constexpr bool kEarly = true;

TF_OPS_DEVICE void AwaitInputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class... Parameters, class... Arguments>
void Launch(const Gpu& gpu, void (*kernel)(Parameters...), Blocks blocks,
            const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4096, "Older drivers take no more.");
  Require(blocks.count <= INT_MAX, "the input is too large for the GPU: it needs ", blocks.count,
          " thread blocks");
  if (blocks.shared_bytes > 48 * 1024) {
    // Always the limit, so that concurrent launches of one kernel cannot undercut each other.
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               SharedMemoryLimit()));
  }
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {dim3(blocks.count), dim3(blocks.threads),
                               static_cast<size_t>(blocks.shared_bytes), StreamOf(gpu), &early};
  config.numAttrs = blocks.early && Architecture() >= 90;
  Check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

TF_OPS_DEVICE Index ThreadIndex() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

// Copies a small table to scratch memory inside kernel arguments, which never synchronises.
const void* UploadBytes(const Gpu& gpu, const void* data, Index bytes);

template <class T>
const T* Upload(const Gpu& gpu, const std::vector<T>& table) {
  return static_cast<const T*>(UploadBytes(gpu, table.data(), table.size() * sizeof(T)));
}

// A table among a kernel's __grid_constant__ arguments, or in scratch memory if it is longer.
template <class T, int kRoom>
class Table {
 public:
  Table(const Gpu& gpu, const std::vector<T>& entries) {
    if (entries.size() > kRoom) {
      far_ = Upload(gpu, entries);
    } else {
      std::copy(entries.begin(), entries.end(), near_);
    }
  }

  TF_OPS_DEVICE const T& operator[](int i) const { return (far_ ? far_ : near_)[i]; }

 private:
  const T* far_ = nullptr;
  T near_[kRoom];
};

}  // namespace tf_ops::cuda
