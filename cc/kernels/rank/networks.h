// Sorting networks: fixed lists of exchanges, which need no branch.
#pragma once

#include <initializer_list>
#include <vector>

namespace tf_ops {

// Leaves the lesser of two elements in place `low`, and the greater in place `high`.
struct Exchange {
  int low, high;
};

// Calls f(low, high) for each exchange of Batcher's odd-even merge sort, which merges sorted runs
// of `run` places.
template <class F>
constexpr void ForEachMergeExchange(int size, const F& f) {
  for (int run = 1; run < size; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int low = gap % run; low + gap < size; ++low) {
        const bool is_paired = (low - gap % run) / gap % 2 == 0;
        if (is_paired && low / (2 * run) == (low + gap) / (2 * run)) f(low, low + gap);
      }
    }
  }
}

// Leaves the element that has `rank` in that place.
std::vector<Exchange> SelectionNetwork(int size, int rank);

// The rest makes networks when compiling. For the median of a square, each row of a window is
// sorted first, and that work serves every window that has the row. Sorting the columns next leaves
// the median on one of three diagonals (Kolte, Smith and Su, 1999). The compiler drops the results
// that go unused.
struct Network {
  int count = 0;
  Exchange exchanges[191] = {};

  constexpr void Add(int low, int high) { exchanges[count++] = {low, high}; }

  // Sorts the `size` places that start at `first`, `step` apart.
  constexpr void Sort(int size, int first, int step) {
    constexpr Exchange kOfThree[] = {{0, 1}, {1, 2}, {0, 1}};
    constexpr Exchange kOfFive[] = {{0, 1}, {3, 4}, {2, 4}, {2, 3}, {0, 3},
                                    {0, 2}, {1, 4}, {1, 3}, {1, 2}};
    for (int i = 0; i < (size == 3 ? 3 : 9); ++i) {
      const Exchange own = size == 3 ? kOfThree[i] : kOfFive[i];
      Add(first + own.low * step, first + own.high * step);
    }
  }
};

// For up to 32 places.
constexpr Network MergeSort(int size) {
  Network network;
  ForEachMergeExchange(size, [&](int low, int high) { network.Add(low, high); });
  return network;
}

// `side` is 3 or 5.
constexpr Network RowSort(int side) {
  Network network;
  network.Sort(side, 0, 1);
  return network;
}

// For a square whose rows are sorted. The median ends up in the middle.
constexpr Network MedianOfSortedRows(int side) {
  Network network;
  for (int column = 0; column < side; ++column) network.Sort(side, column, side);
  network.Sort(side, side - 1, side - 1);
  if (side == 5) {
    // The greatest of the diagonal before that one, and the least of the diagonal after it.
    for (int place : {3, 7, 15}) network.Add(place, 11);
    for (int place : {9, 17, 21}) network.Add(13, place);
    network.Sort(3, 11, 1);
  }
  return network;
}

}  // namespace tf_ops
