#pragma once

#include "simulator/core_flags.h"
#include "simulator/timing/core_recording.h"
#include "simulator/timing/pipe_queue.h"

#include <span>
#include <vector>

namespace npuc::sim {

struct Later {
  double operator()(double first, double second) const { return std::max(first, second); }
};
using TimedFlags = CoreFlags<double, Later>;

/// What the cores of a running program share.
struct Surroundings {
  MemorySystem &memory;
  const isa::Executable &code;
  /// The program's place in requests.
  int launch;
  int stage;
  TimedFlags flags;
  /// Of the program's arguments.
  std::vector<int64_t> addresses;
  /// For each core of a prelude: when other cores can see each of its stores.
  std::vector<std::vector<double>> landings;
  /// Cores that may now be able to go on.
  std::vector<int> woken;
};

/// When each recorded step of one core starts and ends. The pipes run as far as they can, and stop only where
/// the shared memory system decides a time.
class CoreTimeline {
public:
  /// The recording outlives it.
  CoreTimeline(const CoreRecording &recording, int core, bool isTraced);

  void begin(double time);
  /// Runs until each pipe has finished, or waits for a transfer or another core. True the first
  /// time that all have finished.
  bool advance(Surroundings &surroundings);
  void complete(const MemorySystem::Completion &completion, Surroundings &surroundings);
  /// Once it has finished.
  double end() const;
  /// It has no transfer under way, but for a poll whose store has not been made.
  bool needsAnotherCore(const Surroundings &surroundings) const;

  /// The earliest instruction that has not started.
  std::optional<int> stuckAt() const;
  /// Adds this core's share to a task whose `start` is set.
  void addTo(TaskStatistics &statistics, bool isVectorCore) const;

private:
  using Kind = CoreRecording::Kind;
  using Event = CoreRecording::Event;
  struct PipeState {
    PipeQueue queue;
    /// The event of the transfer.
    int transfer = 0;
    /// When the pipe can start its next instruction, and when all earlier ones have ended.
    double free = 0;
    double done = 0;
  };
  /// One bit for each pipe.
  using Pipes = uint32_t;
  static Pipes bitOf(isa::Pipe pipe) { return 1U << isa::indexOf(pipe); }

  void noteWork(isa::Pipe pipe, int pc, double start, double end);
  void noteWait(const Event &event, double start, double end);
  bool issueNext(Surroundings &surroundings);
  bool enqueue(const Event &event, double time);
  bool runOnScalarPipe(const Event &event, double time, Surroundings &surroundings);
  bool testPoll(const Event &event, double time, const Surroundings &surroundings);
  bool startNext(isa::Pipe which, Surroundings &surroundings);
  /// False if the pipe could start nothing.
  bool startAll(isa::Pipe which, Surroundings &surroundings);
  /// When the event ends, if its own work would let it at `end`.
  double endOf(const Event &event, double start, double end);
  void raise(const Event &event, double time);
  void raiseAcrossCores(const Event &event, double time, Surroundings &surroundings) const;
  /// Takes the time at which the flag rose, if it has.
  std::optional<double> takeFlag(const Event &event);
  PipeState &stateOf(isa::Pipe pipe) { return pipes_[isa::indexOf(pipe)]; }

  const CoreRecording *recording_;
  std::span<const Event> events_;
  int core_;
  bool isTraced_;
  UnitFlags unitFlags_;
  TaskStatistics totals_;

  int issued_ = 0;
  bool finished_ = false;
  double scalarTime_ = 0;
  /// When the latest load from GM got its bytes.
  double lastLoad_ = 0;
  /// The poll that has had to go round again.
  std::optional<int> repeating_;
  isa::PerPipe<PipeState> pipes_;
  /// Those with instructions in their queue, and those that wait for a transfer or for a flag to rise.
  Pipes loaded_ = 0;
  Pipes transferring_ = 0;
  Pipes awaitingFlag_ = 0;
  /// Those of all the pipes' queues.
  std::vector<PipeQueue::Entry> entries_;
  /// When each flag rose. It is negative while the flag is down.
  std::vector<double> roseAt_;
  /// Flags that rose while they were up, with their times.
  std::vector<std::pair<int, double>> raisedAgain_;
};

} // namespace npuc::sim
