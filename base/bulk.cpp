#include "base/bulk.h"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/bulk.cpp"
#include <hwy/foreach_target.h>

#include "base/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

template <typename Word>
HWY_INLINE void transposeStrip(const Word *source, int64_t sourceStride, Word *target, int64_t targetStride,
                               int64_t squares) {
  for (int64_t first = 0; first < squares * kSquareSide; first += kSquareSide)
    transposeSixteen<kSquareSide>(source + first, sourceStride, target + first * targetStride, targetStride);
}

/// The bits of magnitudes order as the magnitudes do. Goes on from `next` in whole vectors.
template <typename Tag>
HWY_INLINE void widenRange(Tag tag, std::span<const float> values, size_t &next, uint32_t &leastLessOne,
                           uint32_t &most) {
  constexpr uint32_t infinity = 0x7f800000;
  const hn::RebindToUnsigned<Tag> bitsTag;
  auto least = hn::Set(bitsTag, leastLessOne);
  auto largest = hn::Set(bitsTag, most);
  for (; next + hn::Lanes(tag) <= values.size(); next += hn::Lanes(tag)) {
    const auto bits = hn::BitCast(bitsTag, hn::Abs(hn::LoadU(tag, &values[next])));
    const auto finite = hn::IfThenElseZero(hn::Lt(bits, hn::Set(bitsTag, infinity)), bits);
    least = hn::Min(least, hn::Sub(finite, hn::Set(bitsTag, 1)));
    largest = hn::Max(largest, finite);
  }
  leastLessOne = hn::GetLane(hn::MinOfLanes(bitsTag, least));
  most = hn::GetLane(hn::MaxOfLanes(bitsTag, largest));
}

template <typename Tag>
HWY_INLINE float raiseFrom(Tag tag, std::span<const float> values, size_t &next, float *largest) {
  auto all = hn::Zero(tag);
  for (; next + hn::Lanes(tag) <= values.size(); next += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, &values[next]);
    const auto magnitude = hn::IfThenZeroElse(hn::IsNaN(value), hn::Abs(value));
    hn::StoreU(hn::Max(hn::LoadU(tag, largest + next), magnitude), tag, largest + next);
    all = hn::Max(all, magnitude);
  }
  return hn::GetLane(hn::MaxOfLanes(tag, all));
}

} // namespace

void transposeHalves(const uint16_t *source, int64_t sourceStride, uint16_t *target, int64_t targetStride,
                     int64_t squares) {
  transposeStrip(source, sourceStride, target, targetStride, squares);
}

void transposeWords(const uint32_t *source, int64_t sourceStride, uint32_t *target, int64_t targetStride,
                    int64_t squares) {
  transposeStrip(source, sourceStride, target, targetStride, squares);
}

MagnitudeRange findRange(std::span<const float> values) {
  size_t next = 0;
  uint32_t leastLessOne = UINT32_MAX;
  uint32_t most = 0;
  widenRange(hn::ScalableTag<float>(), values, next, leastLessOne, most);
  widenRange(hn::CappedTag<float, 1>(), values, next, leastLessOne, most);
  return {std::bit_cast<float>(leastLessOne + 1), std::bit_cast<float>(most)};
}

float raiseAll(std::span<const float> values, float *largest) {
  size_t next = 0;
  const float ofVectors = raiseFrom(hn::ScalableTag<float>(), values, next, largest);
  return std::max(ofVectors, raiseFrom(hn::CappedTag<float, 1>(), values, next, largest));
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(transposeHalves);
HWY_EXPORT(transposeWords);
HWY_EXPORT(findRange);
HWY_EXPORT(raiseAll);

void transposeSquares(const uint16_t *source, int64_t sourceStride, uint16_t *target, int64_t targetStride,
                      int64_t squares) {
  HWY_DYNAMIC_DISPATCH(transposeHalves)(source, sourceStride, target, targetStride, squares);
}

void transposeSquares(const uint32_t *source, int64_t sourceStride, uint32_t *target, int64_t targetStride,
                      int64_t squares) {
  HWY_DYNAMIC_DISPATCH(transposeWords)(source, sourceStride, target, targetStride, squares);
}

MagnitudeRange magnitudesOf(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(findRange)(values);
}

float raiseToMagnitudes(std::span<const float> values, float *largest) {
  return HWY_DYNAMIC_DISPATCH(raiseAll)(values, largest);
}

} // namespace npuc
#endif
