#pragma once

#include <cstdint>

namespace npuc::sim {

/// Below this, fp16 keeps fewer than six bits of a number.
constexpr float kTiny = 0x1p-19F;
/// Ordinary values are tiny by chance too, but far less often than once in this many.
constexpr int64_t kChanceOfUnderflow = 4096;

/// What becomes of a result that its type cannot hold. A chip keeps none of them. A device with a
/// shadow can, which shows what the outputs would have been without those losses.
struct RangeRules {
  /// What is infinite, or too large and not kept, clamps to the largest finite value. NaN becomes zero.
  bool saturates = false;
  bool keepsLarge = false;
  bool keepsSmall = false;
  /// An inexact fp16 result takes its farther neighbour, which shows how much is mere rounding.
  bool roundsFar = false;
  /// Unless it is 0, only half of them do, which it chooses.
  uint32_t roundingSeed = 0;
};

/// A task's overflow status: what its results lost, or would have lost, to the range of their types.
struct RangeStatus {
  /// Finite, and too large for fp16.
  int64_t overflows = 0;
  /// Infinite or NaN, on a chip that saturates.
  int64_t saturations = 0;
  /// Tiny and inexact in fp16; and those of them that became zero.
  int64_t underflows = 0;
  int64_t flushes = 0;
  /// All fp16 results, but for runs of zeros.
  int64_t results = 0;
  /// Whether a logarithm, a root or a division met a tiny operand, whose error it magnifies.
  bool magnifiesTiny = false;
  /// The magnitudes of the largest overflow and the largest underflow.
  float largestOverflow = 0;
  float largestUnderflow = 0;

  void add(const RangeStatus &other);
};

} // namespace npuc::sim
