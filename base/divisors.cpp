#include "base/divisors.h"

#include <algorithm>

namespace npuc {

std::vector<int64_t> divisorsOf(int64_t number) {
  std::vector<int64_t> divisors;
  for (int64_t small = 1; small <= number / small; ++small) {
    if (number % small != 0)
      continue;
    divisors.push_back(small);
    if (small != number / small)
      divisors.push_back(number / small);
  }
  std::ranges::sort(divisors);
  return divisors;
}

} // namespace npuc
