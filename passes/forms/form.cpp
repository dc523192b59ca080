#include "passes/forms/form.h"

#include <algorithm>

namespace npuc::forms {

const std::vector<Form> &all() {
  static const std::vector<Form> forms = {smallChannel(), splitK(), splitReduction(), winograd()};
  return forms;
}

int64_t largestDivisor(int64_t extent, int64_t most) {
  int64_t divisor = std::max<int64_t>(std::min(extent, most), 1);
  while (extent % divisor != 0)
    --divisor;
  return divisor;
}

} // namespace npuc::forms
