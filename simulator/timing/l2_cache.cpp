#include "simulator/timing/l2_cache.h"

#include "base/arithmetic.h"
#include "base/format.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace npuc::sim {
namespace {

/// Splitting an extent takes time in proportion to its lines.
constexpr int64_t kLongestExtent = 64;

int64_t bytesOf(uint8_t sectors) {
  // The baseline x86-64 has no instruction for std::popcount.
  static constexpr std::array<uint8_t, 16> counts = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  return counts[sectors] * L2Cache::kSectorBytes;
}

} // namespace

L2Cache::L2Cache(int64_t capacityBytes, int64_t gmBytes, double earlyWriteBack)
    : extents_(1), owners_(ceilDiv(gmBytes, kLineBytes) * static_cast<int64_t>(sizeof(uint32_t))),
      longestExtent_(std::min(kLongestExtent, capacityBytes / kLineBytes)),
      freeLines_(capacityBytes / kLineBytes), earlyWriteBack_(earlyWriteBack) {}

template <typename Visit>
void L2Cache::forEachRequests(const isa::Range &range, Visit visit) {
  constexpr uint64_t line = kLineBytes;
  constexpr uint64_t sector = kSectorBytes;
  range.forEachRun([&](uint64_t start, uint64_t bytes) {
    const uint64_t smallest = start % kBlockBytes == 0 ? sector : line;
    for (const uint64_t end = start + bytes; start < end;) {
      Requests requests{static_cast<uint32_t>(start / line), static_cast<uint32_t>(end / line),
                        (1 << (line / sector)) - 1, line};
      if (const uint64_t from = start % line; from != 0 || end - start < line) {
        const uint64_t to = std::min(from + end - start, line);
        requests.end = requests.first + 1;
        requests.sectors = static_cast<uint8_t>((1 << ((to + sector - 1) / sector)) - (1 << (from / sector)));
        requests.bytes = static_cast<int64_t>(std::max(std::bit_ceil(to - from), smallest));
      }
      visit(requests);
      start = requests.end * line;
    }
  });
}

inline void L2Cache::setOwner(uint32_t first, uint32_t end, uint32_t index) {
  std::fill_n(&ownerOf(first), end - first, index);
}

inline uint32_t L2Cache::create(const Extent &extent) {
  auto index = static_cast<uint32_t>(extents_.size());
  if (unused_.empty()) {
    extents_.emplace_back();
  } else {
    index = unused_.back();
    unused_.pop_back();
  }
  extents_[index] = extent;
  setOwner(extent.first, extent.end, index);
  return index;
}

inline void L2Cache::linkAfter(uint32_t older, uint32_t index) {
  Extent *extents = extents_.data();
  const uint32_t newer = std::exchange(extents[older].newer, index);
  extents[newer].older = index;
  extents[index].older = older;
  extents[index].newer = newer;
}

inline void L2Cache::unlink(uint32_t index) {
  Extent *extents = extents_.data();
  const uint32_t newer = extents[index].newer;
  const uint32_t older = extents[index].older;
  if (index == cleanUpTo_)
    cleanUpTo_ = older;
  extents[newer].older = older;
  extents[older].newer = newer;
}

inline void L2Cache::remove(uint32_t index) {
  unlink(index);
  unused_.push_back(index);
}

uint32_t L2Cache::split(uint32_t index, uint32_t line) {
  Extent rest = extents_[index];
  rest.first = extents_[index].end = line;
  const uint32_t added = create(rest);
  linkAfter(index, added);
  return added;
}

inline uint32_t L2Cache::isolate(uint32_t first, uint32_t end) {
  const uint32_t index = ownerOf(first);
  if (extents_[index].end > end)
    split(index, end);
  return extents_[index].first < first ? split(index, first) : index;
}

inline void L2Cache::evict(int64_t lines, Traffic &traffic) {
  while (lines > 0) {
    const uint32_t index = extents_[0].newer;
    Extent &oldest = extents_[index];
    const auto leaving = static_cast<uint32_t>(std::min(lines, oldest.lines()));
    traffic.writtenBackBytes += leaving * bytesOf(oldest.dirty);
    setOwner(oldest.first, oldest.first + leaving, 0);
    oldest.first += leaving;
    lines -= leaving;
    if (oldest.lines() == 0)
      remove(index);
  }
}

inline uint32_t L2Cache::use(uint32_t first, uint32_t end, Traffic &traffic) {
  uint32_t index = 0;
  if (ownerOf(first) != 0) {
    index = isolate(first, end);
    unlink(index);
  } else {
    uint32_t lines = 1;
    while (first + lines < end && lines < longestExtent_ && ownerOf(first + lines) == 0)
      ++lines;
    evict(lines - freeLines_, traffic);
    freeLines_ = std::max<int64_t>(freeLines_ - lines, 0);
    index = create({first, first + lines});
  }
  linkAfter(extents_[0].older, index);
  return index;
}

