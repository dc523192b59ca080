#pragma once

#include "base/blob.h"
#include "simulator/isa/ranges.h"

#include <llvm/ADT/SmallVector.h>

#include <vector>

namespace npuc::sim {

/// Which sectors of GM the shared L2 holds. It is fully associative, evicts the least recently used
/// line and writes back. A plain write claims sectors without fetching them.
///
/// A burst becomes one request for each line that it touches. A request is of 128, 256 or 512
/// bytes, and always of 512 if the burst starts off a block.
class L2Cache {
public:
  static constexpr int64_t kLineBytes = 512;
  static constexpr int64_t kSectorBytes = 128;

  /// For each byte that a write dirties, it writes back `earlyWriteBack` bytes of its oldest dirty lines.
  L2Cache(int64_t capacityBytes, int64_t gmBytes, double earlyWriteBack);

  using Transfers = llvm::SmallVector<uint32_t, 4>;
  struct Traffic {
    /// The sizes of all requests, and of those that missed.
    int64_t requestedBytes = 0;
    int64_t missedBytes = 0;
    int64_t misses = 0;
    /// What crossed the DRAM bus.
    int64_t fetchedBytes = 0;
    int64_t writtenBackBytes = 0;
    /// The transfers that fetched the lines which a read found, from `oldestActive` on.
    Transfers fetchedBy;
  };

  /// `range` holds GM addresses. Transfers are numbered from 1 as they start.
  Traffic access(const isa::Range &range, uint32_t transfer, uint32_t oldestActive);
  /// Writes back the dirty sectors of a range that is read, and drops all sectors of one that is written.
  Traffic bypass(const isa::Range &range);
  /// What writing back every dirty sector would take.
  Traffic cleaning() const;

private:
  /// Requests of one size, for the same sectors of the lines from `first` to `end`.
  struct Requests {
    uint32_t first;
    uint32_t end;
    /// One bit for each sector.
    uint8_t sectors;
    int64_t bytes;
  };
  /// Neighbouring lines in the same state, which were used in the order of their addresses. Tiles are mostly
  /// read again as they were before, so the work follows their bursts and not their lines.
  struct Extent {
    uint32_t first;
    uint32_t end;
    /// The recency list, whose head is extent 0.
    uint32_t newer;
    uint32_t older;
    uint32_t fetchedBy;
    uint8_t present;
    uint8_t dirty;

    int64_t lines() const { return end - first; }
  };

  template <typename Visit>
  static void forEachRequests(const isa::Range &range, Visit visit);

  uint32_t &ownerOf(uint32_t line) const { return owners_.as<uint32_t>()[line]; }
  void setOwner(uint32_t first, uint32_t end, uint32_t index);
  uint32_t create(const Extent &extent);
  void linkAfter(uint32_t older, uint32_t index);
  void unlink(uint32_t index);
  void remove(uint32_t index);
  /// The lines from `line` on become an extent of their own, which it returns.
  uint32_t split(uint32_t index, uint32_t line);
  /// An extent that starts at `first`, which is in L2, and goes no further than `end`.
  uint32_t isolate(uint32_t first, uint32_t end);
  void evict(int64_t lines, Traffic &traffic);
  /// Likewise for any line. It becomes the most recently used, and evicts others if it needs their room.
  uint32_t use(uint32_t first, uint32_t end, Traffic &traffic);
  static void read(Extent &extent, const Requests &requests, uint32_t transfer, uint32_t oldestActive,
                   Traffic &traffic);
  void joinWithOlder(uint32_t index);
  void writeBackEarly(int64_t dirtiedBytes, Traffic &traffic);

  std::vector<Extent> extents_;
  std::vector<uint32_t> unused_;
  /// For each line of GM, its extent, or 0.
  Bytes owners_;
  int64_t longestExtent_;
  int64_t freeLines_;
  double earlyWriteBack_;
  /// In bytes.
  double owed_ = 0;
  /// Neither this extent nor any that is older is dirty.
  uint32_t cleanUpTo_ = 0;
};

} // namespace npuc::sim
