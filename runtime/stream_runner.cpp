#include "runtime/stream_runner.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/job.h"
#include "base/limits.h"
#include "base/text.h"
#include "runtime/defined_parts.h"
#include "runtime/lengths.h"
#include "runtime/value_dependence.h"

#include <cstring>

namespace npuc {
namespace {

using Kind = StreamStep::Kind;

template <typename T>
T read(const sim::Argument &scalar) {
  T value{};
  std::memcpy(&value, scalar.data, sizeof value);
  return value;
}

sim::Argument sliceOf(sim::Argument stack, int64_t index, int64_t bytes) {
  if (index >= stack.bytes / bytes)
    fail(ErrorCode::OutOfBounds, "{} has no room for pass {}; compile with a larger --max-length",
         quote(stack.name), index);
  stack.address += index * bytes;
  stack.data = stack.data ? stack.data + index * bytes : nullptr;
  stack.shadow = stack.shadow ? stack.shadow + index * bytes : nullptr;
  stack.bytes = bytes;
  return stack;
}

class StreamRunner {
public:
  StreamRunner(const Artifact &artifact, sim::Device &device, const std::vector<sim::Argument> &buffers,
               Intervals lengths, bool withValues, const Probes &probes)
      : artifact_(artifact), device_(device), buffers_(buffers), lengths_(std::move(lengths)),
        withValues_(withValues), probes_(probes) {
    lengths_.merge(lengthsReadBy(artifact.stream));
  }

  RunResult run() && {
    run(artifact_.stream, 0);
    sim::Schedule schedule;
    RunResult result = resultOf(device_.finish(&schedule));
    result.schedule = std::move(schedule);
    result.total.writeBackCycles = device_.drain();
    return result;
  }

private:
  RunResult resultOf(const std::vector<sim::TaskStatistics> &tasks) const {
    RunResult result;
    for (int task = 0; task < count(tasks); ++task) {
      if (kernelOfTask_[task]) {
        const Artifact::Kernel &kernel = artifact_.kernels[*kernelOfTask_[task]];
        const int64_t macs =
            kernel.macsFormula.empty() ? kernel.usefulMacs : valueOfLength(kernel.macsFormula, lengths_);
        result.kernels.push_back({*kernelOfTask_[task], tasks[task], macs});
      } else {
        result.control.cycles += tasks[task].cycles;
        result.control.addWork(tasks[task]);
      }
      result.total.cycles = std::max(result.total.cycles, tasks[task].end());
      result.total.addWork(tasks[task]);
    }
    return result;
  }
  void run(const Stream &stream, int64_t pass) {
    for (auto step = stream.begin(); step != stream.end(); ++step) {
      if (step->kind == Kind::Launch && !step->sharesLaunch)
        width_ =
            widthOf({step, std::find_if_not(step + 1, stream.end(), std::mem_fn(&StreamStep::sharesLaunch))});
      withContext([&] { return describe(*step); }, [&] { take(*step, pass); });
    }
  }

  sim::LaunchWidth widthOf(std::span<const StreamStep> launch) const {
    sim::LaunchWidth width{0, 0};
    const auto include = [&](const isa::Executable &code) {
      width = {std::max(width.cores, code.cores), std::max(width.vectorCores, code.vectorCores)};
    };
    for (const StreamStep &step : launch) {
      if (const Artifact::Kernel &kernel = artifact_.kernels[step.kernel];
          kernel.engine == Artifact::Engine::AiCore)
        include(artifact_.programs[kernel.program]);
      if (step.prelude)
        include(*preludeOf(step));
    }
    return width;
  }

  std::string describe(const StreamStep &step) const {
    if (step.kind == Kind::Launch)
      return describeKernel(artifact_, step.kernel);
    return step.bodies.empty() ? "the task stream" : "node " + quote(step.text);
  }

  const sim::Argument &buffer(const StreamStep &step, int index) const {
    return buffers_[step.buffers[index]];
  }

  void take(const StreamStep &step, int64_t pass) {
    switch (step.kind) {
    case Kind::Launch:
      return launch(step);
    case Kind::Copy:
      return copy(step, buffer(step, 1));
    case Kind::Append:
      return copy(step, sliceOf(buffer(step, 1), pass, buffer(step, 0).bytes));
    case Kind::Record:
      return device_.record(step.stream, step.event);
    case Kind::Wait:
      return device_.wait(step.stream, step.event);
    case Kind::Branch:
      return run(step.bodies[takesFirstBranch(step) ? 0 : 1], pass);
    case Kind::Loop:
      return loop(step);
    case Kind::ReadLength:
      return readLength(step);
    case Kind::Fault:
      fail(ErrorCode::ShapeMismatch, "{}", printable(step.text));
    }
  }

  const isa::Executable *preludeOf(const StreamStep &step) const {
    return step.prelude ? &artifact_.preludes[*step.prelude] : nullptr;
  }

