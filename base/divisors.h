#pragma once

#include <cstdint>
#include <vector>

namespace npuc {

/// In ascending order; none unless the number is positive. Quick for any extent that a tensor can have.
std::vector<int64_t> divisorsOf(int64_t number);

} // namespace npuc
