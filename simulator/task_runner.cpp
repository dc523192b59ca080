#include "simulator/task_runner.h"

#include "base/error.h"
#include "base/job.h"
#include "base/parallel.h"
#include "simulator/core_flags.h"
#include "simulator/isa/sequencer.h"
#include "simulator/loader.h"
#include "simulator/values/atomics.h"
#include "simulator/values/execute.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <atomic>

namespace npuc::sim {
namespace {

using isa::Field;
using isa::Opcode;
using Steps = isa::DecodedProgram::Steps;

/// One execution of a set_core_flag.
struct Signal {
  int core;
  int pc;
  int id;
  isa::Scope scope;
  Knowledge knowledge;
  /// In a prelude.
  Arrivals heard;
};

struct MergeSignals {
  Signal operator()(Signal first, const Signal &second) const {
    first.knowledge = merged(first.knowledge, second.knowledge);
    merge(first.heard, second.heard);
    return first;
  }
};
using Flags = CoreFlags<Signal, MergeSignals>;

/// One core's way through its program.
class CoreRun {
public:
  /// `recording` is null if the steps are known.
  CoreRun(const Task &task, LoadedCode &code, const Target &target, Core &core, int index, SyncArea *area,
          CoreRecording *recording)
      : recording_(recording), task_(task), target_(target), core_(core), index_(index), area_(area),
        sequencer_(code.programOf(index, recording || core.checker ? Steps::All : Steps::ForValues),
                   task.code->indexWithinKind(index), task.scalars) {
    if (core.checker)
      core.checker->beginTask(task, index);
    if (task.rangeRules && !core.shadows)
      core.shadows.emplace(target);
  }

  bool canResume(const Flags &flags) const {
    if (held_ && held_->opcode == Opcode::While)
      return polledAt_ != area_->storeCount();
    const bool waits = held_ && held_->opcode == Opcode::WaitCoreFlag;
    return !ended_ && (!waits || flags.counter(index_, static_cast<int>((*held_)[Field::Id])) > 0);
  }

  void resume(Flags &flags) {
    constexpr int64_t kInstructionsBetweenChecks = 1024;
    withContext([&] { return position(); },
                [&] {
                  held_ = held_ ? held_ : sequencer_.next();
                  for (int64_t taken = 1; held_ && take(*held_, flags); ++taken) {
                    if (taken % kInstructionsBetweenChecks == 0)
                      stopIfCancelled();
                    held_ = sequencer_.next();
                  }
                });
    ended_ = held_ == nullptr;
    if (ended_ && recording_)
      recording_->recordEnd(sequencer_.trailingInstructions());
    if (ended_ && core_.checker)
      core_.checker->endTask();
  }

  bool hasEnded() const { return ended_; }
  bool isPolling() const { return polledAt_.has_value(); }
  std::string position() const { return describeInstruction(*task_.code, index_, sequencer_.position()); }

  /// What the core has done in this round that other cores will see.
  std::vector<Signal> signals;
  AtomicAdds atomics;
  RangeStatus range;

private:
  /// False if the step must wait for the end of the round.
  bool take(const isa::Step &step, Flags &flags) {
    if (recording_)
      verifyStep(step, target_);
    if (step.opcode == Opcode::While)
      return poll(step);
    return infoOf(step.opcode).family == isa::Family::Sync ? synchronize(step, flags) : work(step);
  }

  bool poll(const isa::Step &step) {
    if (step[Field::A] == 0) {
      StoreCounts awaited =
          std::exchange(polledAt_, std::nullopt) ? area_->endPolling(index_) : StoreCounts();
      recording_->recordExit(step, std::move(awaited));
      return true;
    }
    if (std::exchange(polledAt_, area_->storeCount()) == area_->storeCount())
      return false;
    area_->beginPass(index_);
    recording_->recordPass(step);
    return true;
  }

  bool synchronize(const isa::Step &step, Flags &flags) {
    static const isa::Ranges none;
    if (step.opcode == Opcode::WaitCoreFlag && !await(step, flags))
      return false;
    if (core_.checker)
      core_.checker->observe(step, none);
    if (recording_)
      recording_->recordSync(step);
    if (step.opcode == Opcode::SetCoreFlag)
      signals.push_back({index_, step.pc, static_cast<int>(step[Field::Id]),
                         static_cast<isa::Scope>(step[Field::Scope]),
                         core_.checker ? core_.checker->knowledge() : nullptr,
                         area_ ? area_->heardBy(index_) : Arrivals()});
    return true;
  }

  bool work(const isa::Step &step) {
    const isa::Ranges ranges = isa::rangesOf(step);
    if (recording_)
      requireInBounds(step, ranges, target_, task_);
    const Operands operands = core_.scratchpads ? core_.scratchpads->locate(step, ranges, task_) : Operands();
    if (core_.scratchpads && atomics.hideFrom(ranges, operands))
      return false;
    if (core_.checker)
      core_.checker->observe(step, ranges);
    if (area_)
      area_->observe(index_, step, ranges);
    if (recording_)
      recording_->recordWork(step, ranges);
    const int64_t found = core_.scratchpads ? computeValues(step, ranges, operands) : 0;
    if (step.opcode == Opcode::Read)
      sequencer_.deliver(found);
    return true;
  }

