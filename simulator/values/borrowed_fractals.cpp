#include "simulator/values/borrowed_fractals.h"

#include "base/arithmetic.h"
#include "simulator/isa/instruction_set.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace npuc::sim {
namespace {

using isa::Field;
using isa::Memory;

bool isOfWholeFractals(const isa::Range &range) {
  const int64_t stride = range.inner.count > 1 ? range.inner.stride : 0;
  return (range.start | range.bytes | stride) % kFractalBytes == 0;
}

} // namespace

BorrowedFractals::BorrowedFractals(const Target &target)
    : inL1_(ceilDiv(target.capacity(Memory::L1), kFractalBytes)),
      inL0A_(ceilDiv(target.capacity(Memory::L0A), kFractalBytes)),
      inL0B_(ceilDiv(target.capacity(Memory::L0B), kFractalBytes)) {}

inline BorrowedFractals::Lenders *BorrowedFractals::lendersIn(Memory memory) {
  if (memory == Memory::L1)
    return &inL1_;
  if (memory == Memory::L0A)
    return &inL0A_;
  return memory == Memory::L0B ? &inL0B_ : nullptr;
}

bool BorrowedFractals::intercept(Execution &execution, bool readsConstant) {
  const isa::Step &step = execution.step;
  const isa::Ranges &ranges = execution.ranges;
  const isa::InstructionInfo &info = infoOf(step.opcode);
  if (info.pipe == isa::Pipe::Vector || ranges[0].isEmpty())
    return false;
  if (info.family == isa::Family::Mmad) {
    prepareProduct(execution);
    return false;
  }
  if (ranges[0].memory == Memory::L1)
    reclaim(execution);
  if (readsConstant && info.family == isa::Family::Copy && ranges[0].memory != Memory::L0A &&
      lendersIn(ranges[0].memory) && isOfWholeFractals(ranges[0])) {
    borrowConstant(execution);
    return true;
  }
  if (step.opcode == isa::Opcode::Load2dB && step[Field::Transpose] == 0 && isOfWholeFractals(ranges[1])) {
    passOnToL0B(execution);
    return true;
  }
  if (step.opcode == isa::Opcode::Load3d && step[Field::M] >= kFractalRows && !execution.shadows[0] &&
      isa::Im2col(step).isMatrix()) {
    borrowRows(execution);
    return true;
  }
  for (int operand = 0; operand < count(info.memories); ++operand)
    if (lendersIn(ranges[operand].memory) && !ranges[operand].isEmpty())
      settle(execution, operand);
  return false;
}

void BorrowedFractals::prepareProduct(Execution &execution) {
  if (execution.step[Field::Sparse] != 0)
    settle(execution, 2);
  execution.leftLenders = &inL0A_[execution.ranges[1].start / kFractalBytes];
  execution.rightLenders = &inL0B_[execution.ranges[2].start / kFractalBytes];
}

void BorrowedFractals::borrowConstant(const Execution &execution) {
  const isa::Range &target = execution.ranges[0];
  Lenders &lenders = *lendersIn(target.memory);
  for (int64_t burst = 0; burst < target.inner.count; ++burst) {
    const std::byte *source = execution.operands[1] + burst * execution.ranges[1].inner.stride;
    const std::byte **lender = &lenders[(target.start + burst * target.inner.stride) / kFractalBytes];
    for (int64_t offset = 0; offset < target.bytes; offset += kFractalBytes)
      *lender++ = source + offset;
  }
}

void BorrowedFractals::passOnToL0B(const Execution &execution) {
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

/// A last row of fractals that is not full keeps the rest of what it had, and so is copied.
void BorrowedFractals::borrowRows(const Execution &execution) {
  const isa::Step &step = execution.step;
  const isa::Range &source = execution.ranges[1];
  const int64_t planeBytes = step[Field::Width] * kBlockBytes;
  settle(execution, 1);
  startOfL0A_ = execution.operands[0] - execution.ranges[0].start;
  firstLent_ = std::min(firstLent_, source.start);
  endOfLent_ = std::max(endOfLent_, source.end());
  int64_t fractal = execution.ranges[0].start / kFractalBytes;
  for (int64_t row = 0; row < step[Field::M]; row += kFractalRows) {
    const int64_t bytes = std::min(kFractalRows, step[Field::M] - row) * kBlockBytes;
    const std::byte *rows = execution.operands[1] + (step[Field::MStart] + row) * kBlockBytes;
    for (int64_t left = step[Field::Count]; left > 0; --left, ++fractal, rows += planeBytes) {
      const std::byte *earlier = std::exchange(inL0A_[fractal], bytes == kFractalBytes ? rows : nullptr);
      if (bytes == kFractalBytes)
        continue;
      std::byte *target = startOfL0A_ + fractal * kFractalBytes;
      if (earlier)
        std::memcpy(target + bytes, earlier + bytes, kFractalBytes - bytes);
      std::memcpy(target, rows, bytes);
    }
  }
}

void BorrowedFractals::reclaim(const Execution &execution) {
  const isa::Range &written = execution.ranges[0];
  if (written.end() <= firstLent_ || written.start >= endOfLent_)
    return;
  const std::byte *startOfL1 = execution.operands[0] - written.start;
  firstLent_ = INT64_MAX;
  endOfLent_ = 0;
  for (int64_t fractal = 0; fractal < std::ssize(inL0A_); ++fractal) {
    if (!inL0A_[fractal])
      continue;
    const int64_t first = inL0A_[fractal] - startOfL1;
    if (first < written.end() && first + kFractalBytes > written.start) {
      std::memcpy(startOfL0A_ + fractal * kFractalBytes, std::exchange(inL0A_[fractal], nullptr),
                  kFractalBytes);
    } else {
      firstLent_ = std::min(firstLent_, first);
      endOfLent_ = std::max(endOfLent_, first + kFractalBytes);
    }
  }
}

/// With shadows only constants are borrowed, whose shadows are zero.
void BorrowedFractals::settle(const Execution &execution, int operand) {
  const isa::Range &range = execution.ranges[operand];
  Lenders &lenders = *lendersIn(range.memory);
  // A load3d leaves the rows past its last as they are.
  const bool replacesAll = !range.reads && execution.step.opcode != isa::Opcode::Load3d;
  range.forEachRun([&](int64_t start, int64_t bytes) {
    for (int64_t first = start - start % kFractalBytes; first < start + bytes; first += kFractalBytes) {
      const std::byte *lender = std::exchange(lenders[first / kFractalBytes], nullptr);
      if (!lender || (replacesAll && first >= start && first + kFractalBytes <= start + bytes))
        continue;
      std::memcpy(execution.operands[operand] + (first - range.start), lender, kFractalBytes);
      if (execution.shadows[operand])
        std::memset(execution.shadows[operand] + (first - range.start), 0, kFractalBytes);
    }
  });
}

} // namespace npuc::sim
