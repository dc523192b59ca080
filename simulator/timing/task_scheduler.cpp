#include "simulator/timing/task_scheduler.h"

#include "base/error.h"
#include "simulator/loader.h"

#include <algorithm>
#include <limits>
#include <list>
#include <numeric>
#include <set>

namespace npuc::sim {
namespace {

/// Cores, vector cores and AI CPUs.
using Units = std::array<int64_t, 3>;

Units unitsOf(const TimedTask &task) {
  return task.code ? Units{task.code->cores, task.code->vectorCores, 0} : Units{0, 0, task.needsCpu ? 1 : 0};
}

/// Times a set of tasks on a clock that starts at zero.
class Batch {
public:
  Batch(std::vector<TimedTask> &tasks, int firstNumber, const Target &target, MemorySystem &memory)
      : tasks_(tasks), firstNumber_(firstNumber), memory_(memory),
        runs_(tasks.size()), free_{target.cores, target.cores * target.vectorCoresPerCube,
                                   target.aiCpu.count},
        unlaunched_(tasks.size()) {
    std::iota(unlaunched_.begin(), unlaunched_.end(), 0);
  }

  void run() {
    memory_.restartClock();
    launchReady(0);
    while (true) {
      const double nextEnd = ends_.empty() ? std::numeric_limits<double>::infinity() : ends_.begin()->first;
      if (const std::optional<MemorySystem::Completion> completion = memory_.nextCompletion(nextEnd))
        deliver(*completion);
      else if (!ends_.empty())
        retire(ends_.extract(ends_.begin()).value());
      else
        return requireAllEnded();
    }
  }

private:
  struct Run {
    std::optional<Surroundings> surroundings;
    int busyCores = 0;
    bool hasEnded = false;
  };

  bool mayLaunch(const TimedTask &task) const {
    const auto hasEnded = [&](int number) {
      return number < firstNumber_ || runs_[number - firstNumber_].hasEnded;
    };
    return std::ranges::all_of(task.after, hasEnded) &&
           std::ranges::equal(unitsOf(task), free_, std::less_equal());
  }

  void claim(const TimedTask &task, int64_t sign) {
    const Units units = unitsOf(task);
    for (int kind = 0; kind < count(units); ++kind)
      free_[kind] -= sign * units[kind];
  }

  void launchReady(double now) {
    unlaunched_.remove_if([&](int index) {
      const bool ready = mayLaunch(tasks_[index]);
      if (ready)
        launch(index, now);
      return ready;
    });
  }

  void launch(int index, double now) {
    TimedTask &task = tasks_[index];
    claim(task, 1);
    task.statistics.start = now;
    if (!task.code) {
      ends_.emplace(task.statistics.end(), index);
      return;
    }
    Run &run = runs_[index];
    run.surroundings.emplace(Surroundings{memory_, *task.code, index, TimedFlags(count(task.timelines))});
    run.busyCores = count(task.timelines);
    for (int core = count(task.timelines) - 1; core >= 0; --core) {
      task.timelines[core].begin(now + task.statistics.launchCycles);
      run.surroundings->woken.push_back(core);
    }
    advanceWoken(index);
  }

  void advanceWoken(int index) {
    TimedTask &task = tasks_[index];
    Run &run = runs_[index];
    std::vector<int> &woken = run.surroundings->woken;
    while (!woken.empty()) {
      CoreTimeline &timeline = task.timelines[woken.back()];
      woken.pop_back();
      if (timeline.advance(*run.surroundings))
        --run.busyCores;
    }
    if (run.busyCores > 0)
      return;
    for (const CoreTimeline &timeline : task.timelines)
      timeline.addTo(task.statistics);
    task.timelines = {};
    ends_.emplace(task.statistics.end(), index);
  }

  void deliver(const MemorySystem::Completion &completion) {
    const int index = completion.request.task;
    tasks_[index].timelines[completion.request.core].complete(completion);
    runs_[index].surroundings->woken.push_back(completion.request.core);
    advanceWoken(index);
  }

  void retire(std::pair<double, int> end) {
    runs_[end.second].hasEnded = true;
    claim(tasks_[end.second], -1);
    launchReady(end.first);
  }

  void requireAllEnded() const {
    for (int index = 0; index < count(tasks_); ++index) {
      const TimedTask &task = tasks_[index];
      for (int core = 0; runs_[index].busyCores > 0 && core < count(task.timelines); ++core)
        if (const std::optional<int> pc = task.timelines[core].stuckAt())
          fail(ErrorCode::Deadlock, "{} waits for ever at {}", task.label.empty() ? "the task" : task.label,
               describeInstruction(*task.code, core, *pc));
    }
  }

  std::vector<TimedTask> &tasks_;
  int firstNumber_;

  MemorySystem &memory_;
  std::vector<Run> runs_;
  Units free_;
  std::list<int> unlaunched_;
  /// Tasks whose end is known and still to come.
  std::set<std::pair<double, int>> ends_;
};

} // namespace

void TaskScheduler::settle() {
  std::vector<TimedTask> tasks = std::exchange(pending_, {});
  Batch(tasks, count(settled_), target_, memory_).run();
  const double start = now_;
  for (TimedTask &task : tasks) {
    task.statistics.start += start;
    now_ = std::max(now_, task.statistics.end());
    settled_.push_back(std::move(task.statistics));
  }
}

} // namespace npuc::sim