  bool await(const isa::Step &step, Flags &flags) {
    const std::optional<Signal> signal = flags.take(index_, static_cast<int>(step[Field::Id]));
    if (signal && core_.checker)
      core_.checker->learn(signal->knowledge);
    if (signal && area_)
      area_->hear(index_, signal->heard);
    return signal.has_value();
  }

  int64_t computeValues(const isa::Step &step, const isa::Ranges &ranges, const Operands &operands) {
    Execution execution{step, ranges, operands, task_.rangeRules.value_or(RangeRules{target_.saturates}),
                        range};
    execution.rules.saturates &= target_.saturates || !task_.code->isVectorCore(index_);
    if (task_.rangeRules)
      execution.shadows = core_.shadows->locate(step, ranges, task_, &Argument::shadow);
    const bool readsConstant = ranges[1].memory == isa::Memory::GM && !ranges[1].isEmpty() &&
                               task_.arguments[step[Field::Argument]].isConstant;
    if (core_.borrowed->intercept(execution, readsConstant))
      return 0;
    if (!execution.ranges[0].isAtomic)
      return execute(execution);
    atomics.defer(execution);
    return 0;
  }

  CoreRecording *recording_;
  const Task &task_;
  const Target &target_;
  Core &core_;
  int index_;
  SyncArea *area_;
  isa::Sequencer sequencer_;
  /// The step at which the core is suspended.
  const isa::Step *held_ = nullptr;
  bool ended_ = false;
  /// Within a `while`: how many stores the sync area had when this pass began.
  std::optional<int64_t> polledAt_;
};

class TaskRun {
public:
  TaskRun(const Task &task, LoadedCode &code, const Target &target, const std::vector<Core *> &cores,
          const TaskOptions &options)
      : code_(*task.code), target_(target), cores_(cores), timing_(options.timing), flags_(count(cores)) {
    const Recordings &known = options.known;
    runs_.reserve(cores.size());
    recordings_->reserve(known ? 0 : cores.size());
    for (int index = 0; index < count(cores); ++index) {
      const Target &own = target.ofCore(code_.isVectorCore(index));
      runs_.emplace_back(task, code, own, *cores[index], index, options.area,
                         known ? nullptr : &recordings_->emplace_back(own));
    }
    trace_.recordings = known ? known : recordings_;
  }

  TaskTrace run() && {
    while (runRound()) {
    }
    for (CoreRun &run : runs_) {
      if (!run.hasEnded())
        fail(ErrorCode::Deadlock, "no core {} that {} waits for",
             run.isPolling() ? "makes the store" : "sets the flag", run.position());
      trace_.range.add(run.range);
    }
    if (const std::optional<Signal> left = flags_.leftOver(); left && cores_.front()->checker)
      fail(ErrorCode::FlagMisuse, "the task ends with a cross-core flag still up from {}", describe(*left));
    for (int index = 1; index < count(*recordings_); ++index)
      (*recordings_)[index].shareEventsWith((*recordings_)[index - 1]);
    return std::move(trace_);
  }

private:
  bool runRound() {
    std::vector<int> ready;
    for (int index = 0; index < count(runs_); ++index)
      if (runs_[index].canResume(flags_))
        ready.push_back(index);
    if (ready.empty())
      return false;
    if (timing_)
      resumeSideBySide(ready);
    else
      std::ranges::for_each(ready, [&](int index) { runs_[index].resume(flags_); });
    for (const int index : ready) {
      runs_[index].atomics.commit(runs_[index].range);
      for (const Signal &signal : std::exchange(runs_[index].signals, {}))
        deliver(signal);
      if (cores_[index]->checker)
        cores_[index]->checker->moveGmAccessesTo(trace_.gmAccesses);
    }
    return true;
  }

  /// Before the cores comes the timing that cannot wait, and after them what fits until the last has stopped.
  void resumeSideBySide(const std::vector<int> &ready) {
    std::atomic<int> running = count(ready);
    parallelFor(count(ready) + 2, [&](int job) {
      if (job == 0)
        return timing_->catchUp();
      if (job > count(ready))
        return timing_->workWhile([&] { return running > 0; });
      const auto stop = llvm::make_scope_exit([&] { --running; });
      runs_[ready[job - 1]].resume(flags_);
    });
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
  TimingBacklog *timing_;
  Flags flags_;
  /// Empty if the steps are known.
  std::shared_ptr<std::vector<CoreRecording>> recordings_ = std::make_shared<std::vector<CoreRecording>>();
  std::vector<CoreRun> runs_;
  TaskTrace trace_;
};

} // namespace

TaskTrace runCores(const Task &task, LoadedCode &code, const Target &target, const std::vector<Core *> &cores,
                   const TaskOptions &options) {
  return TaskRun(task, code, target, cores, options).run();
}

} // namespace npuc::sim
