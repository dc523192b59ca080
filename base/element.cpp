#include "base/element.h"

#include "base/element_vectors.h"
#include "base/half.h"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace npuc {
namespace {

struct Half {
  uint16_t bits;
};
struct Bfloat {
  uint16_t bits;
};
/// Any byte other than zero is true.
struct Boolean {
  uint8_t byte;
};

template <typename To, typename From>
To saturated(From value) {
  if (std::isnan(value))
    return 0;
  if (value <= static_cast<From>(std::numeric_limits<To>::min()))
    return std::numeric_limits<To>::min();
  if (value >= static_cast<From>(std::numeric_limits<To>::max()))
    return std::numeric_limits<To>::max();
  return static_cast<To>(value);
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>)
    return convert<To>(halfToFloat(value.bits));
  else if constexpr (std::is_same_v<From, Bfloat>)
    return convert<To>(bfloatToFloat(value.bits));
  else if constexpr (std::is_same_v<From, Boolean>)
    return value.byte != 0 ? 1 : 0;
  else if constexpr (std::is_same_v<To, Half>)
    return {floatToHalf(static_cast<float>(value))};
  else if constexpr (std::is_same_v<To, Bfloat>)
    return {floatToBfloat(static_cast<float>(value))};
  else if constexpr (std::is_same_v<To, Boolean>)
    return {static_cast<uint8_t>(value != 0)};
  else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>)
    return saturated<To>(value);
  else
    return static_cast<To>(value);
}

template <typename To, typename From>
void convertAll(const From *source, To *target, int64_t size) {
  if constexpr (std::is_same_v<From, To>) {
    std::copy_n(source, size, target);
  } else {
    for (int64_t i = 0; i < size; ++i)
      target[i] = convert<To>(source[i]);
  }
}

/// Calls `visit` with a value of the C++ type that stores `dtype`.
template <typename Visit>
void withStorageType(DType dtype, Visit visit) {
  switch (dtype) {
  case DType::F16:
    return visit(Half{});
  case DType::F32:
    return visit(float{});
  case DType::BF16:
    return visit(Bfloat{});
  case DType::F64:
    return visit(double{});
  case DType::I8:
    return visit(int8_t{});
  case DType::I16:
    return visit(int16_t{});
  case DType::I32:
    return visit(int32_t{});
  case DType::I64:
    return visit(int64_t{});
  case DType::U8:
    return visit(uint8_t{});
  case DType::U16:
    return visit(uint16_t{});
  case DType::U32:
    return visit(uint32_t{});
  case DType::U64:
    return visit(uint64_t{});
  case DType::Bool:
    return visit(Boolean{});
  }
}

} // namespace

template <typename T>
void readElements(DType dtype, const std::byte *stored, T *values, int64_t size) {
  int64_t done = 0;
  if constexpr (std::is_same_v<T, float>)
    done = readVectors(dtype, stored, values, size);
  withStorageType(dtype, [&]<typename Stored>(Stored) {
    convertAll(reinterpret_cast<const Stored *>(stored) + done, values + done, size - done);
  });
}

template <typename T>
void writeElements(DType dtype, const T *values, std::byte *stored, int64_t size) {
  int64_t done = 0;
  if constexpr (std::is_same_v<T, float>)
    done = writeVectors(dtype, values, stored, size);
  withStorageType(dtype, [&]<typename Stored>(Stored) {
    convertAll(values + done, reinterpret_cast<Stored *>(stored) + done, size - done);
  });
}

template void readElements(DType, const std::byte *, float *, int64_t);
template void readElements(DType, const std::byte *, double *, int64_t);
template void readElements(DType, const std::byte *, int64_t *, int64_t);
template void writeElements(DType, const float *, std::byte *, int64_t);
template void writeElements(DType, const double *, std::byte *, int64_t);
template void writeElements(DType, const int64_t *, std::byte *, int64_t);

} // namespace npuc
