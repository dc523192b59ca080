#pragma once

#include "simulator/checker/core_checker.h"
#include "simulator/loaded_code.h"
#include "simulator/memories.h"
#include "simulator/timing/timing_backlog.h"
#include "simulator/values/borrowed_fractals.h"

#include <optional>

namespace npuc::sim {

/// What a core keeps between tasks. An observer that is not wanted is absent.
struct Core {
  std::optional<Scratchpads> scratchpads;
  /// It goes with the scratchpads.
  std::optional<BorrowedFractals> borrowed;
  std::optional<CoreChecker> checker;
  /// Made by the first task that has range rules of its own.
  std::optional<Scratchpads> shadows;
};

/// What the cores of a task leave for the observers that look across cores.
struct TaskTrace {
  Recordings recordings;
  /// When checking. Each comes after all that happen before it.
  std::vector<GmAccess> gmAccesses;
  RangeStatus range;
};

struct TaskOptions {
  /// With it the task is a prelude, whose cores take turns within a round, and also wait when a poll has
  /// nothing new to find.
  SyncArea *area = nullptr;
  /// With them, the steps are neither verified nor recorded again.
  Recordings known = nullptr;
  /// Earlier tasks, which are timed beside the cores of one that is no prelude.
  TimingBacklog *timing = nullptr;
};

/// Executes the task in rounds. In each, the cores run side by side until they end or must wait for
/// another; then their atomic adds and cross-core flags take effect, in the order of the cores. So
/// nothing depends on the host's threads.
TaskTrace runCores(const Task &task, LoadedCode &code, const Target &target, const std::vector<Core *> &cores,
                   const TaskOptions &options);

} // namespace npuc::sim
