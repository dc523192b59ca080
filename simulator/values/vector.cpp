// The vector unit's arithmetic. Lanes are widened to fp32, computed, and rounded once, which for
// fp16 gives the correctly rounded sum, product, quotient and root.

#include "simulator/values/execute.h"
#include "simulator/values/repeat.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/vector.cpp"
#include <hwy/foreach_target.h>

#include "simulator/values/plain_repeats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

/// The function is steep near zero in this operand.
HWY_INLINE const Floats *steepOperand(Opcode opcode, const Floats &a, const Floats &b) {
  if (opcode == Opcode::VDiv)
    return &b;
  return opcode == Opcode::VLog || opcode == Opcode::VSqrt || opcode == Opcode::VReciprocal ? &a : nullptr;
}

HWY_INLINE bool holdsTiny(int64_t lanes, const Floats &values) {
  for (int64_t i = 0; i < lanes; i += kStep) {
    const auto isTiny = hn::Lt(hn::Abs(hn::Load(kTag, &values[i])), hn::Set(kTag, sim::kTiny));
    if (!hn::AllFalse(kTag, hn::And(isTiny, hn::FirstN(kTag, std::min(lanes - i, kStep)))))
      return true;
  }
  return false;
}

/// Leaves the sums in `values`. The products are not rounded to the type of the lanes.
HWY_INLINE void addScaledToResult(const Execution &execution, int64_t repeat, Floats &values,
                                  const Floats &factors) {
  Floats before{};
  readLanes(execution, 0, repeat, before);
  computeAll<Opcode::VMul>(execution.step[Field::Lanes], values, factors);
  computeAll<Opcode::VAdd>(execution.step[Field::Lanes], values, before);
}

float scalarOperand(const isa::Step &step) {
  const auto value = static_cast<float>(isa::decodeValue(step[Field::Value]));
  return step.dtype() == DType::F16 ? halfToFloat(floatToHalf(value)) : value;
}

/// Combines neighbours level by level, rounding each level as the hardware's tree does.
void reduceByTree(const Execution &execution, int64_t lanes, Floats &values) {
  const DType dtype = execution.step.dtype();
  Floats odd = values;
  sim::RepeatBytes rounded;
  Shadows shadows;
  for (; lanes > 1; lanes = (lanes + 1) / 2) {
    const int64_t pairs = lanes / 2;
    const float unpaired = values[lanes - 1];
    for (int64_t i = 0; i < pairs; ++i) {
      odd[i] = values[2 * i + 1];
      values[i] = values[2 * i];
    }
    computeLanes(execution.step.opcode, pairs, values, odd);
    limit(execution, pairs, values, shadows);
    narrowBlocks(dtype, values.data(), denseBlocks(dtype, pairs), rounded.data());
    widenBlocks(dtype, rounded.data(), denseBlocks(dtype, pairs), values.data());
    if (writesShadows(execution))
      sim::restoreKept(bytesOf(shadows), std::span(values.data(), pairs));
    values[pairs] = unpaired;
  }
}

/// Any repeat of any lanewise instruction.
void runRepeat(const Execution &execution, int64_t repeat, float scalar) {
  const isa::Step &step = execution.step;
  const int64_t lanes = step[Field::Lanes];
  Floats a;
  Floats b;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kMostLanes; i += kStep) {
    hn::Store(hn::Set(kTag, scalar), kTag, &a[i]);
    hn::Store(hn::Set(kTag, scalar), kTag, &b[i]);
  }
  readLanes(execution, 1, repeat, a);
  if (!execution.ranges[2].isEmpty())
    readLanes(execution, 2, repeat, b);
  if (const Floats *steep = steepOperand(step.opcode, a, b); steep && !execution.status.magnifiesTiny)
    execution.status.magnifiesTiny = holdsTiny(lanes, *steep);
  if (step.opcode == Opcode::VAxpy)
    addScaledToResult(execution, repeat, a, b);
  else
    computeLanes(step.opcode, lanes, a, b);
  Shadows shadows;
  limit(execution, lanes, a, shadows);
  if (writesShadows(execution))
    sim::writeRepeat({step, execution.ranges, execution.shadows, execution.rules, execution.status}, repeat,
                     bytesOf(shadows));
  if ((lanes & (lanesPerBlock(step.dtype()) - 1)) == 0 && step[Field::SkipLanes] == 0)
    return narrowBlocks(step.dtype(), a.data(), execution.ranges[0].inner, repeatStart(execution, 0, repeat));
  sim::RepeatBytes spare;
  narrowBlocks(step.dtype(), a.data(), denseBlocks(step.dtype(), lanes), spare.data());
  writeRepeat(execution, repeat, spare.data());
}

