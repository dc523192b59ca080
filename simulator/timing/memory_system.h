#pragma once

#include "simulator/target.h"
#include "simulator/timing/l2_cache.h"

#include <optional>
#include <queue>
#include <vector>

namespace npuc::sim {

/// The L2 and the DRAM that all cores share. A transfer runs at the speed of its core's port unless
/// one of the two holds it back; each is divided fairly among the transfers that need it at each moment.
class MemorySystem {
public:
  MemorySystem(const Target &target, int64_t gmBytes);

  struct Access {
    /// From the `base` of its request.
    isa::Range range;
    const Target::PathTiming *path;
  };
  struct Request {
    double start;
    int launch;
    /// Among the programs of the launch.
    int stage;
    int core;
    isa::Pipe pipe;
    /// It outlives the transfer.
    const Access *access;
    int64_t base;
  };
  struct Completion {
    Request request;
    /// When the port is free again, and how much later the result exists.
    double time;
    double latency;
    int64_t dramBytes;
    /// For a read.
    int64_t l2ReadBytes;
    int64_t l2MissBytes;
  };

  /// L2 keeps its contents.
  void restartClock() { now_ = 0; }
  /// Puts the bytes in L2, as an earlier task that wrote them would have.
  void preload(int64_t address, int64_t bytes);

  struct WriteBack {
    int64_t bytes;
    double cycles;
  };
  /// Something other than a core is about to use the range in DRAM. L2 writes back what it will read,
  /// and drops what it will write.
  WriteBack bypass(const isa::Range &range);
  /// The cycles that writing back every dirty line would take, with no other transfer under way.
  double drain();

  void submit(const Request &request) { waiting_.push(request); }
  /// Runs until the next transfer ends; nothing if none does by `deadline`.
  std::optional<Completion> nextCompletion(double deadline);

private:
  /// A transfer under way. What changes at every event is here, and the rest is in `details_`.
  struct Transfer {
    /// Port cycles still to go, and how many pass in each real cycle.
    double remaining;
    double speed;
    /// As far as DRAM alone allows.
    double dramSpeed;
    double dramBytesPerPortCycle;
    double l2BytesPerPortCycle;
    uint32_t number;
    /// A read cannot end before the transfers that are still fetching its lines.
    int awaited;
    int details;
  };
  struct Details {
    Completion completion;
    /// The numbers of the transfers that await this one.
    L2Cache::Transfers followers;
  };
  struct StartsLater {
    bool operator()(const Request &left, const Request &right) const;
  };

  void start(const Request &request);
  /// The time of the DRAM bus that the traffic takes, counted in bytes of whole lines.
  double dramLoad(const L2Cache::Traffic &traffic, double readCost = 1) const;
  void activate(Transfer transfer, const Completion &completion);
  /// Null if it has ended.
  Transfer *find(uint32_t number);
  /// Lowers each `speed` that asks for more than its fair share of a pool.
  void share(double bytesPerCycle, double Transfer::*bytesPerPortCycle, double Transfer::*speed);
  void setSpeeds();
  void advanceTo(double time);
  double nextFinishTime() const;
  std::optional<Completion> takeFinished();

  const Target &target_;
  double dramBytesPerCycle_;
  double l2BytesPerCycle_;
  L2Cache l2_;
  std::priority_queue<Request, std::vector<Request>, StartsLater> waiting_;
  /// In the order of their numbers.
  std::vector<Transfer> active_;
  std::vector<Details> details_;
  std::vector<int> unusedDetails_;
  /// The transfers that need DRAM are others than when it was last shared.
  bool dramUsersChanged_ = false;
  /// What each transfer asks of a pool, with its place in `active_`.
  std::vector<std::pair<double, int>> demands_;
  uint32_t nextNumber_ = 1;
  double now_ = 0;
};

} // namespace npuc::sim
