#pragma once

#include "simulator/isa/ranges.h"
#include "simulator/target.h"

namespace npuc::sim {

struct Cost {
  /// Cycles before the pipe can start its next instruction.
  double busy = 0;
  /// Further cycles until the result exists. A flag or a barrier waits for them.
  double latency = 0;
};

/// A transfer to or from GM costs nothing here: the memory system times it.
Cost costOf(const isa::Step &step, const isa::Ranges &ranges, const Target &target);

Cost costOfSync(const isa::Step &step, const Target &target);

/// Multiply-adds that the cube executes for the step, padding included.
int64_t issuedMacs(const isa::Step &step);

/// Cycles for the product of one fractal of L0A and one of L0B.
double cubeCyclesPerFractal(DType dtype);

/// Cycles for each fractal that load3d writes.
double load3dCyclesPerFractal(int64_t strideW, int64_t outputWidth, const Target &target);

/// How many times longer a repeat takes when its blocks are `blockStride` apart, because some
/// then fall in the same bank group.
int64_t bankConflictFactor(int64_t blockStride, int64_t blocks);

} // namespace npuc::sim
