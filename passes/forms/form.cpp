#include "passes/forms/form.h"
#include "base/divisors.h"

#include <algorithm>

namespace npuc::forms {

const std::vector<Form> &all() {
  static const std::vector<Form> forms = {smallChannel(), splitK(), splitReduction(), winograd()};
  return forms;
}

int64_t largestDivisor(int64_t extent, int64_t most) {
  int64_t largest = 1;
  for (const int64_t divisor : divisorsOf(extent))
    if (divisor <= most)
      largest = divisor;
  return largest;
}

} // namespace npuc::forms
