// The vector unit's arithmetic. Lanes are widened to fp32, computed, and rounded once, which for
// fp16 gives the correctly rounded sum, product, quotient and root.

#include "simulator/values/execute.h"
#include "simulator/values/repeat.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/vector.cpp"
#include <hwy/foreach_target.h>

#include "base/arithmetic.h"
#include "base/half-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

using isa::Field;
using isa::Opcode;
using sim::Execution;

constexpr int64_t kMostLanes = isa::kRepeatBytes / 2;
struct alignas(64) Floats : std::array<float, kMostLanes> {};

/// No wider than a block of fp32, since operands are strided in blocks.
const hn::CappedTag<float, 8> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(decltype(kTag)()));

constexpr int64_t kHalvesPerBlock = kBlockBytes / 2;
constexpr int64_t kFloatsPerBlock = kBlockBytes / 4;

HWY_INLINE void widenBlocks(DType dtype, const std::byte *stored, const isa::Range::Level &blocks,
                            float *values) {
  const auto [blockCount, stride] = blocks;
  if (dtype == DType::F16) {
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kHalvesPerBlock)
      widenHalves(reinterpret_cast<const uint16_t *>(stored), values, kHalvesPerBlock);
    return;
  }
  for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kFloatsPerBlock)
    for (int64_t i = 0; i < kFloatsPerBlock; i += kStep)
      hn::Store(hn::LoadU(kTag, reinterpret_cast<const float *>(stored) + i), kTag, values + i);
}

HWY_INLINE void narrowBlocks(DType dtype, const float *values, const isa::Range::Level &blocks,
                             std::byte *stored) {
  const auto [blockCount, stride] = blocks;
  if (dtype == DType::F16) {
    for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kHalvesPerBlock)
      narrowToHalves(values, reinterpret_cast<uint16_t *>(stored), kHalvesPerBlock);
    return;
  }
  for (int64_t block = 0; block < blockCount; ++block, stored += stride, values += kFloatsPerBlock)
    for (int64_t i = 0; i < kFloatsPerBlock; i += kStep)
      hn::StoreU(hn::Load(kTag, values + i), kTag, reinterpret_cast<float *>(stored) + i);
}

/// The whole blocks that hold `lanes` side by side.
HWY_INLINE isa::Range::Level denseBlocks(DType dtype, int64_t lanes) {
  return {ceilDiv(lanes * byteSize(dtype), kBlockBytes), kBlockBytes};
}

/// Counts what is out of range, and clamps it on a chip that saturates.
HWY_INLINE void limit(const Execution &execution, int64_t lanes, Floats &values) {
  if (execution.faults)
    sim::countRangeFaults(execution, std::span(values.data(), lanes));
  if (!execution.saturates)
    return;
  const bool isHalf = execution.step.dtype() == DType::F16;
  const Vector most = hn::Set(kTag, isHalf ? 65504.0F : std::numeric_limits<float>::max());
  for (int64_t i = 0; i < lanes; i += kStep) {
    const Vector value = hn::Load(kTag, &values[i]);
    const Vector clamped = hn::Min(hn::Max(value, hn::Neg(most)), most);
    hn::Store(hn::IfThenElseZero(hn::Eq(value, value), clamped), kTag, &values[i]);
  }
}

/// Unlike the processor's own maximum and minimum, the device's return NaN from either side.
HWY_INLINE Vector keepNaN(Vector a, Vector b, Vector otherwise) {
  return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), otherwise);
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
    return hn::IfThenZeroElse(hn::Lt(a, hn::Zero(kTag)), a);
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
  case Opcode::VRelu:
    return computeAll<Opcode::VRelu>(lanes, a, b);
  // Highway's exp and log are not defined over the whole range.
  case Opcode::VExp:
  case Opcode::VLog:
    for (int64_t i = 0; i < lanes; ++i)
      a[i] = opcode == Opcode::VExp ? std::exp(a[i]) : std::log(a[i]);
    return;
  default:
    for (int64_t i = 0; i < lanes; i += kStep)
      hn::Store(compute(opcode, hn::Load(kTag, &a[i]), hn::Load(kTag, &b[i])), kTag, &a[i]);
  }
}

