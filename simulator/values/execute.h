#pragma once

#include "simulator/memories.h"
#include "simulator/values/overflow.h"

namespace npuc::sim {

/// One instruction, ready to act on bytes.
struct Execution {
  const isa::Step &step;
  const isa::Ranges &ranges;
  Operands operands;
  RangeRules rules;
  RangeStatus &status;
  /// Where the shadow of each operand starts. Null unless the rules can keep anything.
  Operands shadows{};
  /// For an mmad: where each fractal of its operands really lies, or null if in L0.
  const std::byte *const *leftLenders = nullptr;
  const std::byte *const *rightLenders = nullptr;

  /// The shadow of one of an operand's bytes.
  std::byte *shadowOf(int operand, const std::byte *stored) const {
    return shadows[operand] + (stored - operands[operand]);
  }
};

/// Gives the instruction's result its value. For a `read`, returns the number that it finds.
int64_t execute(const Execution &execution);

/// Fills the `m` by `n` sums of the step with one row of accumulators.
void startFromBias(const isa::Step &step, const std::byte *row, std::byte *sums);

// The families, each in the file of its unit.
void executeCopy(const Execution &execution);
void executeCopyToNz(const Execution &execution);
void executeLoadBias(const Execution &execution);
void executeBroadcastBias(const Execution &execution);
void executeFixpipe(const Execution &execution);
void executeSpread(const Execution &execution);
void executeGather(const Execution &execution);
void executeSort(const Execution &execution);
void executeMerge(const Execution &execution);
void executeLoad2d(const Execution &execution);
void executeLoadSparse(const Execution &execution);
void executeLoad3d(const Execution &execution);
void executeTranspose(const Execution &execution);
/// `vcopy`, `vfill` and `vsel`, which move bits of any type.
void executeLaneMove(const Execution &execution);
void executeMmad(const Execution &execution);
void executeDrain(const Execution &execution);
/// Lanewise arithmetic in f16 and f32.
void executeLanewise(const Execution &execution);
void executeIntegerLanes(const Execution &execution);
/// Conversions other than between f16 and f32, and roundings.
void executeConversion(const Execution &execution);
void executeReduce(const Execution &execution);

} // namespace npuc::sim
