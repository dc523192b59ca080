#pragma once

// Results beyond the range of their type, and the shadow that can keep them.
//
// A shadow has 16 bits for each fp16 element of a memory. They are zero unless the element overflowed
// or underflowed, and then they are the leading bits of its true magnitude in fp32.

#include "base/dtype.h"
#include "simulator/number_range.h"

#include <span>

namespace npuc::sim {

/// From here on, a number rounds to infinity in fp16.
constexpr float kHalfOverflow = 65520;
/// From here down, a shadow has more bits than fp16 does.
constexpr float kShadowedBelow = 0x1p-16F;

/// Applies the rules to results that are about to be rounded to `dtype`, and counts their losses.
/// `shadows` starts as zeros, and may be null if the rules keep nothing.
void limitResults(DType dtype, const RangeRules &rules, std::span<float> values, uint16_t *shadows,
                  RangeStatus &status);

/// Of whole blocks of shadows.
inline bool keepsAny(const std::byte *shadows, int64_t bytes) {
  uint64_t any = 0;
  for (int64_t i = 0; i < bytes / 8; ++i)
    any |= reinterpret_cast<const uint64_t *>(shadows)[i];
  return any != 0;
}

/// Gives fp16 elements, just widened, the magnitudes that their shadows have kept.
void restoreKept(const std::byte *shadows, std::span<float> values);

} // namespace npuc::sim
