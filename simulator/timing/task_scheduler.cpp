#include "simulator/timing/task_scheduler.h"

#include "base/error.h"

#include <algorithm>
#include <limits>

namespace npuc::sim {

TaskScheduler::TaskScheduler(const Target &target, int64_t gmBytes)
    : target_(target),
      memory_(target, gmBytes), free_{target.cores, target.vectorCores(), target.aiCpu.count} {}

void TaskScheduler::add(TimedTask task) {
  ensure(!task.sharesLaunch || !launches_.empty(), "a task that shares a launch follows another");
  if (!task.sharesLaunch) {
    closeLatest();
    waiting_.insert(count(launches_));
    launches_.push_back({Launch(count(launches_), target_, memory_)});
  }
  launchOfTask_.push_back(count(launches_) - 1);
  launches_.back().launch.add(std::move(task));
}

void TaskScheduler::closeLatest() {
  if (launches_.empty())
    return;
  launches_.back().launch.close();
  noteIfEnding(count(launches_) - 1);
}

std::optional<int> TaskScheduler::awaitedBy(const Launch &launch) const {
  for (const int task : launch.after())
    if (task >= settledCount_ && launches_[launchOfTask_[task - settledCount_]].phase != Phase::Ended)
      return launchOfTask_[task - settledCount_];
  return std::nullopt;
}

void TaskScheduler::beginReady(double now) {
  std::erase_if(waiting_, [&](int index) {
    Entry &entry = launches_[index];
    if (const std::optional<int> awaited = awaitedBy(entry.launch)) {
      launches_[*awaited].parked.push_back(index);
      return true;
    }
    if (!std::ranges::equal(entry.launch.units(), free_, std::less_equal()))
      return false;
    entry.held = entry.launch.units();
    std::ranges::transform(free_, entry.held, free_.begin(), std::minus());
    entry.phase = Phase::Running;
    entry.launch.begin(now);
    noteIfEnding(index);
    return true;
  });
}

void TaskScheduler::noteIfEnding(int index) {
  Entry &entry = launches_[index];
  if (const std::optional<double> end = entry.launch.end(); end && entry.phase == Phase::Running) {
    entry.phase = Phase::Ending;
    ends_.emplace(*end, index);
  }
}

bool TaskScheduler::takeNextEvent() {
  const double nextEnd = ends_.empty() ? std::numeric_limits<double>::infinity() : ends_.begin()->first;
  if (const std::optional<MemorySystem::Completion> completion = memory_.nextCompletion(nextEnd)) {
    launches_[completion->request.launch].launch.complete(*completion);
    noteIfEnding(completion->request.launch);
    return true;
  }
  if (ends_.empty())
    return false;
  Entry &entry = launches_[ends_.extract(ends_.begin()).value().second];
  entry.phase = Phase::Ended;
  waiting_.insert(entry.parked.begin(), entry.parked.end());
  std::ranges::transform(free_, entry.held, free_.begin(), std::plus());
  beginReady(nextEnd);
  return true;
}

bool TaskScheduler::runAhead(const Condition &goesOn) {
  constexpr int eventsBetweenQuestions = 32;
  if (launches_.empty())
    return true;
  if (launches_.front().phase == Phase::Waiting) {
    memory_.restartClock();
    beginReady(0);
  }
  for (int64_t events = 1; !launches_.back().launch.awaitsTask() && takeNextEvent(); ++events)
    if (events % eventsBetweenQuestions == 0 && !goesOn())
      return false;
  return true;
}

Slot TaskScheduler::slotOf(int index) const {
  const Launch &launch = launches_[index].launch;
  Slot slot{.place = index, .units = launch.units()};
  for (const int task : launch.after())
    if (task >= settledCount_)
      slot.after.push_back(launchOfTask_[task - settledCount_]);
  return slot;
}

bool TaskScheduler::settle(const Condition &goesOn) {
  closeLatest();
  if (!runAhead(goesOn))
    return false;
  for (const Entry &entry : launches_)
    entry.launch.requireEnded();
  const double start = now_;
  for (int index = 0; index < count(launches_); ++index) {
    Slot &slot = schedule_.emplace_back(slotOf(index));
    for (TaskStatistics &statistics : launches_[index].launch.takeStatistics()) {
      statistics.start += start;
      statistics.slot = count(schedule_) - 1;
      slot.cycles += statistics.cycles;
      now_ = std::max(now_, statistics.end());
      settled_.push_back(std::move(statistics));
    }
  }
  settledCount_ += count(launchOfTask_);
  launches_.clear();
  launchOfTask_.clear();
  return true;
}

std::vector<TaskStatistics> TaskScheduler::takeStatistics() {
  now_ = 0;
  return std::exchange(settled_, {});
}

} // namespace npuc::sim
