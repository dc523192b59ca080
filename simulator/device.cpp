#include "simulator/device.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "simulator/checker/gm_checker.h"
#include "simulator/checker/launch_checker.h"
#include "simulator/loader.h"
#include "simulator/recording_cache.h"
#include "simulator/stream_order.h"
#include "simulator/task_runner.h"
#include "simulator/timing/timing_backlog.h"

#include <cstring>
#include <map>

namespace npuc::sim {
namespace {

TaskStatistics trafficOf(const CpuTask &task) {
  TaskStatistics statistics;
  for (const Argument &argument : task.reads)
    statistics.gmReadBytes += argument.bytes;
  for (const Argument &argument : task.writes) {
    if (!argument.writable)
      fail(ErrorCode::OutOfBounds, "the task writes to {}, which is read-only", quote(argument.name));
    statistics.gmWriteBytes += argument.bytes;
  }
  // Whatever is not an AI Core is taken to bypass L2.
  statistics.dramBytes = statistics.gmReadBytes + statistics.gmWriteBytes;
  return statistics;
}

std::vector<isa::Range> rangesOf(const CpuTask &task) {
  std::vector<isa::Range> ranges;
  ranges.reserve(task.reads.size() + task.writes.size());
  for (const Argument &argument : task.reads)
    ranges.push_back({.reads = true, .start = argument.address, .bytes = argument.bytes});
  for (const Argument &argument : task.writes)
    ranges.push_back({.writes = true, .start = argument.address, .bytes = argument.bytes});
  return ranges;
}

} // namespace

struct Device::State {
  State(const Target &chip, int64_t gmBytes, DeviceOptions chosen, int streams)
      : target(chip), options(chosen), cores(chip.cores + chip.vectorCores()), preludeCores(cores.size()),
        syncArea(chip, roundUp(gmBytes, L2Cache::kLineBytes), chosen.check), order(streams),
        gmChecker(streams > 1), launchChecker(target), recordings(chosen.values),
        timing(target, syncArea.argument().address + syncArea.argument().bytes) {}

  std::vector<Core *> coresFor(const isa::Executable &code, std::vector<Core> &all, bool needsValues) const;
  TimedProgram executePrelude(const Task &task);
  TaskTrace execute(const Task &task, LoadedCode &code);
  LoadedCode &load(const isa::Executable &code, std::optional<int> arguments);
  /// A task that needs no AI Core, and whose duration is known.
  void submitWhole(const CpuTask &task, const TaskStatistics &statistics, bool needsCpu);