HWY_INLINE void drainLanes(const Execution &execution, const float *sums, int64_t lanes, std::byte *target) {
  const bool rectifies = execution.step[Field::Relu] != 0;
  Floats values;
  Shadows shadows;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < lanes; i += kStep)
    hn::Store(rectifies ? rectified(hn::LoadU(kTag, sums + i)) : hn::LoadU(kTag, sums + i), kTag, &values[i]);
  limit(execution, lanes, values, shadows);
  if (execution.step.dtype() == DType::F16)
    narrowBlocks(DType::F16, values.data(), denseBlocks(DType::F16, lanes), target);
  else
    narrowBlocks(DType::F32, values.data(), denseBlocks(DType::F32, lanes), target);
  if (writesShadows(execution))
    std::memcpy(execution.shadowOf(0, target), shadows.data(), lanes * sizeof(uint16_t));
}

Repeats::Operand repeatsOf(const Execution &execution, int operand) {
  const isa::Range &range = execution.ranges[operand];
  return {execution.operands[operand], execution.shadows[operand], range.inner.stride, range.outer.stride};
}

} // namespace

void runLanewise(const Execution &execution) {
  const isa::Step &step = execution.step;
  const bool isOfHalves = step.dtype() == DType::F16 && step.sourceDType() == DType::F16;
  const bool isPlain = step[Field::Lanes] == (isOfHalves ? kMostLanes : kMostLanes / 2) &&
                       step[Field::SkipLanes] == 0 && !execution.rules.roundsFar;
  const PlainRepeats plain =
      isPlain ? plainRepeatsFor(step.opcode, step.sourceDType(), step.dtype()) : nullptr;
  const Repeats repeats{repeatsOf(execution, 0), repeatsOf(execution, 1), repeatsOf(execution, 2),
                        step[Field::Repeats],
                        infoOf(step.opcode).find(Field::Value) ? scalarOperand(step) : 0};
  for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
    if (plain && (repeat = plain(execution, repeats, repeat)) == repeats.count)
      return;
    runRepeat(execution, repeat, repeats.scalar);
  }
}

void runReduce(const Execution &execution) {
  const isa::Step &step = execution.step;
  Floats values{};
  sim::RepeatBytes spare;
  Shadows shadows;
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    readLanes(execution, 1, repeat, values);
    reduceByTree(execution, step[Field::Lanes], values);
    limit(execution, 1, values, shadows);
    narrowBlocks(step.dtype(), values.data(), {}, spare.data());
    const int64_t size = byteSize(step.dtype());
    std::memcpy(execution.operands[0] + repeat * size, spare.data(), size);
    if (writesShadows(execution))
      std::memcpy(execution.shadows[0] + repeat * size, shadows.data(), size);
  }
}

void runDrain(const Execution &execution) {
  const isa::Step &step = execution.step;
  for (int64_t group = 0; group < step[Field::Count]; ++group) {
    const auto *sums =
        reinterpret_cast<const float *>(execution.operands[1] + group * step[Field::SrcStride]);
    std::byte *target = execution.operands[0] + group * step[Field::DstStride];
    for (int64_t left = step[Field::Rows] * kFractalRows; left > 0; left -= kMostLanes, sums += kMostLanes) {
      // With a count that is known here, the lanes stay in registers.
      left >= kMostLanes ? drainLanes(execution, sums, kMostLanes, target)
                         : drainLanes(execution, sums, left, target);
      target += kMostLanes * byteSize(step.dtype());
    }
  }
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(runLanewise);
HWY_EXPORT(runReduce);
HWY_EXPORT(runDrain);

void sim::executeLanewise(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runLanewise)(execution);
}

void sim::executeReduce(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runReduce)(execution);
}

void sim::executeDrain(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runDrain)(execution);
}

} // namespace npuc
#endif
