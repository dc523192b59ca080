#pragma once

#include "simulator/timing/launch.h"

#include <deque>
#include <functional>
#include <set>
#include <vector>

namespace npuc::sim {

/// Begins each launch once the tasks before it have ended and enough cores are free. Launches that run
/// at the same time share L2 and DRAM.
class TaskScheduler {
public:
  TaskScheduler(const Target &target, int64_t gmBytes);

  void preload(int64_t address, int64_t bytes) { memory_.preload(address, bytes); }
  void invalidate(int64_t address, int64_t bytes) {
    memory_.bypass({.writes = true, .start = address, .bytes = bytes});
  }
  void add(TimedTask task);

  /// Once it is false, the next two stop and return false. A later call goes on from there.
  using Condition = std::function<bool()>;
  static bool always() { return true; }
  /// Runs the tasks that have been added to their end. Later ones start after that.
  bool settle(const Condition &goesOn = always);
  /// The next task will share the latest launch. Runs for as long as that task can change nothing.
  bool runAhead(const Condition &goesOn);
  /// After `settle`: the cycles that writing back L2's dirty lines would take.
  double drain() { return memory_.drain(); }

  /// Of the tasks that have been settled since the last call, in the order in which they were added. Later
  /// ones count their time from zero again.
  std::vector<TaskStatistics> takeStatistics();
  /// Likewise their launches.
  Schedule takeSchedule() { return std::exchange(schedule_, {}); }
  /// When the last of them ended.
  double now() const { return now_; }

private:
  enum class Phase : uint8_t { Waiting, Running, Ending, Ended };
  struct Entry {
    Launch launch;
    Phase phase = Phase::Waiting;
    Units held{};
    /// The launches that need no further look until this one has ended.
    std::vector<int> parked = {};
  };

  void closeLatest();
  Slot slotOf(int index) const;
  std::optional<int> awaitedBy(const Launch &launch) const;
  void beginReady(double now);
  void noteIfEnding(int index);
  /// False if nothing is left to happen.
  bool takeNextEvent();

  const Target &target_;
  MemorySystem memory_;
  Units free_;
  std::vector<TaskStatistics> settled_;
  Schedule schedule_;
  int settledCount_ = 0;
  double now_ = 0;

  /// What has not been settled. It is timed on a clock that starts at zero.
  std::deque<Entry> launches_;
  std::vector<int> launchOfTask_;
  std::set<int> waiting_;
  /// Launches whose end is known and still to come.
  std::set<std::pair<double, int>> ends_;
};

} // namespace npuc::sim
