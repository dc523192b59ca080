#pragma once

#include <hwy/targets.h>

namespace npuc::test {

/// While it lives, the host seems to have only this one of `hwy::SupportedAndGeneratedTargets()`.
class OnlyTarget {
public:
  explicit OnlyTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  OnlyTarget(const OnlyTarget &) = delete;
  OnlyTarget &operator=(const OnlyTarget &) = delete;
  ~OnlyTarget() { hwy::SetSupportedTargetsForTest(0); }
};

} // namespace npuc::test