  void launch(const StreamStep &step) {
    reportProgress("run", step.kernel, count(artifact_.kernels));
    kernelOfTask_.emplace_back(step.kernel);
    const Artifact::Kernel &kernel = artifact_.kernels[step.kernel];
    std::vector<sim::Argument> arguments;
    arguments.reserve(kernel.arguments.size());
    for (const int index : kernel.arguments)
      arguments.push_back(buffers_[index]);

    if (kernel.engine == Artifact::Engine::AiCore)
      device_.submit(sim::Task{&artifact_.programs[kernel.program], arguments, describe(step),
                               preludeOf(step), step.stream, step.sharesLaunch,
                               probes_.isTraced && probes_.isTraced(step.kernel), rangeRulesOf(step),
                               scalarsOf(kernel), width_});
    else
      launchOnCpu(step, artifact_.cpuPrograms[kernel.program], arguments);
    if (withValues_ && probes_.afterKernel)
      probes_.afterKernel(step.kernel, arguments, lengths_);
  }

  std::vector<int64_t> scalarsOf(const Artifact::Kernel &kernel) const {
    std::vector<int64_t> scalars;
    scalars.reserve(kernel.lengths.size());
    for (const std::string &length : kernel.lengths)
      scalars.push_back(valueOfLength(length, lengths_));
    return scalars;
  }

  std::optional<sim::RangeRules> rangeRulesOf(const StreamStep &step) const {
    return probes_.rangeRules ? std::optional(probes_.rangeRules(step.kernel)) : std::nullopt;
  }

  void launchOnCpu(const StreamStep &step, const CpuProgram &program,
                   const std::vector<sim::Argument> &arguments) {
    const int64_t operations = program.operationsFormula.empty()
                                   ? program.operations
                                   : std::max<int64_t>(valueOfLength(program.operationsFormula, lengths_), 0);
    sim::CpuTask task{{}, {}, operations, describe(step), step.stream};
    for (int index = 0; index < count(arguments); ++index) {
      const int result = index - count(program.inputs);
      const CpuProgram::Type &type = program.typeOf(result < 0 ? index : program.results[result]);
      std::ranges::move(definedParts(arguments[index], type.dtype, type.shape, type.format,
                                     realShapeOf(type.shape, type.lengths, lengths_)),
                        std::back_inserter(result < 0 ? task.reads : task.writes));
    }
    device_.submit(task);
    if (withValues_)
      execute(program, arguments, lengths_);
  }

  void copy(const StreamStep &step, const sim::Argument &target) {
    kernelOfTask_.emplace_back();
    device_.copy(buffer(step, 0), target, step.stream);
  }

  void test(const StreamStep &step, const sim::Argument &condition) {
    kernelOfTask_.emplace_back();
    device_.test(condition, step.stream);
  }

  void readLength(const StreamStep &step) {
    test(step, buffer(step, 0));
    const int64_t length =
        withValues_ ? std::clamp<int64_t>(read<int32_t>(buffer(step, 0)), 0, step.trips) : step.trips;
    lengths_[step.text] = {length, length};
  }

  bool takesFirstBranch(const StreamStep &step) {
    test(step, buffer(step, 0));
    return withValues_ ? read<uint8_t>(buffer(step, 0)) != 0 : !isFault(step.bodies.front());
  }

  bool makesPass(const StreamStep &step, int64_t pass) {
    device_.checkHostRead(buffer(step, 0));
    test(step, buffer(step, 1));
    if (withValues_)
      return pass < read<int64_t>(buffer(step, 0)) && read<uint8_t>(buffer(step, 1)) != 0;
    return pass < step.trips;
  }

  void loop(const StreamStep &step) {
    const sim::Argument &counter = buffer(step, 2);
    for (int64_t pass = 0; makesPass(step, pass); ++pass) {
      stopIfCancelled();
      requireWithin(Limit::LoopPasses, ++passesMade_);
      device_.noteHostWrite(counter);
      if (withValues_)
        std::memcpy(counter.data, &pass, sizeof pass);
      run(step.bodies.front(), pass);
    }
  }

  const Artifact &artifact_;
  sim::Device &device_;
  const std::vector<sim::Argument> &buffers_;
  Intervals lengths_;
  bool withValues_;
  const Probes &probes_;
  /// Of the latest launch.
  sim::LaunchWidth width_;
  int64_t passesMade_ = 0;
  /// For each task that the device has been given. Tests and copies have none.
  std::vector<std::optional<int>> kernelOfTask_;
};

} // namespace

RunResult runStream(const Artifact &artifact, sim::Device &device, const std::vector<sim::Argument> &buffers,
                    const Intervals &lengths, bool withValues, const Probes &probes) {
  return StreamRunner(artifact, device, buffers, lengths, withValues, probes).run();
}

} // namespace npuc
