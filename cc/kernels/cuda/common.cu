#include <cstring>

#include "cc/kernels/cuda/common.cuh"

namespace tf_ops {
namespace cuda {
namespace {

struct Parcel {
  static constexpr int kWords = 1000;
  uint32_t words[kWords];
};

__global__ void Deliver(const __grid_constant__ Parcel parcel, uint32_t* to, int count) {
  if (const int i = ThreadIndex(); i < count) to[i] = parcel.words[i];
}

struct Chip {
  int device = -1, shared_bytes, architecture;
};

// A launch needs these, so each thread asks the driver only when its device changes.
const Chip& CurrentChip() {
  thread_local Chip chip;
  int device;
  Check(cudaGetDevice(&device));
  if (device != chip.device) {
    int bytes;
    cudaFuncAttributes attributes;
    Check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    Check(cudaFuncGetAttributes(&attributes, Deliver));
    chip = {device, bytes, attributes.ptxVersion};
  }
  return chip;
}

}  // namespace

int SharedMemoryLimit() { return CurrentChip().shared_bytes; }

int Architecture() { return CurrentChip().architecture; }

const void* UploadBytes(const Gpu& gpu, const void* data, Index bytes) {
  const Temporary table(gpu, DType::kUint32, CeilDiv(bytes, 4));
  for (Index at = 0; at < bytes; at += sizeof(Parcel)) {
    Parcel parcel;
    const Index size = Least<Index>(sizeof(Parcel), bytes - at);
    std::memcpy(parcel.words, static_cast<const char*>(data) + at, size);
    const int words = CeilDiv(size, 4);
    Launch(gpu, Deliver, {CeilDiv(words, 32), 32}, parcel, table.as<uint32_t>() + at / 4, words);
  }
  return table.data;
}

}  // namespace cuda

void Zero(const Gpu& gpu, Array array) {
  cuda::Check(cudaMemsetAsync(array.data, 0, array.bytes(), cuda::StreamOf(gpu)));
}

}  // namespace tf_ops
