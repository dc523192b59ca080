#include "base/window.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/shape.h"

namespace npuc {
namespace {

const std::vector<int64_t> &checkedList(const Attributes &attributes, const std::string &key, size_t size,
                                        int64_t least) {
  const std::vector<int64_t> &values = attributes.integers(key);
  if (values.size() != size)
    fail(ErrorCode::BadParameter, "{}={} must have {} entries", key, toString(values), size);
  for (const int64_t value : values)
    if (value < least || value > INT32_MAX)
      fail(ErrorCode::BadParameter, "{}={} must lie between {} and {}", key, toString(values), least,
           INT32_MAX);
  return values;
}

} // namespace

int64_t Window::outputExtent(int64_t input) const {
  const int64_t padded = input + padBefore + padAfter;
  if (padded < span())
    fail(ErrorCode::ShapeMismatch, "a window that spans {} does not fit in a padded extent of {}", span(),
         padded);
  return (padded - span()) / stride + 1;
}

std::vector<Window> windowsOf(const Attributes &attributes) {
  const size_t rank = attributes.integers("kernel").size();
  const auto &kernel = checkedList(attributes, "kernel", rank, 1);
  // Taps are numbered, and so must be countable.
  elementCount(kernel);
  const auto &strides = checkedList(attributes, "strides", rank, 1);
  const auto &dilations = checkedList(attributes, "dilations", rank, 1);
  const auto &pads = checkedList(attributes, "pads", 2 * rank, 0);
  std::vector<Window> windows;
  for (size_t axis = 0; axis < rank; ++axis)
    windows.push_back({kernel[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]});
  return windows;
}

Attributes windowAttributes(const std::vector<Window> &windows) {
  const auto collect = [&](std::initializer_list<int64_t Window::*> fields) {
    std::vector<int64_t> values;
    for (const auto field : fields)
      for (const Window &window : windows)
        values.push_back(window.*field);
    return values;
  };
  return {{"kernel", collect({&Window::size})},
          {"strides", collect({&Window::stride})},
          {"dilations", collect({&Window::dilation})},
          {"pads", collect({&Window::padBefore, &Window::padAfter})}};
}

} // namespace npuc