  Target target;
  DeviceOptions options;
  std::vector<Core> cores;
  /// The same cores, with scratchpads that hold values in every run. No program reads what another left.
  std::vector<Core> preludeCores;
  SyncArea syncArea;
  StreamOrder order;
  GmChecker gmChecker;
  LaunchChecker launchChecker;
  RecordingCache recordings;
  /// By the executable and its count of arguments, of which a prelude has none to give.
  std::map<std::pair<const isa::Executable *, std::optional<int>>, LoadedCode> loaded;
  TimingBacklog timing;
};

std::vector<Core *> Device::State::coresFor(const isa::Executable &code, std::vector<Core> &all,
                                            bool needsValues) const {
  std::vector<Core *> chosen;
  for (int index = 0; index < code.coreCount(); ++index) {
    Core &core = all[placeOnChip(code, index, target)];
    if (needsValues && !core.scratchpads) {
      core.scratchpads.emplace(target);
      core.borrowed.emplace(target);
    }
    if (options.check && !core.checker)
      core.checker.emplace(target);
    chosen.push_back(&core);
  }
  return chosen;
}

LoadedCode &Device::State::load(const isa::Executable &code, std::optional<int> arguments) {
  if (!loaded.contains({&code, arguments}))
    arguments ? verifyExecutable(code, target, *arguments) : verifyPrelude(code, target);
  return loaded.try_emplace({&code, arguments}, code).first->second;
}

/// Its values are computed in every run, since they decide when its polling ends.
TimedProgram Device::State::executePrelude(const Task &task) {
  const isa::Executable &code = *task.prelude;
  const Task prelude{&code, {syncArea.argument()}};
  syncArea.beginPrelude(code.coreCount());
  return withContext([] { return "its prelude"; },
                     [&] {
                       LoadedCode &own = load(code, std::nullopt);
                       return TimedProgram(prelude,
                                           runCores(prelude, own, target, coresFor(code, preludeCores, true),
                                                    {.area = &syncArea})
                                               .recordings);
                     });
}

TaskTrace Device::State::execute(const Task &task, LoadedCode &code) {
  const std::vector<Core *> chosen = coresFor(*task.code, cores, options.values);
  const Recordings known = options.reusesSteps ? recordings.find(task) : nullptr;
  if (known && !options.values && !options.check) {
    timing.catchUp();
    return {known};
  }
  TaskTrace trace = runCores(task, code, target, chosen, {.known = known, .timing = &timing});
  if (!known)
    recordings.keep(task, trace.recordings);
  return trace;
}

void Device::State::submitWhole(const CpuTask &task, const TaskStatistics &statistics, bool needsCpu) {
  if (!options.times)
    return;
  StreamOrder::Known before = order.append(task.stream);
  if (options.check)
    gmChecker.checkTask(task, before);
  timing.add({.after = std::move(before),
              .statistics = statistics,
              .units = {0, 0, needsCpu ? 1 : 0},
              .pastL2 = rangesOf(task)},
             /*followsAll=*/false);
}

Device::Device(const Target &target, int64_t gmBytes, DeviceOptions options, int streams)
    : state_(std::make_unique<State>(target, gmBytes, options, streams)) {}

Device::~Device() = default;

void Device::noteHostWrite(const Argument &argument) {
  state_->gmChecker.noteHostWrite(argument);
}

void Device::upload(const Argument &argument) {
  noteHostWrite(argument);
  if (argument.bytes > 0)
    state_->timing.scheduler().invalidate(argument.address, argument.bytes);
}

void Device::checkHostRead(const Argument &argument) const {
  if (state_->options.check)
    state_->gmChecker.checkHostRead(argument);
}

void Device::preload(const Argument &argument) {
  state_->timing.scheduler().preload(argument.address, argument.bytes);
}

void Device::submit(const Task &task) {
  LoadedCode &code = state_->load(*task.code, count(task.arguments));
  if (!state_->options.times) {
    state_->execute(task, code);
    return;
  }
  StreamOrder::Known before = state_->order.append(task.stream);
  if (!task.sharesLaunch)
    state_->syncArea.beginLaunch();
  std::vector<TimedProgram> programs;
  if (task.prelude)
    programs.push_back(state_->executePrelude(task));
  TaskTrace trace = state_->execute(task, code);
  programs.emplace_back(task, trace.recordings);
  if (state_->options.check)
    state_->gmChecker.checkTask(task,
                                state_->launchChecker.admit(task, before, state_->syncArea.allHaveMet()),
                                std::move(trace.gmAccesses));
  state_->timing.add({.after = std::move(before),
                      .statistics = {.launchCycles = state_->target.launchCycles(), .range = trace.range},
                      .sharesLaunch = task.sharesLaunch,
                      .width = task.width,
                      .label = task.label,
                      .programs = std::move(programs)},
                     !state_->order.hasSeveralStreams());
}

void Device::submit(const CpuTask &task) {
  TaskStatistics statistics = trafficOf(task);
  const Target::CpuCosts &costs = state_->target.aiCpu;
  const double nanoseconds = static_cast<double>(task.operations) * costs.nsPerOperation +
                             static_cast<double>(statistics.dramBytes) / costs.gbPerSecond;
  statistics.cycles = (costs.launchUs + nanoseconds / 1000) * state_->target.clockMhz;
  statistics.activity.aiCpuCycles = statistics.cycles;
  state_->submitWhole(task, statistics, true);
  for (const Argument &written : task.writes)
    if (written.shadow)
      std::memset(written.shadow, 0, written.bytes);
}

void Device::copy(const Argument &source, const Argument &target, int stream) {
  ensure(source.bytes == target.bytes, "a copy fills its target");
  const CpuTask task{.reads = {source}, .writes = {target}, .label = "a copy", .stream = stream};
  TaskStatistics statistics = trafficOf(task);
  const double load = static_cast<double>(source.bytes) * (1 + state_->target.dram.writeCost);
  statistics.cycles = state_->target.launchCycles() + load / state_->target.dramBytesPerCycle();
  state_->submitWhole(task, statistics, false);
  if (state_->options.values && source.bytes > 0)
    std::memmove(target.data, source.data, source.bytes);
  if (target.shadow && source.bytes > 0)
    std::memmove(target.shadow, source.shadow, source.bytes);
}

void Device::test(const Argument &condition, int stream) {
  state_->submitWhole({.reads = {condition}, .label = "a test", .stream = stream},
                      {.cycles = state_->target.launchCycles()}, false);
}

void Device::record(int stream, int event) {
  state_->order.record(stream, event);
}

void Device::wait(int stream, int event) {
  state_->order.wait(stream, event);
}

std::vector<TaskStatistics> Device::finish(Schedule *schedule) {
  TaskScheduler &scheduler = state_->timing.scheduler();
  scheduler.settle();
  state_->order.join();
  state_->gmChecker.noteAllEnded();
  if (Schedule slots = scheduler.takeSchedule(); schedule)
    *schedule = std::move(slots);
  return scheduler.takeStatistics();
}

double Device::drain() {
  return state_->timing.scheduler().drain();
}

} // namespace npuc::sim
