#include "simulator/timing/core_timeline.h"

#include "base/arithmetic.h"

#include <algorithm>
#include <limits>

namespace npuc::sim {

using isa::Pipe;

namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr double kDown = -1;

/// When the last of the stores can be seen, as far as is known by now.
double landingOf(const StoreCounts &awaited, const Surroundings &surroundings) {
  double latest = 0;
  for (int core = 0; core < count(awaited); ++core) {
    const std::vector<double> &landings = surroundings.landings[core];
    if (awaited[core] > count(landings))
      return kNever;
    if (awaited[core] > 0)
      latest = std::max(latest, landings[awaited[core] - 1]);
  }
  return latest;
}

} // namespace

CoreTimeline::CoreTimeline(const CoreRecording &recording, int core, bool isTraced)
    : recording_(&recording), events_(recording.events()), core_(core), isTraced_(isTraced),
      unitFlags_(recording.unitFlags), totals_(recording.totals) {}

void CoreTimeline::begin(double time) {
  scalarTime_ = time;
  const int64_t depth = recording_->target.queueDepth;
  const size_t room = PipeQueue::roomFor(depth);
  entries_.resize(room * pipes_.size());
  for (size_t pipe = 0; pipe < pipes_.size(); ++pipe)
    pipes_[pipe].queue = PipeQueue(&entries_[room * pipe], depth);
  roseAt_.assign(recording_->flagCount, kDown);
}

inline void CoreTimeline::noteWork(Pipe pipe, int pc, double start, double end) {
  if (isTraced_)
    totals_.intervals.push_back({core_, pipe, pc, false, start, end});
}

inline void CoreTimeline::noteWait(const Event &event, double start, double end) {
  totals_.waitCycles[isa::indexOf(event.pipe)][isa::indexOf(event.from)] += std::max(end - start, 0.0);
  if (isTraced_ && end > start)
    totals_.intervals.push_back({core_, event.pipe, event.pc, true, start, end});
}

inline std::optional<double> CoreTimeline::takeFlag(const Event &event) {
  const double rose = std::exchange(roseAt_[event.subject], kDown);
  if (rose == kDown)
    return std::nullopt;
  const auto again = std::ranges::find(raisedAgain_, event.subject, &std::pair<int, double>::first);
  if (again != raisedAgain_.end()) {
    roseAt_[event.subject] = again->second;
    raisedAgain_.erase(again);
  }
  return rose;
}

inline void CoreTimeline::raise(const Event &event, double time) {
  if (roseAt_[event.subject] == kDown)
    roseAt_[event.subject] = time;
  else
    raisedAgain_.emplace_back(event.subject, time);
  awaitingFlag_ &= ~bitOf(event.to);
}

void CoreTimeline::raiseAcrossCores(const Event &event, double time, Surroundings &surroundings) const {
  const Meeting meeting = meetingOf(
      surroundings.code, static_cast<int>(recording_->target.vectorCoresPerCube), core_, event.scope);
  if (surroundings.flags.set(meeting, core_, event.subject, time + event.latency))
    for (int receiver = 0; receiver < meeting.receivers; ++receiver)
      surroundings.woken.push_back(meeting.firstReceiver + receiver);
}

bool CoreTimeline::runOnScalarPipe(const Event &event, double time, Surroundings &surroundings) {
  if (event.kind == Kind::SetFlag) {
    raise(event, time);
  } else if (event.kind == Kind::SetCoreFlag) {
    raiseAcrossCores(event, time, surroundings);
  } else if (event.kind == Kind::WaitFlag || event.kind == Kind::WaitCoreFlag) {
    const std::optional<double> rose =
        event.kind == Kind::WaitFlag ? takeFlag(event) : surroundings.flags.take(core_, event.subject);
    if (!rose)
      return false;
    noteWait(event, time, *rose);
    time = std::max(time, *rose);
  } else if (event.kind == Kind::Work) {
    noteWork(Pipe::Scalar, event.pc, time, time + event.busy + event.latency);
    time += event.busy + event.latency;
  } else {
    if ((loaded_ | transferring_) != 0)
      return false;
    for (const PipeState &pipe : pipes_)
      time = std::max({time, pipe.done, pipe.free});
  }
  scalarTime_ = time;
  return true;
}

