#pragma once

#include "simulator/isa/instruction.h"
#include "simulator/number_range.h"

#include <algorithm>
#include <climits>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace npuc::sim {

/// A stretch of GM that a task may touch. Instructions address GM by argument and offset.
struct Argument {
  std::string name;
  /// Tells apart buffers that hold the same address at different times.
  int buffer = 0;
  int64_t address = 0;
  int64_t bytes = 0;
  bool writable = false;
  /// Where the host keeps these bytes; unused in a run without values.
  std::byte *data = nullptr;
  /// As many bytes again, in a run that keeps what fp16 cannot hold.
  std::byte *shadow = nullptr;
  /// Its bytes stay where and as they are for as long as the device lives.
  bool isConstant = false;
};

/// The most cores of each kind that any program of a launch has.
struct LaunchWidth {
  int cores = INT_MAX;
  int vectorCores = INT_MAX;
};

/// One kernel on the AI Cores.
struct Task {
  /// It outlives the device, and does not change.
  const isa::Executable *code;
  std::vector<Argument> arguments;
  /// What a finding calls the task.
  std::string label;
  /// The cores run this first, if there is one. Its only argument is the device's sync area.
  const isa::Executable *prelude = nullptr;
  int stream = 0;
  /// It needs no launch: each core goes straight on from the previous task, whatever the others do.
  bool sharesLaunch = false;
  /// Its statistics get an interval for each instruction.
  bool isTraced = false;
  /// In place of the chip's own. The arguments then have shadows.
  std::optional<RangeRules> rangeRules;
  /// Each core finds these in the registers after that of its own index.
  std::vector<int64_t> scalars;
  /// Of the launch that it begins. It changes no result, but lets timing go on before the last task has come.
  LaunchWidth width = {};
};

/// Work on the AI CPU, which reads and writes whole arguments. Its values are the caller's affair.
struct CpuTask {
  std::vector<Argument> reads;
  std::vector<Argument> writes;
  int64_t operations = 0;
  std::string label;
  int stream = 0;
};

/// A time in which one pipe of one core works on an instruction, or waits at it.
struct Interval {
  int core;
  isa::Pipe pipe;
  int pc;
  bool waits;
  /// In cycles from the start of the task.
  double start;
  double end;
};

/// The events that take energy, beside the scalar pipe's cycles and DRAM's bytes.
struct Activity {
  /// Of 8, 16 and 32 bits.
  std::array<double, 3> macs{};
  /// Of lanes of 16 bits or fewer, and of 32 or more.
  std::array<double, 2> laneCycles{};
  /// Read and written.
  isa::PerScratchpad<double> bytes{};
  double l2Bytes = 0;
  double aiCpuCycles = 0;

  void add(const Activity &other);
};

struct TaskStatistics {
  /// When the launch began, or the task before it in that launch ended, and the time from then to the
  /// end of the slowest core.
  double start = 0;
  double cycles = 0;
  /// The part of that before the first core began the task's own program.
  double launchCycles = 0;
  /// Its launch, in the schedule of the run.
  int slot = 0;
  /// Only for a whole run: the time that L2 then takes to write back its dirty lines.
  double writeBackCycles = 0;
  /// Summed over the cores, and of the core on which each pipe was busiest.
  isa::PerPipe<double> busyCycles{};
  isa::PerPipe<double> busiestCycles{};
  /// The part of `busyCycles` that is on vector cores.
  isa::PerPipe<double> vectorCoreCycles{};
  /// Summed over the cores: how long each pipe waited for the flags of each other. The scalar pipe
  /// waits for itself at a cross-core flag.
  isa::PerPipe<isa::PerPipe<double>> waitCycles{};
  /// Those that went to the pipes, flags included.
  int64_t instructions = 0;
  int64_t issuedMacs = 0;
  int64_t gmReadBytes = 0;
  int64_t gmWriteBytes = 0;
  int64_t dramBytes = 0;
  /// In whole requests: what was read from GM, and the part of it that L2 lacked.
  int64_t l2ReadBytes = 0;
  int64_t l2MissBytes = 0;
  Activity activity;
  /// Only in a run with values.
  RangeStatus range;
  /// Only for a traced task.
  std::vector<Interval> intervals;

  double end() const { return start + cycles; }
  double drainedCycles() const { return cycles + writeBackCycles; }

  /// Adds everything of another task but its own times, since the two may overlap.
  void addWork(const TaskStatistics &other);
};

} // namespace npuc::sim
