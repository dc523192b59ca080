// A short way through the commonest repeats: all their lanes count, and no range rule touches them.
// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_PLAIN_REPEATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_PLAIN_REPEATS_INL_H
#undef NPUC_SIMULATOR_PLAIN_REPEATS_INL_H
#else
#define NPUC_SIMULATOR_PLAIN_REPEATS_INL_H
#endif

#include "simulator/values/lane_arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

/// Repeats of whole blocks. Without a second source, `scalar` stands for it.
struct Repeats {
  struct Operand {
    std::byte *start = nullptr;
    std::byte *shadow = nullptr;
    int64_t blockStride = kBlockBytes;
    int64_t repeatStride = 0;
  };

  Operand result;
  Operand first;
  Operand second;
  int64_t count;
  float scalar = 0;
};

/// Goes on from a repeat, and returns the first that it has left undone.
using PlainRepeats = int64_t (*)(const Execution &, const Repeats &, int64_t repeat);

#if NPUC_NATIVE_HALF
/// The vector that starts at a lane of a repeat, whose blocks are `stride` apart.
template <bool IsHalf>
HWY_INLINE Vector loadLanes(const std::byte *stored, int64_t stride, int64_t lane) {
  constexpr int64_t perBlock = IsHalf ? kHalvesPerBlock : kFloatsPerBlock;
  const std::byte *first = stored + lane / perBlock * stride + lane % perBlock * (IsHalf ? 2 : 4);
  if constexpr (IsHalf) {
    const hn::Rebind<hwy::float16_t, decltype(kTag)> halves;
    return hn::PromoteTo(kTag, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t *>(first)));
  } else if constexpr (kStep > perBlock) {
    const hn::Half<decltype(kTag)> block;
    return hn::Combine(kTag, hn::LoadU(block, reinterpret_cast<const float *>(first + stride)),
                       hn::LoadU(block, reinterpret_cast<const float *>(first)));
  } else {
    return hn::LoadU(kTag, reinterpret_cast<const float *>(first));
  }
}

inline bool keepsAny(const Repeats::Operand &operand, int64_t repeat, int64_t blocks) {
  for (int64_t block = 0; operand.shadow && block < blocks; ++block)
    if (sim::keepsAny(operand.shadow + repeat * operand.repeatStride + block * operand.blockStride,
                      kBlockBytes))
      return true;
  return false;
}

/// A whole repeat at a time stays in registers.
template <Opcode Code, bool FromHalves, bool ToHalves>
int64_t runPlainRepeats(const Execution &execution, const Repeats &repeats, int64_t repeat) {
  constexpr int64_t lanes = FromHalves && ToHalves ? kMostLanes : kMostLanes / 2;
  constexpr int64_t blocks = lanes / (ToHalves ? kHalvesPerBlock : kFloatsPerBlock);
  const auto [result, first, second, count, scalar] = repeats;
  const float least = execution.rules.keepsSmall ? sim::kShadowedBelow : sim::kTiny;
  int64_t counted = 0;
  for (; repeat < count; ++repeat) {
    if (FromHalves && first.shadow &&
        (keepsAny(first, repeat, lanes / kHalvesPerBlock) ||
         keepsAny(second, repeat, lanes / kHalvesPerBlock)))
      break;
    Floats values;
    HWY_UNROLL(16)
    for (int64_t i = 0; i < lanes; i += kStep) {
      const Vector a = loadLanes<FromHalves>(first.start + repeat * first.repeatStride, first.blockStride, i);
      const Vector b = second.start ? loadLanes<FromHalves>(second.start + repeat * second.repeatStride,
                                                            second.blockStride, i)
                                    : hn::Set(kTag, scalar);
      hn::Store(compute(Code, a, b), kTag, &values[i]);
    }
    if (Code == Opcode::VExp)
      exponentiate(lanes, values);
    const Extremes extremes = extremesOf(lanes, values);
    if (!extremes.areBelow(ToHalves ? sim::kHalfOverflow : INFINITY) ||
        (ToHalves && !extremes.areAbove(least)))
      break;
    counted += ToHalves && !extremes.areZero() ? lanes : 0;
    narrowBlocks(ToHalves ? DType::F16 : DType::F32, values.data(), {blocks, result.blockStride},
                 result.start + repeat * result.repeatStride);
    for (int64_t block = 0; ToHalves && result.shadow && block < blocks; ++block)
      std::memset(result.shadow + repeat * result.repeatStride + block * result.blockStride, 0, kBlockBytes);
  }
  execution.status.results += counted;
  return repeat;
}

template <Opcode Code>
PlainRepeats inOneType(bool isHalf) {
  return isHalf ? runPlainRepeats<Code, true, true> : runPlainRepeats<Code, false, false>;
}

/// Null for an instruction that has no such way.
inline PlainRepeats plainRepeatsFor(Opcode opcode, DType from, DType to) {
  const bool isHalf = to == DType::F16;
  switch (opcode) {
  case Opcode::VConvert:
    if (from == to)
      return nullptr;
    return isHalf ? runPlainRepeats<Opcode::VConvert, false, true>
                  : runPlainRepeats<Opcode::VConvert, true, false>;
  case Opcode::VAdd:
  case Opcode::VAddScalar:
    return inOneType<Opcode::VAdd>(isHalf);
  case Opcode::VSub:
    return inOneType<Opcode::VSub>(isHalf);
  case Opcode::VMul:
  case Opcode::VMulScalar:
    return inOneType<Opcode::VMul>(isHalf);
  case Opcode::VMax:
  case Opcode::VMaxScalar:
    return inOneType<Opcode::VMax>(isHalf);
  case Opcode::VMin:
  case Opcode::VMinScalar:
    return inOneType<Opcode::VMin>(isHalf);
  case Opcode::VAddRelu:
    return inOneType<Opcode::VAddRelu>(isHalf);
  case Opcode::VAbs:
    return inOneType<Opcode::VAbs>(isHalf);
  case Opcode::VExp:
    return inOneType<Opcode::VExp>(isHalf);
  default:
    return nullptr;
  }
}
#else
inline PlainRepeats plainRepeatsFor(Opcode /*opcode*/, DType /*from*/, DType /*to*/) {
  return nullptr;
}
#endif

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
