#pragma once

#include <bit>
#include <cstdint>

namespace npuc::sim {

/// The instructions that wait for a pipe. A place counts as taken until `release` has learnt when
/// its instruction left, since the pipe may be simulated ahead of the issue that needs the place.
class PipeQueue {
public:
  struct Entry {
    int event;
    /// When it was issued, and once it has left, when it did.
    double time;
  };

  /// `entries` has `roomFor(depth)` places, and outlives it.
  explicit PipeQueue(Entry *entries = nullptr, int64_t depth = 1)
      : entries_(entries), mask_(roomFor(depth) - 1), depth_(static_cast<uint32_t>(depth)) {}
  static uint32_t roomFor(int64_t depth) { return std::bit_ceil(static_cast<uint32_t>(depth)); }

  bool isEmpty() const { return left_ == pushed_; }
  bool isFull() const { return pushed_ - released_ >= depth_; }
  bool canRelease() const { return released_ != left_; }
  const Entry &front() const { return entries_[left_ & mask_]; }

  void push(const Entry &entry) { entries_[pushed_++ & mask_] = entry; }
  void pop(double time) { entries_[left_++ & mask_].time = time; }
  /// Frees the oldest place, and returns when its instruction left.
  double release() { return entries_[released_++ & mask_].time; }

private:
  Entry *entries_;
  uint32_t mask_;
  uint32_t depth_;
  uint32_t pushed_ = 0;
  uint32_t left_ = 0;
  uint32_t released_ = 0;
};

} // namespace npuc::sim
