#include "runtime/profile.h"

#include <algorithm>

namespace npuc {

double cubeUse(const sim::TaskStatistics &statistics, const Target &target) {
  const double available = statistics.cycles * static_cast<double>(target.cores);
  return available > 0 ? statistics.busyCycles[isa::indexOf(isa::Pipe::Cube)] / available : 0;
}

double dmaUse(const sim::TaskStatistics &statistics) {
  return statistics.cycles > 0 ? statistics.busiestCycles[isa::indexOf(isa::Pipe::MTE2)] / statistics.cycles
                               : 0;
}

isa::Pipe limitingPipe(const sim::TaskStatistics &statistics) {
  return static_cast<isa::Pipe>(std::ranges::max_element(statistics.busiestCycles) -
                                statistics.busiestCycles.begin());
}

} // namespace npuc
