// The vector unit's instructions that move bits without looking at them.

#include "base/arithmetic.h"
#include "base/element.h"
#include "simulator/values/execute.h"
#include "simulator/values/repeat.h"

#include <llvm/ADT/SmallVector.h>

#include <cstring>

namespace npuc::sim {
namespace {

using isa::Field;

template <typename Word>
void transposeSquares(const Execution &execution) {
  constexpr int64_t side = kBlockBytes / sizeof(Word);
  const isa::Range::Level &targetRows = execution.ranges[0].inner;
  const isa::Range::Level &sourceRows = execution.ranges[1].inner;
  for (int64_t repeat = 0; repeat < execution.step[Field::Repeats]; ++repeat) {
    std::array<std::array<Word, side>, side> square{};
    for (int64_t row = 0; row < sourceRows.count; ++row) {
      const std::byte *source = repeatStart(execution, 1, repeat) + row * sourceRows.stride;
      for (int64_t column = 0; column < targetRows.count; ++column)
        square[column][row] = reinterpret_cast<const Word *>(source)[column];
    }
    for (int64_t row = 0; row < targetRows.count; ++row)
      std::memcpy(repeatStart(execution, 0, repeat) + row * targetRows.stride, square[row].data(),
                  kBlockBytes);
  }
}

template <typename Word>
void spread(const Execution &execution) {
  const isa::Range::Level blocks = execution.ranges[0].inner;
  const auto *source = reinterpret_cast<const Word *>(execution.operands[1]);
  // The blocks may overwrite the values.
  const llvm::SmallVector<Word, isa::kRepeatBytes> values(source, source + blocks.count);
  std::byte *target = execution.operands[0];
  for (int64_t block = 0; block < blocks.count; ++block)
    std::fill_n(reinterpret_cast<Word *>(target + block * blocks.stride), kBlockBytes / sizeof(Word),
                Word{values[block]});
}

/// Whether an element at `offset` from the range's start lies wholly in one of its runs.
bool holds(const isa::Range &range, int64_t offset, int64_t size) {
  const int64_t run =
      range.inner.stride > 0 ? std::min(offset / range.inner.stride, range.inner.count - 1) : 0;
  return !range.isEmpty() && offset >= 0 && offset - run * range.inner.stride + size <= range.bytes;
}

template <typename Word>
void gatherLanes(const Execution &execution) {
  const isa::Step &step = execution.step;
  const isa::Range table = execution.ranges[1];
  const auto *offsets = reinterpret_cast<const uint32_t *>(execution.operands[2]);
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat) {
    RepeatBytes lanes{};
    for (int64_t lane = 0; lane < step[Field::Lanes]; ++lane)
      if (const int64_t offset = *offsets++ + step[Field::Offset]; holds(table, offset, sizeof(Word)))
        std::memcpy(&lanes[lane * sizeof(Word)], execution.operands[1] + offset, sizeof(Word));
    writeRepeat(execution, repeat, lanes.data(), 0);
  }
}

/// The result takes the second source wherever the first is not zero.
template <typename Word>
void select(const Execution &execution) {
  std::array<RepeatBytes, 3> spares;
  RepeatBytes result;
  for (int64_t repeat = 0; repeat < execution.step[Field::Repeats]; ++repeat) {
    const auto read = [&](int operand) {
      return reinterpret_cast<const Word *>(readRepeat(execution, operand, repeat, spares[operand]));
    };
    const Word *otherwise = read(0);
    const Word *mask = read(1);
    const Word *chosen = read(2);
    for (int64_t lane = 0; lane < execution.step[Field::Lanes]; ++lane)
      reinterpret_cast<Word *>(result.data())[lane] = mask[lane] == 0 ? otherwise[lane] : chosen[lane];
    writeRepeat(execution, repeat, result.data());
  }
}

} // namespace

void executeSpread(const Execution &execution) {
  byteSize(execution.step.dtype()) == 2 ? spread<uint16_t>(execution) : spread<uint32_t>(execution);
}

void executeGather(const Execution &execution) {
  byteSize(execution.step.dtype()) == 2 ? gatherLanes<uint16_t>(execution) : gatherLanes<uint32_t>(execution);
}

void executeTranspose(const Execution &execution) {
  switch (byteSize(execution.step.dtype())) {
  case 1:
    return transposeSquares<uint8_t>(execution);
  case 2:
    return transposeSquares<uint16_t>(execution);
  default:
    return transposeSquares<uint32_t>(execution);
  }
}

void executeLaneMove(const Execution &execution) {
  const isa::Step &step = execution.step;
  if (step.opcode == isa::Opcode::VSelect)
    return byteSize(step.dtype()) == 2 ? select<uint16_t>(execution) : select<uint32_t>(execution);
  const bool fills = step.opcode == isa::Opcode::VFill;
  RepeatBytes lanes;
  if (fills) {
    std::array<double, isa::kRepeatBytes> values;
    std::fill_n(values.begin(), step[Field::Lanes], isa::decodeValue(step[Field::Value]));
    writeElements(step.dtype(), values.data(), lanes.data(), step[Field::Lanes]);
  }
  for (int64_t repeat = 0; repeat < step[Field::Repeats]; ++repeat)
    writeRepeat(execution, repeat, fills ? lanes.data() : readRepeat(execution, 1, repeat, lanes));
}

} // namespace npuc::sim
