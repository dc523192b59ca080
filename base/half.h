#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace npuc {

inline float halfToFloat(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t magnitude = (half & 0x7fffU) << 13;
  if ((half & 0x7c00U) == 0x7c00U)
    return std::bit_cast<float>(sign | 0x7f800000U | magnitude);
  // Scaling moves the exponent to its new bias and normalises subnormal values.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

/// Rounds to the nearest value, ties to even.
inline uint16_t floatToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  const float magnitude = std::fabs(value);
  if (std::isnan(value))
    return sign | 0x7e00U;
  if (magnitude >= 65520.0F)
    return sign | 0x7c00U;
  if (magnitude < 0x1p-14F)
    return sign | static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  const uint32_t rebiased = (bits & 0x7fffffffU) - (112U << 23);
  return sign | ((rebiased + 0xfffU + ((rebiased >> 13) & 1U)) >> 13);
}

inline float bfloatToFloat(uint16_t bfloat) {
  return std::bit_cast<float>(static_cast<uint32_t>(bfloat) << 16);
}

/// Rounds to the nearest value, ties to even.
inline uint16_t floatToBfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value))
    return (bits >> 16) | 0x40U;
  return (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
}

} // namespace npuc
