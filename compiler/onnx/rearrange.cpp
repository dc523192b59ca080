#include "compiler/onnx/rearrange.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"

#include <algorithm>
#include <numeric>

namespace npuc::onnx_io {
namespace {

/// Each slice is a task of its own, so more of them cost more than one gather.
constexpr int kMostRuns = 3;

/// Evenly spaced positions.
struct Run {
  int64_t start = 0;
  int64_t step = 1;
  int64_t size = 1;
};

/// Stops once there are too many.
std::vector<Run> runsOf(const Integers &positions) {
  std::vector<Run> runs;
  for (size_t index = 0; index < positions.size() && count(runs) <= kMostRuns; ++index) {
    if (!runs.empty() && runs.back().size == 1)
      runs.back().step = positions[index] - runs.back().start;
    if (!runs.empty() && positions[index] == runs.back().start + runs.back().size * runs.back().step)
      ++runs.back().size;
    else
      runs.push_back({.start = positions[index]});
  }
  return runs;
}

ValueId takeRun(ops::Builder &builder, ValueId value, int axis, const Run &run) {
  if (run.step != 0)
    return sliceAxis(builder, value, axis, run.start, run.size, run.step);
  Shape shape = builder.shapeOf(value);
  shape[axis] = run.size;
  return expandTo(builder, sliceAxis(builder, value, axis, run.start, 1), shape);
}

} // namespace

Integers countingTo(int64_t size) {
  Integers numbers(tableSize({size}));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int> distinctAxes(const Integers &axes, int rank) {
  std::vector<int> normalized;
  for (const int64_t axis : axes) {
    normalized.push_back(normalizeAxis(axis, rank));
    if (std::ranges::count(normalized, normalized.back()) > 1)
      fail(ErrorCode::BadParameter, "the axes {} name one axis twice", toString(axes));
  }
  return normalized;
}

Shape shapeAlong(int axis, int rank, int64_t extent) {
  Shape shape(rank, 1);
  shape[axis] = extent;
  return shape;
}

Shape joined(Shape front, const Shape &back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

ValueId positionsAlong(ops::Builder &builder, int axis, int rank, int64_t extent) {
  return builder.constant(Tensor::from(DType::I32, shapeAlong(axis, rank, extent), countingTo(extent)));
}

ValueId asIndices(ops::Builder &builder, ValueId value) {
  return builder.typeOf(value).dtype == DType::I32 ? value : builder.add("to_index", {value});
}

ValueId expandTo(ops::Builder &builder, ValueId value, const Shape &shape) {
  const ValueId ranked = builder.reshape(value, withRank(builder.shapeOf(value), count(shape)));
  return builder.shapeOf(ranked) == shape ? ranked : builder.add("expand", {ranked}, {{"shape", shape}});
}

ValueId transposed(ops::Builder &builder, ValueId value, const Integers &order) {
  return order == countingTo(count(order)) ? value : builder.add("transpose", {value}, {{"perm", order}});
}

ValueId moveAxis(ops::Builder &builder, ValueId value, int from, int to) {
  Integers order = countingTo(builder.rankOf(value));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transposed(builder, value, order);
}

ValueId insertAxis(ops::Builder &builder, ValueId value, int axis) {
  Shape shape = builder.shapeOf(value);
  shape.insert(shape.begin() + axis, 1);
  return builder.reshape(value, shape);
}

ValueId sliceAxis(ops::Builder &builder, ValueId value, int axis, int64_t start, int64_t extent,
                  int64_t step) {
  Shape shape = builder.shapeOf(value);
  Integers starts(shape.size(), 0);
  Integers steps(shape.size(), 1);
  starts[axis] = start;
  steps[axis] = extent > 1 ? step : 1;
  if (start == 0 && extent == shape[axis] && steps[axis] == 1)
    return value;
  shape[axis] = extent;
  return builder.add("slice", {value}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
}

ValueId concatenated(ops::Builder &builder, std::vector<ValueId> parts, int axis) {
  const ValueId first = parts.front();
  std::erase_if(parts, [&](ValueId part) {
    return builder.shapeOf(part)[normalizeAxis(axis, builder.rankOf(part))] == 0;
  });
  if (parts.size() < 2)
    return parts.empty() ? first : parts.front();
  return builder.add("concat", std::move(parts), {{"axis", int64_t{axis}}});
}

ValueId padAxis(ops::Builder &builder, ValueId value, ValueId filler, int axis, int64_t before,
                int64_t after) {
  const int64_t extent = builder.shapeOf(value)[axis];
  const auto isHuge = [](int64_t width) { return width < INT32_MIN || width > INT32_MAX; };
  if (isHuge(before) || isHuge(after) || extent + before + after < 0)
    fail(ErrorCode::BadParameter, "an extent of {} cannot be padded by {} and {}", extent, before, after);
  if (before == 0 && after == 0)
    return value;
  const auto border = [&](int64_t width) {
    Shape shape = builder.shapeOf(value);
    shape[axis] = width;
    return expandTo(builder, builder.reshape(filler, {}), shape);
  };
  // Where the kept elements begin and end in the result.
  const int64_t total = extent + before + after;
  const int64_t begin = std::clamp<int64_t>(before, 0, total);
  const int64_t end = std::clamp<int64_t>(before + extent, 0, total);
  const ValueId kept = sliceAxis(builder, value, axis, begin - before, end - begin);
  return concatenated(builder, {border(begin), kept, border(total - end)}, axis);
}

ValueId padWithZeros(ops::Builder &builder, ValueId value, int axis, int64_t before, int64_t after) {
  return padAxis(builder, value, builder.scalar(value, 0), axis, before, after);
}

ValueId repeatElements(ops::Builder &builder, ValueId value, int axis, int64_t times) {
  if (times == 1)
    return value;
  Shape shape = builder.shapeOf(value);
  Shape repeated = shape;
  repeated.insert(repeated.begin() + axis + 1, times);
  shape[axis] *= times;
  return builder.reshape(expandTo(builder, insertAxis(builder, value, axis + 1), repeated), shape);
}

ValueId interleaved(ops::Builder &builder, ValueId value, const Integers &order, const Shape &shape) {
  const Integers pair(order.end() - 2, order.end());
  if (builder.shapeOf(value)[pair[1]] == 1)
    return builder.reshape(transposed(builder, value, order), shape);
  Integers others(order.begin(), order.end() - 2);
  std::ranges::sort(others);
  const Shape source = builder.shapeOf(value);
  const ValueId pairFirst =
      builder.reshape(transposed(builder, value, joined(pair, others)),
                      joined({source[pair[0]] * source[pair[1]]}, permuted(source, others)));
  Integers pairLast;
  for (int axis = 0; axis < count(others); ++axis)
    pairLast.push_back(1 + (std::ranges::find(others, order[axis]) - others.begin()));
  return builder.reshape(transposed(builder, pairFirst, joined(pairLast, {0})), shape);
}

ValueId gatherAlong(ops::Builder &builder, ValueId value, int axis, ValueId indices) {
  return builder.add("gather", {value, indices}, {{"axis", int64_t{axis}}});
}

ValueId takeAlong(ops::Builder &builder, ValueId value, int axis, const Integers &positions) {
  const std::vector<Run> runs = runsOf(positions);
  if (runs.empty())
    return sliceAxis(builder, value, axis, 0, 0);
  if (count(runs) > kMostRuns) {
    const ValueId indices = builder.constant(Tensor::from(DType::I32, {count(positions)}, positions));
    return gatherAlong(builder, value, axis, indices);
  }
  std::vector<ValueId> parts;
  parts.reserve(runs.size());
  for (const Run &run : runs)
    parts.push_back(takeRun(builder, value, axis, run));
  return concatenated(builder, parts, axis);
}

} // namespace npuc::onnx_io
