// The integer lanes, and the conversions that lead to and from them.

#include "base/element.h"
#include "base/element_vectors.h"
#include "simulator/values/repeat.h"

#include <cmath>
#include <functional>

namespace npuc::sim {
namespace {

using isa::Field;
using isa::Opcode;

template <typename T>
using Lanes = std::array<T, isa::kRepeatBytes>;

template <typename T>
void readLanes(const Execution &execution, int operand, int64_t repeat, Lanes<T> &values) {
  RepeatBytes spare;
  readElements(execution.step.sourceDType(), readRepeat(execution, operand, repeat, spare), values.data(),
               execution.step[Field::Lanes]);
}

template <typename T>
void writeLanes(const Execution &execution, int64_t repeat, const Lanes<T> &values) {
  RepeatBytes stored;
  writeElements(execution.step.dtype(), values.data(), stored.data(), execution.step[Field::Lanes]);
  writeRepeat(execution, repeat, stored.data());
}

using Integers = std::array<int32_t, isa::kRepeatBytes / sizeof(int32_t)>;

/// Over all lanes, whatever the mask, so that the compiler can use vectors. The result wraps.
template <typename Operation>
void apply(Integers &a, const Integers b, Operation operation) {
  for (size_t lane = 0; lane < a.size(); ++lane)
    a[lane] = static_cast<int32_t>(operation(a[lane], b[lane]));
}

/// Leaves the result in `a`.
void compute(Opcode opcode, Integers &a, const Integers &b) {
  switch (opcode) {
  case Opcode::VAdd:
  case Opcode::VAddScalar:
    return apply(a, b, std::plus<uint32_t>());
  case Opcode::VSub:
    return apply(a, b, std::minus<uint32_t>());
  case Opcode::VMul:
  case Opcode::VMulScalar:
    return apply(a, b, std::multiplies<uint32_t>());
  case Opcode::VMax:
  case Opcode::VMaxScalar:
    return apply(a, b, std::ranges::max);
  case Opcode::VMin:
  case Opcode::VMinScalar:
    return apply(a, b, std::ranges::min);
  case Opcode::VRelu:
    return apply(a, {}, std::ranges::max);
  case Opcode::VAbs:
    return apply(a, b, [](int64_t value, int32_t /*unused*/) { return std::abs(value); });
  case Opcode::VEqual:
    return apply(a, b, std::equal_to());
  case Opcode::VNotEqual:
    return apply(a, b, std::not_equal_to());
  case Opcode::VLess:
    return apply(a, b, std::less());
  case Opcode::VLessEqual:
    return apply(a, b, std::less_equal());
  case Opcode::VAnd:
    return apply(a, b, std::bit_and());
  case Opcode::VOr:
    return apply(a, b, std::bit_or());
  default:
    return apply(a, b, std::bit_xor());
  }
}

/// 2^31 wraps to the sign bit, except as a bound.
int32_t scalarOf(const isa::Step &step) {
  const double value = isa::decodeValue(step[Field::Value]);
  const bool isBound = step.opcode == Opcode::VMaxScalar || step.opcode == Opcode::VMinScalar;
  const auto whole = std::fabs(value) <= 0x1p31 ? static_cast<int64_t>(value) : 0;
  return static_cast<int32_t>(isBound ? std::min<int64_t>(whole, INT32_MAX) : whole);
}

void readIntegers(const Execution &execution, int operand, int64_t repeat, Integers &values) {
  const isa::Range::Level blocks = execution.ranges[operand].inner;
  const std::byte *stored = repeatStart(execution, operand, repeat);
  for (int64_t block = 0; block < blocks.count; ++block)
    std::memcpy(&values[block * kBlockBytes / sizeof(int32_t)], stored + block * blocks.stride, kBlockBytes);
}

void roundLanes(Opcode opcode, std::span<float> values) {
  if (opcode == Opcode::VFloor)
    std::ranges::transform(values, values.begin(), [](float value) { return std::floor(value); });
  else if (opcode == Opcode::VCeil)
    std::ranges::transform(values, values.begin(), [](float value) { return std::ceil(value); });
  else
    roundToIntegers(values);
}

/// Storing a `T` as an integer truncates and saturates, as the instruction does.
template <typename T>
void convertThrough(const Execution &execution) {
  const isa::Step &step = execution.step;
  Lanes<T> values;
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    readLanes(execution, 1, repeat, values);
    if constexpr (std::is_same_v<T, float>)
      if (step.opcode != Opcode::VConvert)
        roundLanes(step.opcode, std::span(values.data(), step[Field::Lanes]));
    writeLanes(execution, repeat, values);
  }
}

} // namespace

void executeIntegerLanes(const Execution &execution) {
  const isa::Step &step = execution.step;
  const isa::InstructionInfo &info = infoOf(step.opcode);
  Integers a{};
  Integers b{};
  if (info.find(Field::Value))
    b.fill(scalarOf(step));
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    readIntegers(execution, 1, repeat, a);
    if (info.sourceCount() == 2)
      readIntegers(execution, 2, repeat, b);
    compute(step.opcode, a, b);
    writeRepeat(execution, repeat, std::as_bytes(std::span(a)).data());
  }
}

void executeConversion(const Execution &execution) {
  // A float holds every source, but for a wide integer that becomes another.
  const bool isOfIntegers = !isFloat(execution.step.sourceDType()) && !isFloat(execution.step.dtype());
  isOfIntegers ? convertThrough<double>(execution) : convertThrough<float>(execution);
}

} // namespace npuc::sim
