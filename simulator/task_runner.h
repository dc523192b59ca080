#pragma once

#include "simulator/checker/core_checker.h"
#include "simulator/loaded_code.h"
#include "simulator/memories.h"
#include "simulator/timing/core_recording.h"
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

/// Executes the task in rounds. In each, the cores run side by side until they end or must wait for
/// another; then their atomic adds and cross-core flags take effect, in the order of the cores. So
/// nothing depends on the host's threads. With `area` the task is a prelude, whose cores take turns
/// within a round, and also wait when a poll has nothing new to find. With `known`, the steps are
/// neither verified nor recorded again.
TaskTrace runCores(const Task &task, LoadedCode &code, const Target &target, const std::vector<Core *> &cores,
                   SyncArea *area = nullptr, Recordings known = nullptr);

} // namespace npuc::sim
