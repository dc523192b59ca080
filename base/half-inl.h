// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_BASE_HALF_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_BASE_HALF_INL_H
#undef NPUC_BASE_HALF_INL_H
#else
#define NPUC_BASE_HALF_INL_H
#endif

#include "base/half.h"

#include <hwy/highway.h>

// Where the processor has no conversion, Highway's own neither rounds nor keeps infinities.
#undef NPUC_NATIVE_HALF
#define NPUC_NATIVE_HALF (HWY_TARGET <= HWY_AVX2 || HWY_TARGET == HWY_NEON)

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE void widenHalves(const uint16_t *halves, float *floats, int64_t size) {
  int64_t i = 0;
#if NPUC_NATIVE_HALF
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const auto step = static_cast<int64_t>(hn::MaxLanes(wide));
  HWY_UNROLL(16)
  for (; i < size - size % step; i += step) {
    const auto *source = reinterpret_cast<const hwy::float16_t *>(halves + i);
    hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, source)), wide, floats + i);
  }
#endif
  for (; i < size; ++i)
    floats[i] = halfToFloat(halves[i]);
}

HWY_INLINE void narrowToHalves(const float *floats, uint16_t *halves, int64_t size) {
  int64_t i = 0;
#if NPUC_NATIVE_HALF
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const auto step = static_cast<int64_t>(hn::MaxLanes(wide));
  for (; i < size - size % step; i += step) {
    auto *target = reinterpret_cast<hwy::float16_t *>(halves + i);
    hn::StoreU(hn::DemoteTo(narrow, hn::LoadU(wide, floats + i)), narrow, target);
  }
#endif
  for (; i < size; ++i)
    halves[i] = floatToHalf(floats[i]);
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
