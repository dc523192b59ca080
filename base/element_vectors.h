#pragma once

#include "base/dtype.h"

#include <cstddef>
#include <cstdint>
#include <span>

namespace npuc {

// The work of `readElements` and `writeElements` on floats, with SIMD. Each takes whole vectors of the types
// that models have many of, and returns how many elements it has done.
int64_t readVectors(DType dtype, const std::byte *stored, float *values, int64_t size);
int64_t writeVectors(DType dtype, const float *values, std::byte *stored, int64_t size);

/// To the nearest integers, with ties to even.
void roundToIntegers(std::span<float> values);

} // namespace npuc
