#include "base/limits.h"

#include "base/error.h"
#include "base/text.h"

#include <algorithm>

namespace npuc {
namespace {

constinit std::array<int64_t, kLimits.size()> current = [] {
  std::array<int64_t, kLimits.size()> defaults{};
  std::ranges::transform(kLimits, defaults.begin(), &LimitInfo::byDefault);
  return defaults;
}();

} // namespace

void setLimit(Limit limit, int64_t most) {
  current[static_cast<int>(limit)] = most;
}

int64_t limitOn(Limit limit) {
  return current[static_cast<int>(limit)];
}

void requireWithin(Limit limit, int64_t amount) {
  if (amount <= limitOn(limit))
    return;
  const LimitInfo &info = kLimits[static_cast<int>(limit)];
  const auto shown = [&](int64_t value) {
    return info.isInBytes() ? humanBytes(value) : std::to_string(value);
  };
  fail(ErrorCode::PastLimit, "the limit on {} is {}, and this needs at least {}; {} raises it", info.bounds,
       shown(limitOn(limit)), shown(amount), info.flag);
}

} // namespace npuc
