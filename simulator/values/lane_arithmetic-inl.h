// What each instruction of the vector unit makes of its lanes, in fp32.
// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_LANE_ARITHMETIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_LANE_ARITHMETIC_INL_H
#undef NPUC_SIMULATOR_LANE_ARITHMETIC_INL_H
#else
#define NPUC_SIMULATOR_LANE_ARITHMETIC_INL_H
#endif

#include "simulator/values/lanes-inl.h"

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

/// Unlike the processor's own maximum and minimum, the device's return NaN from either side.
HWY_INLINE Vector keepNaN(Vector a, Vector b, Vector otherwise) {
  return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), otherwise);
}

HWY_INLINE Vector rectified(Vector a) {
  return hn::IfThenZeroElse(hn::Lt(a, hn::Zero(kTag)), a);
}

HWY_INLINE Vector compute(Opcode opcode, Vector a, Vector b) {
  switch (opcode) {
  case Opcode::VAdd:
  case Opcode::VAddScalar:
  case Opcode::VReduceSum:
    return hn::Add(a, b);
  case Opcode::VSub:
    return hn::Sub(a, b);
  case Opcode::VMul:
  case Opcode::VMulScalar:
    return hn::Mul(a, b);
  case Opcode::VDiv:
    return hn::Div(a, b);
  case Opcode::VMax:
  case Opcode::VMaxScalar:
  case Opcode::VReduceMax:
    return keepNaN(a, b, hn::Max(a, b));
  case Opcode::VMin:
  case Opcode::VMinScalar:
  case Opcode::VReduceMin:
    return keepNaN(a, b, hn::Min(a, b));
  case Opcode::VEqual:
    return hn::IfThenElseZero(hn::Eq(a, b), hn::Set(kTag, 1.0F));
  case Opcode::VNotEqual:
    return hn::IfThenZeroElse(hn::Eq(a, b), hn::Set(kTag, 1.0F));
  case Opcode::VLess:
    return hn::IfThenElseZero(hn::Lt(a, b), hn::Set(kTag, 1.0F));
  case Opcode::VLessEqual:
    return hn::IfThenElseZero(hn::Le(a, b), hn::Set(kTag, 1.0F));
  case Opcode::VRelu:
    return rectified(a);
  case Opcode::VAddRelu:
    return rectified(hn::Add(a, b));
  case Opcode::VAbs:
    return hn::Abs(a);
  case Opcode::VSqrt:
    return hn::Sqrt(a);
  case Opcode::VReciprocal:
    return hn::Div(hn::Set(kTag, 1.0F), a);
  default:
    return a;
  }
}

template <Opcode Code>
HWY_INLINE void computeAll(int64_t lanes, Floats &a, const Floats &b) {
  for (int64_t i = 0; i < lanes; i += kStep)
    hn::Store(compute(Code, hn::Load(kTag, &a[i]), hn::Load(kTag, &b[i])), kTag, &a[i]);
}

#if HWY_HAVE_FLOAT64 && HWY_HAVE_INTEGER64
/// As 2^n e^r in doubles, whose error is far below the rounding to a float. Each step waits for the one
/// before, so several vectors take it together.
HWY_INLINE void exponentiate(int64_t lanes, Floats &values) {
  constexpr int kDegree = 9;
  constexpr double kFarOut = 150;
  constexpr float kLargestExponent = 0x1.62e42ep6F;
  // Adding this leaves the nearest integer, with the bias of an exponent, in the low bits.
  constexpr double kShifter = 0x1.8p52 + 1023;
  constexpr int64_t kTogether = 8;
  const hn::CappedTag<double, 8> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr auto step = static_cast<int64_t>(hn::MaxLanes(decltype(wide)()));
  for (int64_t first = 0; first < lanes; first += kTogether * step) {
    std::array<hn::Vec<decltype(wide)>, kTogether> shifted;
    std::array<hn::Vec<decltype(wide)>, kTogether> rest;
    std::array<hn::Vec<decltype(wide)>, kTogether> series;
    double coefficient = 1.0 / 362880;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTogether; ++i) {
      const auto given = hn::PromoteTo(wide, hn::Load(narrow, &values[first + i * step]));
      const auto x = hn::Min(hn::Max(given, hn::Set(wide, -kFarOut)), hn::Set(wide, kFarOut));
      shifted[i] = hn::Add(hn::Mul(x, hn::Set(wide, std::numbers::log2e)), hn::Set(wide, kShifter));
      rest[i] =
          hn::Sub(x, hn::Mul(hn::Sub(shifted[i], hn::Set(wide, kShifter)), hn::Set(wide, std::numbers::ln2)));
      series[i] = hn::Set(wide, coefficient);
    }
    // Unrolled, GCC would put each vector's steps in a row.
    HWY_UNROLL(1)
    for (int term = kDegree; term > 0; --term) {
      coefficient *= term;
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kTogether; ++i)
        series[i] = hn::Add(hn::Mul(series[i], rest[i]), hn::Set(wide, coefficient));
    }
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTogether; ++i) {
      const auto power = hn::ShiftLeft<52>(hn::BitCast(hn::RebindToUnsigned<decltype(wide)>(), shifted[i]));
      const auto given = hn::Load(narrow, &values[first + i * step]);
      // Highway's portable demotion stops at the largest float.
      const auto result =
          hn::IfThenElse(hn::Gt(given, hn::Set(narrow, kLargestExponent)), hn::Set(narrow, INFINITY),
                         hn::DemoteTo(narrow, hn::Mul(series[i], hn::BitCast(wide, power))));
      hn::Store(hn::IfThenElse(hn::IsNaN(given), given, result), narrow, &values[first + i * step]);
    }
  }
}
#else
HWY_INLINE void exponentiate(int64_t lanes, Floats &values) {
  std::transform(values.begin(), values.begin() + lanes, values.begin(), [](float x) { return std::exp(x); });
}
#endif

/// Leaves the result in `a`. The common instructions have loops of their own.
HWY_INLINE void computeLanes(Opcode opcode, int64_t lanes, Floats &a, const Floats &b) {
  switch (opcode) {
  case Opcode::VConvert:
    return;
  case Opcode::VAdd:
  case Opcode::VAddScalar:
    return computeAll<Opcode::VAdd>(lanes, a, b);
  case Opcode::VMul:
  case Opcode::VMulScalar:
    return computeAll<Opcode::VMul>(lanes, a, b);
  case Opcode::VAddRelu:
    return computeAll<Opcode::VAddRelu>(lanes, a, b);
  case Opcode::VRelu:
    return computeAll<Opcode::VRelu>(lanes, a, b);
  case Opcode::VSub:
    return computeAll<Opcode::VSub>(lanes, a, b);
  // Highway's exp and log are not defined over the whole range.
  case Opcode::VExp:
    return exponentiate(lanes, a);
  case Opcode::VLog:
    for (int64_t i = 0; i < lanes; ++i)
      a[i] = std::log(a[i]);
    return;
  default:
    for (int64_t i = 0; i < lanes; i += kStep)
      hn::Store(compute(opcode, hn::Load(kTag, &a[i]), hn::Load(kTag, &b[i])), kTag, &a[i]);
  }
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
