// Operators that read a map between its pixels, at positions known only at run time.

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"
#include "compiler/onnx/convolve.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/ops/inference.h"

namespace npuc::onnx_io {
namespace {

/// One row (x, y, ..., 1) for each pixel, with coordinates from -1 to 1.
Tensor pixelCoordinates(const Shape &extents, bool alignsCorners, DType dtype) {
  std::vector<double> rows;
  Integers index(extents.size());
  const int64_t pixels = elementCount(extents);
  rows.reserve(tableSize({pixels, count(extents) + 1}));
  for (int64_t pixel = 0; pixel < pixels; ++pixel, nextIndex(index, extents)) {
    for (int axis = count(extents) - 1; axis >= 0; --axis) {
      const auto position = static_cast<double>(index[axis]);
      const auto extent = static_cast<double>(extents[axis]);
      rows.push_back(alignsCorners ? 2 * position / std::max(extent - 1, 1.0) - 1
                                   : (2 * position + 1) / extent - 1);
    }
    rows.push_back(1);
  }
  return Tensor::from(dtype, {1, pixels, count(extents) + 1}, rows);
}

ValueId affineGrid(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const ir::Type theta = builder.typeOf(node.input(0));
  const Shape size = node.constantInput(1).values<int64_t>();
  const int64_t axes = count(size) - 2;
  if (axes < 1 || theta.shape != Shape{size[0], axes, axes + 1})
    fail(ErrorCode::ShapeMismatch, "the matrices {} do not suit size={}", toString(theta), toString(size));
  const Shape extents(size.begin() + 2, size.end());
  const ValueId pixels =
      builder.constant(pixelCoordinates(extents, node.integer("align_corners", 0) != 0, theta.dtype));
  return builder.reshape(builder.add("matmul", {pixels, node.input(0)}),
                         joined(joined({size[0]}, extents), {axes}));
}

ValueId gridSample(NodeContext &node) {
  std::string mode = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi"))
    mode.erase(0, 2);
  return node.builder.add("grid_sample", {node.input(0), node.input(1)},
                          {{"mode", mode},
                           {"padding", node.choice("padding_mode", {"zeros", "border", "reflection"})},
                           {"align_corners", node.integer("align_corners", 0)}});
}

ValueId roiAlign(NodeContext &node) {
  const bool halfPixel = node.opset >= 16 && node.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return node.builder.add(
      "roi_align", {node.input(0), node.input(1), node.input(2)},
      {{"mode", node.choice("mode", {"avg", "max"})},
       {"bins", Integers{node.integer("output_height", 1), node.integer("output_width", 1)}},
       {"samples", node.integer("sampling_ratio", 0)},
       {"scale", node.number("spatial_scale", 1)},
       {"half_pixel", int64_t{halfPixel ? 1 : 0}}});
}

/// Only the sampling is irregular. Its taps become channels, which the cube contracts.
ValueId deformConv(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const std::vector<Window> windows = readWindows(node, kernelOf(node, node.input(1)));
  const int64_t offsetGroups = node.integer("offset_group", 1);
  Attributes attributes = windowAttributes(windows);
  attributes.set("groups", offsetGroups);
  ValueId taps = builder.add("deformed_taps", {node.input(0), node.input(2)}, attributes);
  const Shape shape = builder.shapeOf(taps);
  const Shape positions(shape.begin() + 3, shape.end());
  const int64_t pixels = elementCount(positions);
  if (node.hasInput(4)) {
    const ValueId grouped =
        builder.reshape(taps, {shape[0], offsetGroups, shape[1] / offsetGroups, shape[2], pixels});
    taps = builder.add(
        "mul", {grouped, builder.reshape(node.input(4), {shape[0], offsetGroups, 1, shape[2], pixels})});
  }
  const Shape weights = builder.shapeOf(node.input(1));
  return convolve(builder,
                  {.map = builder.reshape(taps, joined({shape[0], shape[1] * shape[2]}, positions)),
                   .weights = builder.reshape(
                       node.input(1), joined({weights[0], weights[1] * shape[2]}, Shape(windows.size(), 1))),
                   .bias = node.optionalInput(3),
                   .windows = std::vector<Window>(windows.size()),
                   .groups = node.integer("group", 1)});
}

} // namespace

Importers samplingImporters() {
  return {{"AffineGrid", affineGrid},
          {"GridSample", gridSample},
          {"RoiAlign", roiAlign},
          {"DeformConv", deformConv}};
}

} // namespace npuc::onnx_io
