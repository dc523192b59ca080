#pragma once

#include "simulator/sync_area.h"
#include "simulator/task.h"
#include "simulator/timing/costs.h"
#include "simulator/timing/memory_system.h"
#include "simulator/timing/unit_flags.h"

#include <memory>
#include <vector>

namespace npuc::sim {

/// The steps that one core has taken through a program, each with its cost. It knows neither when they ran
/// nor where the task's arguments lie, so it serves every task that takes the same steps.
class CoreRecording {
public:
  enum class Kind : uint8_t { Work, Transfer, SetFlag, WaitFlag, Barrier, SetCoreFlag, WaitCoreFlag, Poll };
  struct Event {
    Kind kind;
    isa::Pipe pipe;
    isa::Scope scope;
    /// The pipe that sets a flag, and the one that waits for it.
    isa::Pipe from;
    isa::Pipe to;
    int pc;
    /// A cross-core flag's id, or a place among the flags, `transfers` or `polls`.
    int subject;
    float issueCycles;
    float busy;
    float latency;
    /// Its number among the instructions with a unit flag, or -1.
    int unit = -1;

    bool operator==(const Event &) const = default;
  };
  struct Transfer {
    MemorySystem::Access access;
    int argument;
  };
  struct Poll {
    /// The first event of the pass.
    int first;
    StoreCounts awaited;
  };

  explicit CoreRecording(const Target &core) : target(core), unitFlags(core.cubeLatency) {}

  void recordWork(const isa::Step &step, const isa::Ranges &ranges);
  void recordSync(const isa::Step &step);
  /// A test that enters a `while`, or goes round it again. Only the last pass is kept.
  void recordPass(const isa::Step &step);
  /// The test that leaves it. In time, that pass repeats until its load comes after the awaited stores.
  void recordExit(const isa::Step &step, StoreCounts awaited);
  void recordEnd(int64_t scalarInstructions);
  /// Once both have ended. Cores mostly differ only in their transfers, and then one list of events serves.
  void shareEventsWith(const CoreRecording &other);

  const std::vector<Event> &events() const { return *events_; }

  const Target &target;
  std::vector<Transfer> transfers;
  std::vector<Poll> polls;
  /// Of those between pipes that it uses.
  int flagCount = 0;
  /// Without their times.
  UnitFlags unitFlags;
  double trailingCycles = 0;
  /// All that does not depend on time.
  TaskStatistics totals;

private:
  Event &record(const isa::Step &step, isa::Pipe pipe, const Cost &cost);

  std::shared_ptr<std::vector<Event>> events_ = std::make_shared<std::vector<Event>>();
  /// While recording: by its number, one more than a flag's place among those that are used.
  std::vector<uint16_t> placesOfFlags_;
  /// While a pass is being recorded, its first event.
  std::optional<int> passStart_;
};

/// One for each core of a task.
using Recordings = std::shared_ptr<const std::vector<CoreRecording>>;

} // namespace npuc::sim