bool CoreTimeline::testPoll(const Event &event, double time, const Surroundings &surroundings) {
  // What the pass has found is not known before its load has ended.
  if (((loaded_ | transferring_) & bitOf(Pipe::MTE2)) != 0)
    return false;
  const CoreRecording::Poll &poll = recording_->polls[event.subject];
  const bool hasLoad = std::any_of(events_.begin() + poll.first, events_.begin() + issued_,
                                   [](const Event &inPass) { return inPass.kind == Kind::Transfer; });
  const bool repeats = hasLoad && lastLoad_ < landingOf(poll.awaited, surroundings);
  repeating_ = repeats ? std::optional(event.subject) : std::nullopt;
  issued_ = repeats ? poll.first : issued_ + 1;
  scalarTime_ = time;
  return true;
}

inline bool CoreTimeline::enqueue(const Event &event, double time) {
  PipeQueue &queue = stateOf(event.pipe).queue;
  // A full queue stalls all issue until its oldest entry leaves.
  if (queue.isFull()) {
    if (!queue.canRelease())
      return false;
    time = std::max(time, queue.release());
  }
  queue.push({issued_, time});
  loaded_ |= bitOf(event.pipe);
  scalarTime_ = time;
  return true;
}

inline bool CoreTimeline::issueNext(Surroundings &surroundings) {
  if (issued_ == count(events_))
    return false;
  const Event &event = events_[issued_];
  const double time = scalarTime_ + event.issueCycles;
  if (event.kind == Kind::Poll)
    return testPoll(event, time, surroundings);
  const bool issued =
      event.pipe == Pipe::Scalar ? runOnScalarPipe(event, time, surroundings) : enqueue(event, time);
  issued_ += issued ? 1 : 0;
  return issued;
}

inline double CoreTimeline::endOf(const Event &event, double start, double end) {
  if (event.unit < 0)
    return end;
  end = std::max(end, unitFlags_.earliest(event.unit).value().end);
  unitFlags_.setTimes(event.unit, {start, end});
  return end;
}

[[gnu::always_inline]] inline bool CoreTimeline::startNext(Pipe which, Surroundings &surroundings) {
  PipeState &pipe = stateOf(which);
  const Event &event = events_[pipe.queue.front().event];
  double start = std::max(pipe.free, pipe.queue.front().time);
  if (event.unit >= 0) {
    const std::optional<UnitFlags::Times> earliest = unitFlags_.earliest(event.unit);
    if (!earliest)
      return false;
    start = std::max(start, earliest->start);
  }
  double end = start + event.busy;
  switch (event.kind) {
  case Kind::Work:
    end = endOf(event, start, end);
    pipe.done = std::max(pipe.done, end + event.latency);
    noteWork(which, event.pc, start, start + event.busy);
    break;
  case Kind::Transfer: {
    const auto &[access, argument] = recording_->transfers[event.subject];
    pipe.transfer = pipe.queue.front().event;
    surroundings.memory.submit({start, surroundings.launch, surroundings.stage, core_, which, &access,
                                surroundings.addresses[argument]});
    transferring_ |= bitOf(which);
    break;
  }
  case Kind::SetFlag:
    raise(event, std::max(start, pipe.done) + event.busy);
    break;
  case Kind::SetCoreFlag:
    raiseAcrossCores(event, std::max(start, pipe.done) + event.busy, surroundings);
    break;
  case Kind::WaitFlag: {
    const std::optional<double> rose = takeFlag(event);
    if (!rose) {
      awaitingFlag_ |= bitOf(which);
      return false;
    }
    noteWait(event, start, *rose);
    start = std::max(start, *rose);
    break;
  }
  default:
    start = std::max(start, pipe.done);
  }
  pipe.free = std::max(end, start + event.busy);
  pipe.queue.pop(start);
  return true;
}

