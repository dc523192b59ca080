#include "simulator/timing/memory_system.h"

#include "base/arithmetic.h"

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

namespace npuc::sim {
namespace {

constexpr double kNoDeadline = std::numeric_limits<double>::infinity();
/// Less than this is rounding error.
constexpr double kNegligibleCycles = 1e-3;

double real(int64_t value) {
  return static_cast<double>(value);
}

} // namespace

bool MemorySystem::StartsLater::operator()(const Request &left, const Request &right) const {
  return std::tie(left.start, left.launch, left.stage, left.core, left.pipe) >
         std::tie(right.start, right.launch, right.stage, right.core, right.pipe);
}

MemorySystem::MemorySystem(const Target &target, int64_t gmBytes)
    : target_(target), dramBytesPerCycle_(target.dramBytesPerCycle()),
      l2BytesPerCycle_(target.bytesPerCycle(target.l2GbPerSecond.value_or(kNoDeadline))),
      l2_(target.l2Bytes, gmBytes, target.l2EarlyWriteBack) {}

void MemorySystem::preload(int64_t address, int64_t bytes) {
  l2_.access({.writes = true, .start = address, .bytes = bytes}, 0, nextNumber_);
}

MemorySystem::WriteBack MemorySystem::bypass(const isa::Range &range) {
  const L2Cache::Traffic traffic = l2_.bypass(range);
  return {traffic.writtenBackBytes, dramLoad(traffic) / target_.dramBytesPerCycle()};
}

double MemorySystem::drain() {
  const L2Cache::Traffic traffic = l2_.cleaning();
  if (traffic.writtenBackBytes == 0)
    return 0;
  restartClock();
  // It passes no core's port, so only L2 and DRAM hold it back.
  activate({.remaining = 1,
            .dramBytesPerPortCycle = dramLoad(traffic),
            .l2BytesPerPortCycle = real(traffic.writtenBackBytes),
            .number = nextNumber_++},
           {.latency = target_.dram.latency});
  const Completion completion = nextCompletion(kNoDeadline).value();
  return completion.time + completion.latency;
}

double MemorySystem::dramLoad(const L2Cache::Traffic &traffic, double readCost) const {
  const double overhead = target_.dram.requestOverheadBytes;
  const double reads = real(traffic.missedBytes) + real(traffic.misses) * overhead;
  return readCost * reads * L2Cache::kLineBytes / (L2Cache::kLineBytes + overhead) +
         real(traffic.writtenBackBytes) * target_.dram.writeCost;
}

void MemorySystem::start(const Request &request) {
  const uint32_t number = nextNumber_++;
  auto [range, path] = *request.access;
  range.start += request.base;
  const L2Cache::Traffic traffic =
      l2_.access(range, number, active_.empty() ? number : active_.front().number);
  int awaited = 0;
  for (const uint32_t other : traffic.fetchedBy) {
    if (const Transfer *fetching = find(other)) {
      details_[fetching->details].followers.push_back(number);
      ++awaited;
    }
  }

  const double bytes = real(traffic.requestedBytes);
  const double hitCycles = std::max(target_.copyIssueCycles, bytes / path->sustained);
  const double portCycles = std::max(hitCycles, real(traffic.misses) * target_.dram.requestCycles);
  const double alone = std::max(path->leastCycles, path->latency + bytes / path->bytesPerCycle);
  const bool missed = traffic.misses > 0 || awaited > 0;
  const double latency = std::max(alone - hitCycles, 0.0) + (missed ? target_.dram.latency : 0);
  // L2 both reads and writes the bytes of an atomic add.
  const double l2Load = range.isAtomic ? 2 * bytes : bytes;
  activate({.remaining = portCycles,
            .dramBytesPerPortCycle = dramLoad(traffic, path->dramCost) / portCycles,
            .l2BytesPerPortCycle = l2Load / portCycles,
            .number = number,
            .awaited = awaited},
           {request, 0, latency, traffic.fetchedBytes + traffic.writtenBackBytes,
            range.reads ? traffic.requestedBytes : 0, traffic.missedBytes});
}

void MemorySystem::activate(Transfer transfer, const Completion &completion) {
  if (unusedDetails_.empty()) {
    unusedDetails_.push_back(count(details_));
    details_.emplace_back();
  }
  transfer.details = unusedDetails_.back();
  unusedDetails_.pop_back();
  details_[transfer.details].completion = completion;
  transfer.dramSpeed = 1;
  dramUsersChanged_ |= transfer.dramBytesPerPortCycle > 0;
  active_.push_back(transfer);
  demands_.resize(std::max(demands_.size(), active_.size()));
}

MemorySystem::Transfer *MemorySystem::find(uint32_t number) {
  const auto found = std::ranges::lower_bound(active_, number, {}, &Transfer::number);
  return found != active_.end() && found->number == number ? &*found : nullptr;
}

inline void MemorySystem::share(double bytesPerCycle, double Transfer::*bytesPerPortCycle,
                                double Transfer::*speed) {
  int waiting = 0;
  double total = 0;
  for (int index = 0; index < count(active_); ++index) {
    const Transfer &transfer = active_[index];
    const double demand =
        transfer.*speed * transfer.*bytesPerPortCycle * static_cast<double>(transfer.remaining > 0);
    demands_[waiting] = {demand, index};
    waiting += demand > 0 ? 1 : 0;
    total += demand;
  }
  double left = bytesPerCycle;
  if (total <= left)
    return;
  // Modest transfers get all that they ask, and the others split what is left.
  const std::span demands(demands_.data(), waiting);
  std::ranges::sort(demands);
  for (const auto &[demand, index] : demands) {
    const double granted = std::min(demand, left / waiting--);
    active_[index].*speed *= granted / demand;
    left -= granted;
  }
}

void MemorySystem::setSpeeds() {
  if (std::exchange(dramUsersChanged_, false)) {
    for (Transfer &transfer : active_)
      transfer.dramSpeed = 1;
    share(dramBytesPerCycle_, &Transfer::dramBytesPerPortCycle, &Transfer::dramSpeed);
  }
  for (Transfer &transfer : active_)
    transfer.speed = transfer.dramSpeed;
  if (l2BytesPerCycle_ < kNoDeadline)
    share(l2BytesPerCycle_, &Transfer::l2BytesPerPortCycle, &Transfer::speed);
}

double MemorySystem::nextFinishTime() const {
  double earliest = kNoDeadline;
  for (const Transfer &transfer : active_)
    if (transfer.remaining > 0)
      earliest = std::min(earliest, now_ + transfer.remaining / transfer.speed);
  return earliest;
}

void MemorySystem::advanceTo(double time) {
  for (Transfer &transfer : active_) {
    if (transfer.remaining == 0)
      continue;
    transfer.remaining -= (time - now_) * transfer.speed;
    if (transfer.remaining < kNegligibleCycles) {
      transfer.remaining = 0;
      dramUsersChanged_ |= transfer.dramBytesPerPortCycle > 0;
    }
  }
  now_ = time;
}

std::optional<MemorySystem::Completion> MemorySystem::takeFinished() {
  const auto finished = std::ranges::find_if(
      active_, [](const Transfer &transfer) { return transfer.remaining == 0 && transfer.awaited == 0; });
  if (finished == active_.end())
    return std::nullopt;
  Details &details = details_[unusedDetails_.emplace_back(finished->details)];
  active_.erase(finished);
  for (const uint32_t follower : details.followers)
    --find(follower)->awaited;
  details.followers.clear();
  details.completion.time = now_;
  return details.completion;
}

std::optional<MemorySystem::Completion> MemorySystem::nextCompletion(double deadline) {
  while (!active_.empty() || !waiting_.empty()) {
    if (const std::optional<Completion> completion = takeFinished())
      return completion;
    if (now_ >= deadline)
      break;
    for (; !waiting_.empty() && waiting_.top().start <= now_; waiting_.pop())
      start(waiting_.top());
    setSpeeds();
    advanceTo(std::min({nextFinishTime(), waiting_.empty() ? kNoDeadline : waiting_.top().start, deadline}));
  }
  return std::nullopt;
}

} // namespace npuc::sim