inline void L2Cache::read(Extent &extent, const Requests &requests, uint32_t transfer, uint32_t oldestActive,
                          Traffic &traffic) {
  if (const int64_t absent = bytesOf(requests.sectors & ~extent.present); absent != 0) {
    traffic.misses += extent.lines();
    traffic.missedBytes += extent.lines() * std::max(requests.bytes, absent);
    traffic.fetchedBytes += extent.lines() * absent;
    extent.fetchedBy = transfer;
  } else if (extent.fetchedBy < oldestActive) {
    // Forgetting a transfer that has ended lets extents join.
    extent.fetchedBy = 0;
  } else if (extent.fetchedBy != transfer &&
             (traffic.fetchedBy.empty() || traffic.fetchedBy.back() != extent.fetchedBy)) {
    traffic.fetchedBy.push_back(extent.fetchedBy);
  }
}

void L2Cache::joinWithOlder(uint32_t index) {
  const Extent &extent = extents_[index];
  Extent &older = extents_[extent.older];
  const bool areAlike =
      older.present == extent.present && older.dirty == extent.dirty && older.fetchedBy == extent.fetchedBy;
  if (!areAlike || older.end != extent.first || older.lines() + extent.lines() > longestExtent_)
    return;
  older.end = extent.end;
  setOwner(extent.first, extent.end, extent.older);
  remove(index);
}

void L2Cache::writeBackEarly(int64_t dirtiedBytes, Traffic &traffic) {
  owed_ += earlyWriteBack_ * static_cast<double>(dirtiedBytes);
  while (owed_ >= kLineBytes && extents_[cleanUpTo_].newer != 0) {
    cleanUpTo_ = extents_[cleanUpTo_].newer;
    if (extents_[cleanUpTo_].dirty != 0)
      isolate(extents_[cleanUpTo_].first, extents_[cleanUpTo_].first + 1);
    const int64_t bytes = bytesOf(std::exchange(extents_[cleanUpTo_].dirty, 0));
    traffic.writtenBackBytes += bytes;
    owed_ -= static_cast<double>(bytes);
  }
}

L2Cache::Traffic L2Cache::access(const isa::Range &range, uint32_t transfer, uint32_t oldestActive) {
  Traffic traffic;
  // Each line that is written may clean another, even one of the same burst.
  const bool goesByLines = range.writes && earlyWriteBack_ > 0;
  forEachRequests(range, [&](const Requests &requests) {
    traffic.requestedBytes += requests.bytes * (requests.end - requests.first);
    for (uint32_t first = requests.first; first < requests.end;) {
      const uint32_t index = use(first, goesByLines ? first + 1 : requests.end, traffic);
      Extent &extent = extents_[index];
      if (range.reads)
        read(extent, requests, transfer, oldestActive, traffic);
      const int64_t dirtied = bytesOf(requests.sectors & ~extent.dirty);
      extent.present |= requests.sectors;
      extent.dirty |= range.writes ? requests.sectors : 0;
      if (std::exchange(first, extent.end) > requests.first)
        joinWithOlder(index);
      if (goesByLines)
        writeBackEarly(dirtied, traffic);
    }
  });
  return traffic;
}

L2Cache::Traffic L2Cache::bypass(const isa::Range &range) {
  Traffic traffic;
  forEachRequests(range, [&](const Requests &requests) {
    for (uint32_t first = requests.first; first < requests.end;) {
      if (ownerOf(first) == 0) {
        ++first;
        continue;
      }
      const uint32_t index = isolate(first, requests.end);
      Extent &extent = extents_[index];
      first = extent.end;
      traffic.writtenBackBytes += range.reads ? extent.lines() * bytesOf(extent.dirty & requests.sectors) : 0;
      extent.dirty &= ~requests.sectors;
      extent.present &= range.writes ? ~requests.sectors : ~0;
      if (extent.present != 0)
        continue;
      freeLines_ += extent.lines();
      setOwner(extent.first, extent.end, 0);
      remove(index);
    }
  });
  return traffic;
}

L2Cache::Traffic L2Cache::cleaning() const {
  Traffic traffic;
  for (uint32_t index = extents_[0].newer; index != 0; index = extents_[index].newer)
    traffic.writtenBackBytes += extents_[index].lines() * bytesOf(extents_[index].dirty);
  return traffic;
}

} // namespace npuc::sim
