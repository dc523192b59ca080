// The lanes of one repeat: from their blocks to fp32, and through the range rules back.
// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_LANES_INL_H
#undef NPUC_SIMULATOR_LANES_INL_H
#else
#define NPUC_SIMULATOR_LANES_INL_H
#endif

#include "base/arithmetic.h"
#include "base/half-inl.h"
#include "simulator/values/repeat.h"

#include <bit>
#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

using isa::Field;
using isa::Opcode;
using sim::Execution;

constexpr int64_t kMostLanes = isa::kRepeatBytes / 2;
struct alignas(64) Floats : std::array<float, kMostLanes> {};

/// A block of fp16, or two of fp32.
constexpr hn::CappedTag<float, 16> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(decltype(kTag)()));

constexpr int64_t kHalvesPerBlock = kBlockBytes / 2;
constexpr int64_t kFloatsPerBlock = kBlockBytes / 4;

/// Whether the blocks fill whole vectors side by side.
HWY_INLINE bool isDense(const isa::Range::Level &floatBlocks) {
  return floatBlocks.stride == kBlockBytes && floatBlocks.count * kFloatsPerBlock % kStep == 0;
}

HWY_INLINE void widenBlocks(DType dtype, const std::byte *stored, const isa::Range::Level &blocks,
                            float *values) {
  const auto [blockCount, stride] = blocks;
  if (dtype == DType::F16) {
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kHalvesPerBlock)
      widenHalves(reinterpret_cast<const uint16_t *>(stored), values, kHalvesPerBlock);
  } else if (isDense(blocks)) {
    for (int64_t i = 0; i < blockCount * kFloatsPerBlock; i += kStep)
      hn::Store(hn::LoadU(kTag, reinterpret_cast<const float *>(stored) + i), kTag, values + i);
  } else {
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kFloatsPerBlock)
      std::memcpy(values, stored, kBlockBytes);
  }
}

HWY_INLINE void narrowBlocks(DType dtype, const float *values, const isa::Range::Level &blocks,
                             std::byte *stored) {
  const auto [blockCount, stride] = blocks;
  if (dtype == DType::F16) {
    HWY_UNROLL(8)
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kHalvesPerBlock)
      narrowToHalves(values, reinterpret_cast<uint16_t *>(stored), kHalvesPerBlock);
  } else if (isDense(blocks)) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < blockCount * kFloatsPerBlock; i += kStep)
      hn::StoreU(hn::Load(kTag, values + i), kTag, reinterpret_cast<float *>(stored) + i);
  } else {
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kFloatsPerBlock)
      std::memcpy(stored, values, kBlockBytes);
  }
}

/// The whole blocks that hold `lanes` side by side.
HWY_INLINE isa::Range::Level denseBlocks(DType dtype, int64_t lanes) {
  return {ceilDiv(lanes * byteSize(dtype), kBlockBytes), kBlockBytes};
}

/// One repeat of an operand, with what its shadows have kept.
HWY_INLINE void readLanes(const Execution &execution, int operand, int64_t repeat, Floats &values) {
  const DType dtype = execution.step.sourceDType();
  const std::byte *stored = repeatStart(execution, operand, repeat);
  const isa::Range::Level &blocks = execution.ranges[operand].inner;
  widenBlocks(dtype, stored, blocks, values.data());
  if (!execution.shadows[0] || dtype != DType::F16)
    return;
  for (int64_t block = 0; block < blocks.count; ++block)
    if (const std::byte *shadows = execution.shadowOf(operand, stored + block * blocks.stride);
        sim::keepsAny(shadows, kBlockBytes))
      sim::restoreKept(shadows, std::span(&values[block * kHalvesPerBlock], kHalvesPerBlock));
}

/// The bits of magnitudes order as the magnitudes do, with NaN last. Each lane has its own.
struct Extremes {
  using Tag = hn::RebindToUnsigned<decltype(kTag)>;

  HWY_INLINE bool areZero() const { return hn::AllTrue(Tag(), hn::Eq(largest, hn::Zero(Tag()))); }
  HWY_INLINE bool areBelow(float bound) const {
    return hn::AllTrue(Tag(), hn::Lt(largest, hn::Set(Tag(), std::bit_cast<uint32_t>(bound))));
  }
  /// But for zeros.
  HWY_INLINE bool areAbove(float bound) const {
    return hn::AllFalse(Tag(), hn::Lt(leastLessOne, hn::Set(Tag(), std::bit_cast<uint32_t>(bound))));
  }

  hn::Vec<Tag> largest;
  hn::Vec<Tag> leastLessOne;
};

HWY_INLINE Extremes extremesOf(int64_t lanes, const Floats &values) {
  const Extremes::Tag bitsTag;
  auto largest = hn::Zero(bitsTag);
  auto least = hn::Set(bitsTag, UINT32_MAX);
  HWY_UNROLL(8)
  for (int64_t i = 0; i < lanes; i += kStep) {
    auto bits = hn::BitCast(bitsTag, hn::Abs(hn::Load(kTag, &values[i])));
    if (i + kStep > lanes)
      bits = hn::IfThenElseZero(hn::FirstN(bitsTag, lanes - i), bits);
    largest = hn::Max(largest, bits);
    least = hn::Min(least, hn::Sub(bits, hn::Set(bitsTag, 1)));
  }
  return {largest, least};
}

using Shadows = std::array<uint16_t, kMostLanes>;

HWY_INLINE const std::byte *bytesOf(const Shadows &shadows) {
  return reinterpret_cast<const std::byte *>(shadows.data());
}

/// Most results are numbers that none of the range rules touches.
HWY_INLINE bool isOrdinary(DType dtype, const sim::RangeRules &rules, const Extremes &extremes) {
  constexpr float withinBfloat = 0x1p127F;
  if (dtype != DType::F16)
    return !rules.saturates || extremes.areBelow(withinBfloat);
  return !rules.roundsFar && extremes.areBelow(sim::kHalfOverflow) &&
         extremes.areAbove(rules.keepsSmall ? sim::kShadowedBelow : sim::kTiny);
}

/// Applies the range rules.
HWY_INLINE void limit(const Execution &execution, int64_t lanes, Floats &values, Shadows &shadows) {
  const DType dtype = execution.step.dtype();
  if (dtype != DType::F16 && !execution.rules.saturates)
    return;
  const Extremes extremes = extremesOf(lanes, values);
  if (dtype == DType::F16) {
    execution.status.results += extremes.areZero() ? 0 : lanes;
    if (execution.shadows[0])
      shadows.fill(0);
  }
  if (!isOrdinary(dtype, execution.rules, extremes))
    sim::limitResults(dtype, execution.rules, std::span(values.data(), lanes), shadows.data(),
                      execution.status);
}

HWY_INLINE bool writesShadows(const Execution &execution) {
  return execution.shadows[0] && execution.step.dtype() == DType::F16;
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
