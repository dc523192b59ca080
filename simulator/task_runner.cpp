#include "simulator/task_runner.h"

#include "base/error.h"
#include "base/parallel.h"
#include "simulator/core_flags.h"
#include "simulator/isa/sequencer.h"
#include "simulator/loader.h"
#include "simulator/values/atomics.h"
#include "simulator/values/execute.h"

#include <algorithm>

namespace npuc::sim {
namespace {

using isa::Field;
using isa::Opcode;

/// One execution of a set_core_flag.
struct Signal {
  int core;
  int pc;
  int id;
  isa::Scope scope;
  Knowledge knowledge;
};

struct MergeSignals {
  Signal operator()(Signal first, const Signal &second) const {
    first.knowledge = merged(first.knowledge, second.knowledge);
    return first;
  }
};
using Flags = CoreFlags<Signal, MergeSignals>;

/// One core's way through its program.
class CoreRun {
public:
  CoreRun(const Task &task, const Target &target, Core &core, int index)
      : timeline(target, index, task.isTraced), task_(task), target_(target), core_(core), index_(index),
        sequencer_(task.code->programOf(index), task.code->indexWithinKind(index)) {
    if (core.checker)
      core.checker->beginTask(task, index);
  }

  bool canResume(const Flags &flags) const {
    const bool waits = held_ && held_->opcode == Opcode::WaitCoreFlag;
    return !ended_ && (!waits || flags.counter(index_, static_cast<int>((*held_)[Field::Id])) > 0);
  }

  void resume(Flags &flags) {
    withContext([&] { return position(); },
                [&] {
                  held_ = held_ ? held_ : sequencer_.next();
                  while (held_ && take(*held_, flags))
                    held_ = sequencer_.next();
                });
    ended_ = held_ == nullptr;
    if (ended_ && core_.checker)
      core_.checker->endTask();
  }

  bool hasEnded() const { return ended_; }
  std::string position() const { return describeInstruction(*task_.code, index_, sequencer_.position()); }

  CoreTimeline timeline;
  /// What the core has done in this round that other cores will see.
  std::vector<Signal> signals;
  AtomicAdds atomics;
  RangeFaults rangeFaults;

private:
  /// False if the step must wait for the end of the round.
  bool take(const isa::Step &step, Flags &flags) {
    verifyStep(step, target_);
    return infoOf(step.opcode).family == isa::Family::Sync ? synchronize(step, flags) : work(step);
  }

  bool synchronize(const isa::Step &step, Flags &flags) {
    static const isa::Ranges none;
    if (step.opcode == Opcode::WaitCoreFlag && !await(step, flags))
      return false;
    if (core_.checker)
      core_.checker->observe(step, none);
    timeline.recordSync(step);
    if (step.opcode == Opcode::SetCoreFlag)
      signals.push_back({index_, step.pc, static_cast<int>(step[Field::Id]),
                         static_cast<isa::Scope>(step[Field::Scope]),
                         core_.checker ? core_.checker->knowledge() : nullptr});
    return true;
  }

  bool work(const isa::Step &step) {
    const isa::Ranges ranges = isa::rangesOf(step);
    requireInBounds(step, ranges, target_, task_);
    const Operands operands = core_.scratchpads ? core_.scratchpads->locate(step, ranges, task_) : Operands();
    if (core_.scratchpads && atomics.hideFrom(ranges, operands))
      return false;
    if (core_.checker)
      core_.checker->observe(step, ranges);
    timeline.recordWork(step, ranges, task_);
    RangeFaults *faults = core_.countsRangeFaults ? &rangeFaults : nullptr;
    const int64_t found =
        core_.scratchpads ? computeValues({step, ranges, operands, target_.saturates, faults}) : 0;
    if (step.opcode == Opcode::Read)
      sequencer_.deliver(found);
    return true;
  }

  bool await(const isa::Step &step, Flags &flags) {
    const std::optional<Signal> signal = flags.take(index_, static_cast<int>(step[Field::Id]));
    if (signal && core_.checker)
      core_.checker->learn(signal->knowledge);
    return signal.has_value();
  }

  int64_t computeValues(const Execution &execution) {
    if (!execution.ranges[0].isAtomic)
      return execute(execution);
    atomics.defer(execution);
    return 0;
  }

  const Task &task_;
  const Target &target_;
  Core &core_;
  int index_;
  isa::Sequencer sequencer_;
  /// The step at which the core is suspended.
  const isa::Step *held_ = nullptr;
  bool ended_ = false;
};

class TaskRun {
public:
  TaskRun(const Task &task, const Target &target, const std::vector<Core *> &cores)
      : code_(*task.code), target_(target), cores_(cores), flags_(count(cores)) {
    runs_.reserve(cores.size());
    for (int index = 0; index < count(cores); ++index)
      runs_.emplace_back(task, target, *cores[index], index);
  }

  TaskTrace run() && {
    while (runRound()) {
    }
    for (CoreRun &run : runs_) {
      if (!run.hasEnded())
        fail(ErrorCode::Deadlock, "no core sets the flag that {} waits for", run.position());
      trace_.timelines.push_back(std::move(run.timeline));
      trace_.rangeFaults.add(run.rangeFaults);
    }
    if (const std::optional<Signal> left = flags_.leftOver(); left && cores_.front()->checker)
      fail(ErrorCode::FlagMisuse, "the task ends with a cross-core flag still up from {}", describe(*left));
    return std::move(trace_);
  }

private:
  bool runRound() {
    std::vector<int> ready;
    for (int index = 0; index < count(runs_); ++index)
      if (runs_[index].canResume(flags_))
        ready.push_back(index);
    parallelFor(count(ready), [&](int position) { runs_[ready[position]].resume(flags_); });
    for (const int index : ready) {
      runs_[index].atomics.commit();
      for (const Signal &signal : std::exchange(runs_[index].signals, {}))
        deliver(signal);
      if (cores_[index]->checker)
        cores_[index]->checker->moveGmAccessesTo(trace_.gmAccesses);
    }
    return !ready.empty();
  }

  void deliver(const Signal &signal) {
    const Meeting meeting =
        meetingOf(code_, static_cast<int>(target_.vectorCoresPerCube), signal.core, signal.scope);
    flags_.set(meeting, signal.core, signal.id, signal);
    for (int core = meeting.firstReceiver; core < meeting.firstReceiver + meeting.receivers; ++core)
      if (flags_.counter(core, signal.id) > isa::kMaxCoreFlagCount)
        fail(ErrorCode::FlagMisuse, "a cross-core flag counts to {}, and {} may raise it further",
             isa::kMaxCoreFlagCount, describe(signal));
  }

  std::string describe(const Signal &signal) const {
    return describeInstruction(code_, signal.core, signal.pc);
  }

  const isa::Executable &code_;
  const Target &target_;
  const std::vector<Core *> &cores_;
  Flags flags_;
  std::vector<CoreRun> runs_;
  TaskTrace trace_;
};

} // namespace

TaskTrace runCores(const Task &task, const Target &target, const std::vector<Core *> &cores) {
  return TaskRun(task, target, cores).run();
}

} // namespace npuc::sim
