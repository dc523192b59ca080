#pragma once

#include "base/blob.h"
#include "simulator/isa/ranges.h"
#include "simulator/target.h"
#include "simulator/task.h"

namespace npuc::sim {

/// Fails unless every operand of the step is aligned and lies within its scratchpad or argument.
void requireInBounds(const isa::Step &step, const isa::Ranges &ranges, const Target &target,
                     const Task &task);

/// The first byte of each operand, in the order of `isa::Ranges`.
using Operands = std::array<std::byte *, 4>;

/// The bytes of one core's scratchpads.
class Scratchpads {
public:
  explicit Scratchpads(const Target &target) : target_(target) {}

  /// The ranges have passed `requireInBounds`. `inGm` is the side of an argument that goes with these bytes.
  Operands locate(const isa::Step &step, const isa::Ranges &ranges, const Task &task,
                  std::byte *Argument::*inGm = &Argument::data);

private:
  /// Each is made when it is first used.
  std::byte *startOf(isa::Memory memory);

  const Target &target_;
  isa::PerScratchpad<Bytes> memories_;
};

} // namespace npuc::sim
