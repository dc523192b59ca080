#include "simulator/values/borrowed_fractals.h"

#include "base/arithmetic.h"
#include "simulator/isa/instruction_set.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace npuc::sim {
namespace {

bool isOfWholeFractals(const isa::Range &range) {
  const int64_t stride = range.inner.count > 1 ? range.inner.stride : 0;
  return (range.start | range.bytes | stride) % kFractalBytes == 0;
}

} // namespace

BorrowedFractals::BorrowedFractals(const Target &target)
    : inL1_(ceilDiv(target.capacity(isa::Memory::L1), kFractalBytes)),
      inL0B_(ceilDiv(target.capacity(isa::Memory::L0B), kFractalBytes)) {}

BorrowedFractals::Lenders *BorrowedFractals::lendersIn(isa::Memory memory) {
  if (memory == isa::Memory::L1)
    return &inL1_;
  return memory == isa::Memory::L0B ? &inL0B_ : nullptr;
}

bool BorrowedFractals::intercept(Execution &execution, bool readsConstant) {
  const isa::Step &step = execution.step;
  const isa::Ranges &ranges = execution.ranges;
  const isa::InstructionInfo &info = infoOf(step.opcode);
  if (info.pipe == isa::Pipe::Vector || ranges[0].isEmpty())
    return false;
  if (info.family == isa::Family::Mmad && step[isa::Field::Sparse] == 0) {
    execution.lenders = &inL0B_[ranges[2].start / kFractalBytes];
    return false;
  }
  if (readsConstant && info.family == isa::Family::Copy && lendersIn(ranges[0].memory) &&
      isOfWholeFractals(ranges[0])) {
    borrow(execution);
    return true;
  }
  if (step.opcode == isa::Opcode::Load2dB && step[isa::Field::Transpose] == 0 &&
      isOfWholeFractals(ranges[1])) {
    passOn(execution);
    return true;
  }
  for (int operand = 0; operand < count(info.memories); ++operand)
    if (lendersIn(ranges[operand].memory) && !ranges[operand].isEmpty())
      settle(execution, operand);
  return false;
}

void BorrowedFractals::borrow(const Execution &execution) {
  const isa::Range &target = execution.ranges[0];
  Lenders &lenders = *lendersIn(target.memory);
  for (int64_t burst = 0; burst < target.inner.count; ++burst) {
    const std::byte *source = execution.operands[1] + burst * execution.ranges[1].inner.stride;
    const std::byte **lender = &lenders[(target.start + burst * target.inner.stride) / kFractalBytes];
    for (int64_t offset = 0; offset < target.bytes; offset += kFractalBytes)
      *lender++ = source + offset;
  }
}

/// From L1 to L0B.
void BorrowedFractals::passOn(const Execution &execution) {
  const isa::Range &source = execution.ranges[1];
  const std::byte **lender = &inL0B_[execution.ranges[0].start / kFractalBytes];
  for (int64_t fractal = 0; fractal < source.inner.count; ++fractal) {
    const int64_t offset = fractal * source.inner.stride;
    lender[fractal] = inL1_[(source.start + offset) / kFractalBytes];
    if (lender[fractal])
      continue;
    for (const Operands *side : {&execution.operands, &execution.shadows})
      if ((*side)[0])
        std::memcpy((*side)[0] + fractal * kFractalBytes, (*side)[1] + offset, source.bytes);
  }
}

/// A constant has lost nothing to the range of its type, so its shadow is zero.
void BorrowedFractals::settle(const Execution &execution, int operand) {
  const isa::Range &range = execution.ranges[operand];
  Lenders &lenders = *lendersIn(range.memory);
  range.forEachRun([&](int64_t start, int64_t bytes) {
    for (int64_t first = start - start % kFractalBytes; first < start + bytes; first += kFractalBytes) {
      const std::byte *lender = std::exchange(lenders[first / kFractalBytes], nullptr);
      if (!lender || (!range.reads && first >= start && first + kFractalBytes <= start + bytes))
        continue;
      std::memcpy(execution.operands[operand] + (first - range.start), lender, kFractalBytes);
      if (execution.shadows[operand])
        std::memset(execution.shadows[operand] + (first - range.start), 0, kFractalBytes);
    }
  });
}

} // namespace npuc::sim
