#include "simulator/values/overflow.h"

#include "base/half.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace npuc::sim {
namespace {

/// With the sign left to the element itself, 16 bits hold the exponent and eight of the mantissa.
constexpr int kDroppedBits = 15;

uint16_t shadowOf(float magnitude) {
  constexpr uint32_t largest = std::bit_cast<uint32_t>(std::numeric_limits<float>::max());
  return std::min(std::bit_cast<uint32_t>(magnitude) + (1U << (kDroppedBits - 1)), largest) >> kDroppedBits;
}

float fartherHalf(float value) {
  const uint16_t nearest = floatToHalf(value);
  const float rounded = halfToFloat(nearest);
  if (rounded == value)
    return value;
  const float farther = halfToFloat(std::fabs(rounded) > std::fabs(value) ? nearest - 1 : nearest + 1);
  return std::isfinite(farther) ? farther : value;
}

/// By the value alone, so that neither the order of the work nor the host's threads matter.
bool isChosen(float value, uint32_t seed) {
  constexpr uint64_t mixer = 0x9e3779b97f4a7c15;
  const uint64_t mixed = (uint64_t{seed} << 32 | std::bit_cast<uint32_t>(value)) * mixer;
  return seed == 0 || ((mixed ^ mixed >> 32) * mixer) >> 63 != 0;
}

float saturated(DType dtype, float value) {
  return std::isnan(value) ? 0 : std::copysign(static_cast<float>(largestFinite(dtype)), value);
}

void countUnderflow(float magnitude, RangeStatus &status) {
  const float rounded = halfToFloat(floatToHalf(magnitude));
  if (rounded == magnitude)
    return;
  ++status.underflows;
  status.flushes += rounded == 0 ? 1 : 0;
  status.largestUnderflow = std::max(status.largestUnderflow, magnitude);
}

/// Of a finite value. Returns its shadow.
uint16_t limitHalf(const RangeRules &rules, float &value, RangeStatus &status) {
  const float magnitude = std::fabs(value);
  if (magnitude >= kHalfOverflow) {
    ++status.overflows;
    status.largestOverflow = std::max(status.largestOverflow, magnitude);
    if (rules.saturates && !rules.keepsLarge)
      value = saturated(DType::F16, value);
    return rules.keepsLarge ? shadowOf(magnitude) : 0;
  }
  if (magnitude < kTiny && magnitude != 0)
    countUnderflow(magnitude, status);
  if (rules.keepsSmall && magnitude < kShadowedBelow)
    return shadowOf(magnitude);
  if (rules.roundsFar && isChosen(value, rules.roundingSeed))
    value = fartherHalf(value);
  return 0;
}

} // namespace

void limitResults(DType dtype, const RangeRules &rules, std::span<float> values, uint16_t *shadows,
                  RangeStatus &status) {
  const auto largest = static_cast<float>(largestFinite(dtype));
  for (size_t index = 0; index < values.size(); ++index) {
    float &value = values[index];
    if (dtype == DType::F16 && std::isfinite(value)) {
      if (const uint16_t shadow = limitHalf(rules, value, status))
        shadows[index] = shadow;
    } else if (rules.saturates && !(std::fabs(value) <= largest)) {
      ++status.saturations;
      value = saturated(dtype, value);
    }
  }
}

void restoreKept(const std::byte *shadows, std::span<float> values) {
  for (float &value : values) {
    uint16_t shadow = 0;
    std::memcpy(&shadow, shadows, sizeof shadow);
    shadows += sizeof shadow;
    if (shadow != 0)
      value = std::copysign(std::bit_cast<float>(uint32_t{shadow} << kDroppedBits), value);
  }
}

} // namespace npuc::sim
