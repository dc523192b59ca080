#pragma once

#include "base/window.h"
#include "simulator/isa/instruction.h"

#include <array>

namespace npuc::isa {

/// The bytes of one operand: `outer.count` groups of `inner.count` runs of `bytes`.
struct Range {
  struct Level {
    int64_t count = 1;
    int64_t stride = 0;
  };

  Memory memory = Memory::GM;
  bool reads = false;
  bool writes = false;
  /// In GM, an offset into the instruction's argument.
  int64_t start = 0;
  int64_t bytes = 0;
  Level inner;
  Level outer;
  /// Each run is a fractal or a table of which only the start need hold data.
  bool mayHoldPadding = false;
  /// An atomic copy, which both reads and writes.
  bool isAtomic = false;

  bool isEmpty() const { return bytes == 0 || inner.count == 0 || outer.count == 0; }
  int64_t end() const {
    return start + (outer.count - 1) * outer.stride + (inner.count - 1) * inner.stride + bytes;
  }
  int64_t totalBytes() const { return bytes * inner.count * outer.count; }

  /// Calls `visit(start, bytes)` for each run, joining those that touch.
  template <typename Visit>
  void forEachRun(Visit visit) const {
    const bool joined = inner.stride == bytes && !mayHoldPadding;
    for (int64_t group = 0; group < outer.count; ++group) {
      const int64_t first = start + group * outer.stride;
      if (joined)
        visit(first, bytes * inner.count);
      for (int64_t run = 0; !joined && run < inner.count; ++run)
        visit(first + run * inner.stride, bytes);
    }
  }
};

/// In the order of `InstructionInfo::memories`. An operand that the instruction lacks is empty.
using Ranges = std::array<Range, 4>;

/// Fails if the step's fields contradict each other.
Ranges rangesOf(const Step &step);

/// What the fields of a load3d say about the map and the window that slides over it.
struct Im2col {
  explicit Im2col(const Step &step);

  int64_t taps() const { return vertical.size * horizontal.size; }
  int64_t planeBytes() const;
  /// A map of one row under a window of one tap, so that each fractal is one run of a plane.
  bool isMatrix() const;

  int64_t height;
  int64_t width;
  Window vertical;
  Window horizontal;
  int64_t outputWidth;
};

} // namespace npuc::isa
