#include "compiler/kernel/schedule/route.h"

#include "base/arithmetic.h"
#include "base/format.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace npuc::schedule {
namespace {

using compute::Access;

/// A copy of a shorter run, at any address, takes longer than a gather of its elements.
constexpr int64_t kShortRunBytes = 128;

int laneAxisInGm(const Access &access, const Shape &shape) {
  for (int axis = count(shape) - 1; axis >= 0; --axis)
    if (access.strides[axis] == 1 && shape[axis] > 1 && !(access.split && axis == access.split->axis))
      return axis;
  return kNoAxis;
}

/// The axes that the box spans come last, in the order of their strides.
std::vector<int> orderInGm(const Access &access, const Box &box) {
  std::vector<int> order(box.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) {
    return box[axis].extent.most() > 1 ? std::abs(access.strides[axis]) : INT64_MAX;
  });
  return order;
}

} // namespace

Box withRowsJoined(const Access &access, const Shape &shape, Box box) {
  const int lanes = laneAxisInGm(access, shape);
  const int rows = lanes - 1;
  if (rows < 0 || lanes == count(shape) - 1 || access.stacked ||
      (access.split && access.split->axis == rows) || !box[lanes].extent.is(shape[lanes]) ||
      access.strides[rows] != shape[lanes])
    return box;
  box[lanes].extent = std::exchange(box[rows].extent, 1) * shape[lanes];
  return box;
}

Route routeOf(const Access &access, const Shape &shape, DType dtype, const Box &box) {
  const int last = count(shape) - 1;
  const int lanes = laneAxisInGm(access, shape);
  Route route{std::vector<int>(shape.size()), naturalLayout(dtype, box), true};
  std::iota(route.order.begin(), route.order.end(), 0);
  if (lanes == last && !access.split)
    return route;

  std::ranges::stable_sort(route.order, std::greater(),
                           [&](int axis) { return axis == lanes ? -1 : std::abs(access.strides[axis]); });
  int rowAxes = lanes == kNoAxis ? 0 : 1;
  if (access.split) {
    std::erase(route.order, access.split->axis);
    route.order.insert(std::ranges::find(route.order, last), access.split->axis);
    rowAxes += lanes == last ? 1 : 0;
  }
  TileLayout staging = stagingLayout(dtype, box, route.order, rowAxes);
  route.isDirect = lanes == last && staging.strides == route.layout.strides;
  if (!route.isDirect)
    route.layout = std::move(staging);
  return route;
}

std::optional<Route> packedRouteOf(const Access &access, const Shape &shape, DType dtype, const Box &box,
                                   bool mayHaveGaps) {
  const int64_t size = byteSize(dtype);
  const int lanes = laneAxisInGm(access, shape);
  const int64_t row = lanes == kNoAxis ? 1 : box[lanes].extent.most();
  if (access.split || access.halves || size == 1 || row * size >= kShortRunBytes ||
      row * size % kBlockBytes == 0)
    return std::nullopt;
  Route route{orderInGm(access, box), {Strides(box.size()), kPacked, 1}, false};
  TileLayout &layout = route.layout;
  auto axis = route.order.rbegin();
  int64_t elements = 1;
  for (bool isWhole = true; axis != route.order.rend() && box[*axis].extent.most() > 1;
       ++axis, ++route.packedAxes) {
    const int64_t stride = access.strides[*axis];
    const bool adjoins = isWhole && stride == layout.elements;
    if (!adjoins && !(mayHaveGaps && std::abs(stride) < layout.elements + lanesPerBlock(dtype)))
      break;
    route.hasGaps |= !adjoins;
    layout.strides[*axis] = stride;
    layout.elements += (box[*axis].extent.most() - 1) * std::abs(stride);
    elements *= box[*axis].extent.most();
    isWhole = box[*axis].extent.isConstant();
  }
  if (elements < 2 * row)
    return std::nullopt;
  layout.elements = roundUp(layout.elements, lanesPerBlock(dtype));
  for (; axis != route.order.rend() && box[*axis].extent.most() > 1; ++axis)
    layout.strides[*axis] = std::exchange(layout.elements, layout.elements * box[*axis].extent.most());
  return route;
}

Expr realChannels(const Emitter &emitter, const compute::Split &split, const Box &box) {
  const int64_t c0 = box.back().extent.value();
  const Span &c1 = box[split.axis];
  const Expr channels = emitter.channelsOf(split);
  return (channels % c0).is(0) ? c1.extent * c0 : min(c1.extent * c0, channels - c1.start * c0);
}

CopyViews copyViews(const Emitter &emitter, const Access &access, const Route &route, const Tile &tile,
                    const Box &box) {
  CopyViews views{{access.argument, emitter.valueOf(access.shift) + access.offset},
                  {tile.buffer, tile.offset}};
  Expr run = 1;
  for (int position = 0; position < count(box); ++position) {
    const int axis = route.order[position];
    const int64_t stride = access.strides[axis];
    views.gm.offset = views.gm.offset + box[axis].start * stride;
    if (position >= count(box) - route.packedAxes) {
      run = run + (box[axis].extent - 1) * std::abs(stride);
      views.gm.offset = views.gm.offset + (box[axis].extent - 1) * std::min<int64_t>(stride, 0);
    } else if (!access.split || axis != access.split->axis) {
      const bool isChannels = access.split && axis == count(box) - 1;
      views.add(isChannels ? realChannels(emitter, *access.split, box) : box[axis].extent, stride,
                axis == tile.laneAxis ? 1 : tile.strides[axis]);
    }
  }
  if (tile.laneAxis == kNoAxis || tile.laneAxis == kPacked)
    views.add(run, 1, 1);
  return views;
}

} // namespace npuc::schedule
