#pragma once

#include "simulator/timing/core_timeline.h"

#include <string>
#include <vector>

namespace npuc::sim {

/// A task as the timing model sees it.
struct TimedTask {
  /// The tasks that must end first. A negative entry stands for none.
  std::vector<int> after;
  /// Without code, these hold the task's duration already.
  TaskStatistics statistics;
  bool needsCpu = false;

  const isa::Executable *code = nullptr;
  std::string label;

  std::vector<CoreTimeline> timelines;
};

/// Launches each task once those before it have ended and enough cores are free. Tasks that run at
/// the same time share L2 and DRAM.
class TaskScheduler {
public:
  TaskScheduler(const Target &target, int64_t gmBytes) : target_(target), memory_(target, gmBytes) {}

  void preload(int64_t address, int64_t bytes) { memory_.preload(address, bytes); }
  void add(TimedTask task) { pending_.push_back(std::move(task)); }
  /// Runs the tasks that have been added to their end. Later ones start after that.
  void settle();

  /// Of the tasks that have been settled, in the order in which they were added.
  const std::vector<TaskStatistics> &statistics() const { return settled_; }

private:
  const Target &target_;
  MemorySystem memory_;
  std::vector<TimedTask> pending_;
  std::vector<TaskStatistics> settled_;
  double now_ = 0;
};

} // namespace npuc::sim