inline bool CoreTimeline::startAll(Pipe which, Surroundings &surroundings) {
  bool started = false;
  while (startNext(which, surroundings)) {
    started = true;
    if (stateOf(which).queue.isEmpty())
      loaded_ &= ~bitOf(which);
    if ((loaded_ & ~transferring_ & bitOf(which)) == 0)
      break;
  }
  return started;
}

bool CoreTimeline::advance(Surroundings &surroundings) {
  for (bool progressed = true; progressed;) {
    progressed = false;
    while (issueNext(surroundings))
      progressed = true;
    for (Pipes later = ~Pipes{0}; const Pipes ready = loaded_ & ~(transferring_ | awaitingFlag_) & later;) {
      const int pipe = std::countr_zero(ready);
      progressed |= startAll(static_cast<Pipe>(pipe), surroundings);
      later = ~Pipes{1} << pipe;
    }
  }
  const bool finishes = issued_ == count(events_) && (loaded_ | transferring_) == 0;
  return finishes && !std::exchange(finished_, true);
}

void CoreTimeline::complete(const MemorySystem::Completion &completion, Surroundings &surroundings) {
  PipeState &pipe = stateOf(completion.request.pipe);
  transferring_ &= ~bitOf(completion.request.pipe);
  const Event &event = events_[pipe.transfer];
  pipe.free = endOf(event, completion.request.start, completion.time);
  pipe.done = std::max(pipe.done, pipe.free + completion.latency);
  totals_.busyCycles[isa::indexOf(completion.request.pipe)] += completion.time - completion.request.start;
  totals_.dramBytes += completion.dramBytes;
  totals_.activity.l2Bytes += static_cast<double>(completion.dramBytes);
  totals_.l2ReadBytes += completion.l2ReadBytes;
  totals_.l2MissBytes += completion.l2MissBytes;
  noteWork(completion.request.pipe, event.pc, completion.request.start, completion.time);
  if (!completion.request.access->range.writes)
    lastLoad_ = completion.time;
  else if (!surroundings.landings.empty())
    surroundings.landings[core_].push_back(pipe.done);
}

double CoreTimeline::end() const {
  double latest = scalarTime_ + recording_->trailingCycles;
  for (const PipeState &pipe : pipes_)
    latest = std::max({latest, pipe.done, pipe.free});
  return latest;
}

bool CoreTimeline::needsAnotherCore(const Surroundings &surroundings) const {
  const bool pollsInVain =
      repeating_ && landingOf(recording_->polls[*repeating_].awaited, surroundings) == kNever;
  return (transferring_ & ~(pollsInVain ? bitOf(Pipe::MTE2) : 0)) == 0;
}

std::optional<int> CoreTimeline::stuckAt() const {
  int stuck = issued_;
  for (const PipeState &pipe : pipes_)
    if (!pipe.queue.isEmpty())
      stuck = std::min(stuck, pipe.queue.front().event);
  return stuck < count(events_) ? std::optional(events_[stuck].pc) : std::nullopt;
}

void CoreTimeline::addTo(TaskStatistics &statistics, bool isVectorCore) const {
  for (int pipe = 0; pipe < isa::kPipeCount; ++pipe) {
    statistics.busiestCycles[pipe] = std::max(statistics.busiestCycles[pipe], totals_.busyCycles[pipe]);
    statistics.vectorCoreCycles[pipe] += isVectorCore ? totals_.busyCycles[pipe] : 0;
  }
  statistics.cycles = std::max(statistics.cycles, end() - statistics.start);
  statistics.addWork(totals_);
  for (Interval interval : totals_.intervals) {
    interval.start -= statistics.start;
    interval.end -= statistics.start;
    statistics.intervals.push_back(interval);
  }
}

} // namespace npuc::sim
