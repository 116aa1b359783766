#include "cc/kernels/rank/networks.h"

#include <algorithm>

namespace tf_ops {

std::vector<Exchange> SelectionNetwork(int size, int rank) {
  std::vector<Exchange> all;
  ForEachMergeExchange(size, [&](int low, int high) { all.push_back({low, high}); });
  // From the end: only the exchanges that lead to the wanted place.
  std::vector<bool> matters(size);
  matters[rank] = true;
  std::vector<Exchange> kept;
  for (auto exchange = all.rbegin(); exchange != all.rend(); ++exchange) {
    if (!matters[exchange->low] && !matters[exchange->high]) continue;
    matters[exchange->low] = matters[exchange->high] = true;
    kept.push_back(*exchange);
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

}  // namespace tf_ops
