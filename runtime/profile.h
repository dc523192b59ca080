#pragma once

#include "simulator/target.h"
#include "simulator/task.h"

namespace npuc {

/// The share of the time, launch included, in which the chip's cubes were busy.
double cubeUse(const sim::TaskStatistics &statistics, const Target &target);

/// Likewise for the copies from GM, on the core that had the most of them.
double dmaUse(const sim::TaskStatistics &statistics);

/// The pipe that was busy longest on any core. For MTE2 and MTE3 that includes waiting for DRAM.
isa::Pipe limitingPipe(const sim::TaskStatistics &statistics);

} // namespace npuc