float scalarOperand(const isa::Step &step) {
  const auto value = static_cast<float>(isa::decodeValue(step[Field::Value]));
  return step.dtype() == DType::F16 ? halfToFloat(floatToHalf(value)) : value;
}

/// Combines neighbours level by level, rounding each level as the hardware's tree does.
void reduceByTree(const Execution &execution, int64_t lanes, Floats &values) {
  const DType dtype = execution.step.dtype();
  Floats odd{};
  sim::RepeatBytes rounded;
  for (; lanes > 1; lanes = (lanes + 1) / 2) {
    const int64_t pairs = lanes / 2;
    const float unpaired = values[lanes - 1];
    for (int64_t i = 0; i < pairs; ++i) {
      odd[i] = values[2 * i + 1];
      values[i] = values[2 * i];
    }
    computeLanes(execution.step.opcode, pairs, values, odd);
    limit(execution, pairs, values);
    narrowBlocks(dtype, values.data(), denseBlocks(dtype, pairs), rounded.data());
    widenBlocks(dtype, rounded.data(), denseBlocks(dtype, pairs), values.data());
    values[pairs] = unpaired;
  }
}

} // namespace

void runLanewise(const Execution &execution) {
  const isa::Step &step = execution.step;
  const isa::InstructionInfo &info = infoOf(step.opcode);
  const int64_t lanes = step[Field::Lanes];
  Floats a{};
  Floats b{};
  sim::RepeatBytes spare;
  if (info.find(Field::Value))
    b.fill(scalarOperand(step));
  const bool fillsBlocks = lanes % lanesPerBlock(step.dtype()) == 0 && step[Field::SkipLanes] == 0;
  const bool readsTwo = info.sourceCount() == 2;
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    widenBlocks(step.sourceDType(), repeatStart(execution, 1, repeat), execution.ranges[1].inner, a.data());
    if (readsTwo)
      widenBlocks(step.sourceDType(), repeatStart(execution, 2, repeat), execution.ranges[2].inner, b.data());
    computeLanes(step.opcode, lanes, a, b);
    limit(execution, lanes, a);
    if (fillsBlocks) {
      narrowBlocks(step.dtype(), a.data(), execution.ranges[0].inner, repeatStart(execution, 0, repeat));
    } else {
      narrowBlocks(step.dtype(), a.data(), denseBlocks(step.dtype(), lanes), spare.data());
      writeRepeat(execution, repeat, spare.data());
    }
  }
}

void runReduce(const Execution &execution) {
  const isa::Step &step = execution.step;
  Floats values{};
  sim::RepeatBytes spare;
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    widenBlocks(step.dtype(), repeatStart(execution, 1, repeat), execution.ranges[1].inner, values.data());
    reduceByTree(execution, step[Field::Lanes], values);
    limit(execution, 1, values);
    narrowBlocks(step.dtype(), values.data(), {}, spare.data());
    const int64_t size = byteSize(step.dtype());
    std::memcpy(execution.operands[0] + repeat * size, spare.data(), size);
  }
}

void runDrain(const Execution &execution) {
  const isa::Step &step = execution.step;
  const int64_t elements = step[Field::Rows] * kFractalRows;
  Floats values{};
  for (int64_t group = 0; group < step[Field::Count]; ++group) {
    const std::byte *source = execution.operands[1] + group * step[Field::SrcStride];
    std::byte *target = execution.operands[0] + group * step[Field::DstStride];
    for (int64_t first = 0; first < elements; first += kMostLanes) {
      const int64_t lanes = std::min(kMostLanes, elements - first);
      widenBlocks(DType::F32, source + first * sizeof(float), denseBlocks(DType::F32, lanes), values.data());
      if (step[Field::Relu] != 0)
        computeLanes(Opcode::VRelu, lanes, values, values);
      limit(execution, lanes, values);
      narrowBlocks(step.dtype(), values.data(), denseBlocks(step.dtype(), lanes),
                   target + first * byteSize(step.dtype()));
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
