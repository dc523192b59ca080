#pragma once

#include "simulator/timing/task_scheduler.h"

#include <deque>
#include <exception>
#include <mutex>

namespace npuc::sim {

/// Tasks whose steps are known, on their way to the scheduler. Timing is one thread's work, and may lag a
/// little behind the values, so it fills the time in which a thread has no core left to run. However it is
/// cut up, the scheduler does the same things in the same order.
class TimingBacklog {
public:
  TimingBacklog(const Target &target, int64_t gmBytes) : scheduler_(target, gmBytes) {}

  /// With `followsAll`, the task cannot overlap the earlier ones, which are then timed before it is added.
  void add(TimedTask task, bool followsAll) { entries_.push_back({std::move(task), followsAll}); }

  // Threads may call these two at once, and one of them then does nothing.
  void catchUp();
  void workWhile(const TaskScheduler::Condition &goesOn);

  /// With every task added to it. Fails if timing one of them has.
  TaskScheduler &scheduler();

private:
  struct Entry {
    TimedTask task;
    bool followsAll;
  };

  TaskScheduler scheduler_;
  std::deque<Entry> entries_;
  std::mutex isWorking_;
  /// It waits, since it would seem to be about the task whose values are being computed.
  std::exception_ptr error_;
};

} // namespace npuc::sim
