#include "simulator/timing/timing_backlog.h"

#include "base/error.h"

namespace npuc::sim {

void TimingBacklog::catchUp() {
  constexpr size_t mostBehind = 2;
  workWhile([&] { return entries_.size() > mostBehind; });
}

void TimingBacklog::workWhile(const TaskScheduler::Condition &goesOn) {
  const std::unique_lock lock(isWorking_, std::try_to_lock);
  if (!lock)
    return;
  try {
    for (; !error_ && !entries_.empty() && goesOn(); entries_.pop_front()) {
      Entry &next = entries_.front();
      if (next.followsAll &&
          !(next.task.sharesLaunch ? scheduler_.runAhead(goesOn) : scheduler_.settle(goesOn)))
        return;
      scheduler_.add(std::move(next.task));
    }
  } catch (const Error &) {
    error_ = std::current_exception();
  }
  if (error_)
    entries_.clear();
}

TaskScheduler &TimingBacklog::scheduler() {
  workWhile(TaskScheduler::always);
  if (error_)
    std::rethrow_exception(error_);
  return scheduler_;
}

} // namespace npuc::sim
