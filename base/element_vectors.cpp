#include "base/element_vectors.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/element_vectors.cpp"
#include <hwy/foreach_target.h>

#include "base/half-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kIntegers;
constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(kFloats));

using FloatVector = hn::Vec<hn::ScalableTag<float>>;
using IntegerVector = hn::Vec<hn::ScalableTag<int32_t>>;

/// As `Stored`, uint16_t stands for bf16.
template <typename Stored>
int64_t readAll(const std::byte *stored, float *values, int64_t size) {
  const hn::Rebind<Stored, hn::ScalableTag<float>> narrow;
  int64_t i = 0;
  for (; i + kStep <= size; i += kStep) {
    const auto elements = hn::LoadU(narrow, reinterpret_cast<const Stored *>(stored) + i);
    if constexpr (std::is_same_v<Stored, int32_t>)
      hn::StoreU(hn::ConvertTo(kFloats, elements), kFloats, values + i);
    else if constexpr (std::is_same_v<Stored, uint16_t>)
      hn::StoreU(hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kIntegers, elements))), kFloats,
                 values + i);
    else
      hn::StoreU(hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, elements)), kFloats, values + i);
  }
  return i;
}

/// As `floatToBfloat`.
HWY_INLINE IntegerVector bfloatBitsOf(FloatVector values) {
  const hn::ScalableTag<uint32_t> tag;
  const auto bits = hn::BitCast(tag, values);
  const auto upper = hn::ShiftRight<16>(bits);
  const auto rounded =
      hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(tag, 0x7fff)), hn::And(upper, hn::Set(tag, 1))));
  const auto isNaN = hn::RebindMask(tag, hn::IsNaN(values));
  return hn::BitCast(kIntegers, hn::IfThenElse(isNaN, hn::Or(upper, hn::Set(tag, 0x40)), rounded));
}

template <typename Stored>
HWY_INLINE IntegerVector integersOf(FloatVector values) {
  if constexpr (std::is_same_v<Stored, uint16_t>)
    return bfloatBitsOf(values);
  else
    return hn::ConvertTo(kIntegers, hn::IfThenZeroElse(hn::IsNaN(values), values));
}

template <typename Stored>
int64_t writeAll(const float *values, std::byte *stored, int64_t size) {
  const hn::Rebind<Stored, hn::ScalableTag<float>> narrow;
  int64_t i = 0;
  for (; i + kStep <= size; i += kStep) {
    const IntegerVector integers = integersOf<Stored>(hn::LoadU(kFloats, values + i));
    if constexpr (std::is_same_v<Stored, int32_t>)
      hn::StoreU(integers, narrow, reinterpret_cast<Stored *>(stored) + i);
    else
      hn::StoreU(hn::DemoteTo(narrow, integers), narrow, reinterpret_cast<Stored *>(stored) + i);
  }
  return i;
}

} // namespace

int64_t readInVectors(DType dtype, const std::byte *stored, float *values, int64_t size) {
  switch (dtype) {
  case DType::F16:
    widenHalves(reinterpret_cast<const uint16_t *>(stored), values, size);
    return size;
  case DType::BF16:
    return readAll<uint16_t>(stored, values, size);
  case DType::I8:
    return readAll<int8_t>(stored, values, size);
  case DType::U8:
    return readAll<uint8_t>(stored, values, size);
  case DType::I32:
    return readAll<int32_t>(stored, values, size);
  default:
    return 0;
  }
}

int64_t writeInVectors(DType dtype, const float *values, std::byte *stored, int64_t size) {
  switch (dtype) {
  case DType::F16:
    narrowToHalves(values, reinterpret_cast<uint16_t *>(stored), size);
    return size;
  case DType::BF16:
    return writeAll<uint16_t>(values, stored, size);
  case DType::I8:
    return writeAll<int8_t>(values, stored, size);
  case DType::U8:
    return writeAll<uint8_t>(values, stored, size);
  case DType::I32:
    return writeAll<int32_t>(values, stored, size);
  default:
    return 0;
  }
}

void roundInVectors(std::span<float> values) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  for (; i + kStep <= values.size(); i += kStep)
    hn::StoreU(hn::Round(hn::LoadU(kFloats, &values[i])), kFloats, &values[i]);
#endif
  for (; i < values.size(); ++i)
    values[i] = std::nearbyint(values[i]);
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(readInVectors);
HWY_EXPORT(writeInVectors);
HWY_EXPORT(roundInVectors);

int64_t readVectors(DType dtype, const std::byte *stored, float *values, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(readInVectors)(dtype, stored, values, size);
}

int64_t writeVectors(DType dtype, const float *values, std::byte *stored, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(writeInVectors)(dtype, values, stored, size);
}

void roundToIntegers(std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(roundInVectors)(values);
}

} // namespace npuc
#endif
