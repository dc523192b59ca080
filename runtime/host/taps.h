#pragma once

#include "base/arithmetic.h"
#include "base/shape.h"
#include "base/window.h"

#include <algorithm>

namespace npuc::host {

/// Calls `visit(tap, offset)` for each tap of the window at `position` that lands inside a dense
/// map of the extents `map`. Taps are numbered in row-major order. Those in the padding cost no time.
template <typename Visit>
void forEachTap(const std::vector<Window> &windows, const Shape &map, const std::vector<int64_t> &position,
                Visit visit) {
  std::vector<int64_t> first;
  Shape inside;
  for (int axis = 0; axis < count(windows); ++axis) {
    const Window &window = windows[axis];
    const auto tapsBefore = [&](int64_t edge) {
      const int64_t distance = edge - window.inputPosition(position[axis], 0);
      return std::clamp<int64_t>(ceilDiv(distance, window.dilation), 0, window.size);
    };
    first.push_back(tapsBefore(0));
    inside.push_back(tapsBefore(map[axis]) - first.back());
    if (inside.back() == 0)
      return;
  }
  std::vector<int64_t> index(inside.size());
  do {
    int64_t number = 0;
    int64_t offset = 0;
    for (int axis = 0; axis < count(windows); ++axis) {
      const int64_t tap = first[axis] + index[axis];
      number = number * windows[axis].size + tap;
      offset = offset * map[axis] + windows[axis].inputPosition(position[axis], tap);
    }
    visit(number, offset);
  } while (nextIndex(index, inside));
}

/// The extents after batch and channel.
inline Shape spatialPart(const Shape &shape) {
  return {shape.begin() + 2, shape.end()};
}

} // namespace npuc::host
