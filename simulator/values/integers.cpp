// The integer lanes, and the conversions that lead to and from them.

#include "base/element.h"
#include "base/element_vectors.h"
#include "simulator/values/repeat.h"

#include <cmath>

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

/// In 64 bits, which hold any result for two i32; storing it wraps.
int64_t compute(Opcode opcode, int64_t a, int64_t b) {
  switch (opcode) {
  case Opcode::VAdd:
  case Opcode::VAddScalar:
    return a + b;
  case Opcode::VSub:
    return a - b;
  case Opcode::VMul:
  case Opcode::VMulScalar:
    return a * b;
  case Opcode::VMax:
  case Opcode::VMaxScalar:
    return std::max(a, b);
  case Opcode::VMin:
  case Opcode::VMinScalar:
    return std::min(a, b);
  case Opcode::VRelu:
    return std::max<int64_t>(a, 0);
  case Opcode::VAbs:
    return std::abs(a);
  case Opcode::VEqual:
    return a == b ? 1 : 0;
  case Opcode::VNotEqual:
    return a != b ? 1 : 0;
  case Opcode::VLess:
    return a < b ? 1 : 0;
  case Opcode::VLessEqual:
    return a <= b ? 1 : 0;
  case Opcode::VAnd:
    return a & b;
  case Opcode::VOr:
    return a | b;
  default:
    return a ^ b;
  }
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
  Lanes<int64_t> a;
  Lanes<int64_t> b{};
  if (info.find(Field::Value)) {
    const double value = isa::decodeValue(step[Field::Value]);
    b.fill(std::fabs(value) <= 0x1p31 ? static_cast<int64_t>(value) : 0);
  }
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    readLanes(execution, 1, repeat, a);
    if (info.sourceCount() == 2)
      readLanes(execution, 2, repeat, b);
    for (int64_t lane = 0; lane < step[Field::Lanes]; ++lane)
      a[lane] = compute(step.opcode, a[lane], b[lane]);
    writeLanes(execution, repeat, a);
  }
}

void executeConversion(const Execution &execution) {
  // A float holds every source, but for a wide integer that becomes another.
  const bool isOfIntegers = !isFloat(execution.step.sourceDType()) && !isFloat(execution.step.dtype());
  isOfIntegers ? convertThrough<double>(execution) : convertThrough<float>(execution);
}

} // namespace npuc::sim
