#include "base/arithmetic.h"
#include "base/error.h"
#include "compiler/kernel/hand_written/tile_kernel.h"

#include <algorithm>

namespace npuc::custom {

Array Array::reshaped(Shape wanted) const {
  if (const auto open = std::ranges::find(wanted, -1); open != wanted.end()) {
    *open = 1;
    *open = elementCount(shape) / std::max<int64_t>(elementCount(wanted), 1);
  }
  if (strides != denseStrides(shape) || elementCount(wanted) != elementCount(shape))
    fail(ErrorCode::BadPlugin, "an array of {} with strides {} cannot be reshaped to {}", toString(shape),
         toString(strides), toString(wanted));
  return {role, index, dtype, wanted, denseStrides(wanted), offset};
}

Array Array::transposed(const std::vector<int64_t> &order) const {
  for (int axis = 0; axis < count(shape); ++axis)
    if (order.size() != shape.size() || std::ranges::count(order, axis) != 1)
      fail(ErrorCode::BadPlugin, "{} is no order for the axes of {}", toString(order), toString(shape));
  return {role, index, dtype, permuted(shape, order), permuted(strides, order), offset};
}

Array Array::sliced(int axis, int64_t start, int64_t extent, int64_t step) const {
  axis = normalizeAxis(axis, count(shape));
  const int64_t last = start + (extent - 1) * step;
  if (extent < 1 || std::min(start, last) < 0 || std::max(start, last) >= shape[axis])
    fail(ErrorCode::BadPlugin, "{} elements from {} in steps of {} do not lie on axis {} of {}", extent,
         start, step, axis, toString(shape));
  Array part = *this;
  part.offset += start * strides[axis];
  part.shape[axis] = extent;
  part.strides[axis] *= step;
  return part;
}

} // namespace npuc::custom
