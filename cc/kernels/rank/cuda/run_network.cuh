// Runs a sorting network on a thread's registers.
#pragma once

#include <utility>

#include "cc/kernels/core/cuda/numbers.cuh"
#include "cc/kernels/rank/networks.h"

namespace tf_ops::cuda {

// A NaN goes to both places.
TF_OPS_DEVICE void PutInOrder(float& low, float& high) {
  const float least = MinOrNan(low, high);
  high = MaxOrNan(low, high), low = least;
}

TF_OPS_DEVICE void PutInOrder(int& low, int& high) {
  const int least = min(low, high);
  high = max(low, high), low = least;
}

template <int kSize, Network (*kMake)(int), class T, int... kSteps>
TF_OPS_DEVICE void RunNetwork(T* places, std::integer_sequence<int, kSteps...>) {
  constexpr Network kNetwork = kMake(kSize);
  (PutInOrder(places[kNetwork.exchanges[kSteps].low], places[kNetwork.exchanges[kSteps].high]),
   ...);
}

template <int kSize, Network (*kMake)(int), class T>
TF_OPS_DEVICE void RunNetwork(T* places) {
  RunNetwork<kSize, kMake>(places, std::make_integer_sequence<int, kMake(kSize).count>());
}

}  // namespace tf_ops::cuda
