// Operators that cut, repeat, pad or interleave a tensor in a way that is known at compile time.

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"
#include "compiler/onnx/node_context.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/ops/inference.h"

#include <algorithm>
#include <numeric>

namespace npuc::onnx_io {
namespace {

/// Without a list the parts are equal, but for the last, which may be smaller.
Integers splitSizes(NodeContext &node, int64_t extent) {
  const int parts = node.outputCount();
  if (node.integer("num_outputs", parts) != parts)
    NodeContext::reject("num_outputs", "must be the number of outputs");
  if (const auto listed = node.integerList("split", 1, 13); listed && !listed->empty())
    return *listed;
  Integers sizes(parts, ceilDiv(extent, parts));
  sizes.back() = extent - sizes.front() * (parts - 1);
  return sizes;
}

ValueId split(NodeContext &node) {
  const Shape shape = node.builder.shapeOf(node.input(0));
  const int axis = normalizeAxis(node.integer("axis", 0), count(shape));
  const Integers sizes = splitSizes(node, shape[axis]);
  const auto fits = [&](int64_t size) { return size >= 0 && size <= shape[axis]; };
  if (count(sizes) != node.outputCount() || !std::ranges::all_of(sizes, fits) ||
      std::reduce(sizes.begin(), sizes.end()) != shape[axis])
    fail(ErrorCode::BadParameter, "the sizes {} do not split an extent of {} into {} outputs",
         toString(sizes), shape[axis], node.outputCount());
  int64_t start = sizes[0];
  for (int index = 1; index < count(sizes); start += sizes[index++])
    node.setOutput(index, sliceAxis(node.builder, node.input(0), axis, start, sizes[index]));
  return sliceAxis(node.builder, node.input(0), axis, 0, sizes[0]);
}

ValueId tile(NodeContext &node) {
  Shape shape = node.builder.shapeOf(node.input(0));
  const Integers repeats = node.constantInput(1).values<int64_t>();
  if (repeats.size() != shape.size())
    fail(ErrorCode::BadParameter, "repeats={} must have an entry for each axis of {}", toString(repeats),
         toString(shape));
  Shape single;
  Shape repeated;
  for (int axis = 0; axis < count(shape); ++axis) {
    single.insert(single.end(), {1, shape[axis]});
    repeated.insert(repeated.end(), {repeats[axis], shape[axis]});
    shape[axis] = elementCount({repeats[axis], shape[axis]});
  }
  const ValueId copies = expandTo(node.builder, node.builder.reshape(node.input(0), single), repeated);
  return node.builder.reshape(copies, shape);
}

/// The element that a position outside an axis copies.
int64_t copiedPosition(const std::string &mode, int64_t position, int64_t extent) {
  if (mode == "edge" || extent == 1)
    return std::clamp<int64_t>(position, 0, extent - 1);
  if (mode == "wrap")
    return floorMod(position, extent);
  const int64_t period = 2 * (extent - 1);
  return std::min(floorMod(position, period), floorMod(-position, period));
}

/// Crops first, so that the borders copy what is left.
ValueId padWithCopies(ops::Builder &builder, ValueId value, const std::string &mode, int axis, int64_t before,
                      int64_t after) {
  value = padWithZeros(builder, value, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  const int64_t extent = builder.shapeOf(value)[axis];
  const auto border = [&](int64_t start, int64_t width) {
    if (width > INT32_MAX || (width > 0 && extent == 0))
      fail(ErrorCode::BadParameter, "an extent of {} cannot be padded by {} copies", extent, width);
    Integers positions(tableSize({std::max<int64_t>(width, 0)}));
    for (int64_t index = 0; index < width; ++index)
      positions[index] = copiedPosition(mode, start + index, extent);
    return takeAlong(builder, value, axis, positions);
  };
  return concatenated(builder, {border(-before, before), value, border(extent, after)}, axis);
}

ValueId pad(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  ValueId result = node.input(0);
  const int rank = builder.rankOf(result);
  const Integers pads = node.requiredList("pads", 1, 11);
  const std::vector<int> axes =
      distinctAxes(node.hasInput(3) ? node.constantInput(3).values<int64_t>() : countingTo(rank), rank);
  if (pads.size() != 2 * axes.size())
    fail(ErrorCode::BadParameter, "pads={} must have two entries for each of {} axes", toString(pads),
         axes.size());
  const bool hasFiller = node.hasInput(2) && elementCount(builder.shapeOf(node.input(2))) > 0;
  const ValueId filler = hasFiller ? node.input(2) : builder.scalar(result, node.number("value", 0));
  for (int index = count(axes) - 1; index >= 0; --index) {
    const int64_t before = pads[index];
    const int64_t after = pads[axes.size() + index];
    result = mode == "constant" ? padAxis(builder, result, filler, axes[index], before, after)
                                : padWithCopies(builder, result, mode, axes[index], before, after);
  }
  return result;
}

ValueId centerCropPad(NodeContext &node) {
  ValueId result = node.input(0);
  const Shape shape = node.builder.shapeOf(result);
  const Integers wanted = node.constantInput(1).values<int64_t>();
  const std::vector<int> axes =
      distinctAxes(node.find<Integers>("axes").value_or(countingTo(count(shape))), count(shape));
  if (wanted.size() != axes.size() || std::ranges::any_of(wanted, [](int64_t extent) { return extent < 0; }))
    fail(ErrorCode::BadParameter, "shape={} must give an extent for each of {} axes", toString(wanted),
         axes.size());
  for (int index = 0; index < count(axes); ++index) {
    const int64_t growth = wanted[index] - shape[axes[index]];
    result = padWithZeros(node.builder, result, axes[index], growth / 2, growth - growth / 2);
  }
  return result;
}

int64_t blockSize(NodeContext &node) {
  ops::requireRank(node.builder.typeOf(node.input(0)), 4, 4);
  const auto size = node.required<int64_t>("blocksize");
  if (size < 1 || size > INT32_MAX)
    NodeContext::reject("blocksize", "must be positive");
  return size;
}

ValueId depthToSpace(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const int64_t block = blockSize(node);
  const Shape shape = builder.shapeOf(node.input(0));
  if (shape[1] % (block * block) != 0)
    fail(ErrorCode::ShapeMismatch, "{} channels do not fill blocks of {} by {}", shape[1], block, block);
  const int64_t channels = shape[1] / (block * block);
  const bool blocksFirst = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Shape parts = blocksFirst ? Shape{shape[0], block, block, channels, shape[2], shape[3]}
                                  : Shape{shape[0], channels, block, block, shape[2], shape[3]};
  const Integers order = blocksFirst ? Integers{0, 3, 4, 1, 5, 2} : Integers{0, 1, 4, 2, 5, 3};
  return interleaved(builder, builder.reshape(node.input(0), parts), order,
                     {shape[0], channels, shape[2] * block, shape[3] * block});
}

ValueId spaceToDepth(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const int64_t block = blockSize(node);
  const Shape shape = builder.shapeOf(node.input(0));
  if (shape[2] % block != 0 || shape[3] % block != 0)
    fail(ErrorCode::ShapeMismatch, "blocks of {} by {} do not cover {}", block, block, toString(shape));
  const int64_t height = shape[2] / block;
  const int64_t width = shape[3] / block;
  // The columns are dealt out while they are at the front, so that no copy has rows as short as a block.
  const ValueId rows = builder.reshape(node.input(0), {shape[0], shape[1], height, block, shape[3]});
  const ValueId parts = builder.reshape(transposed(builder, rows, {4, 3, 0, 1, 2}),
                                        {width, block, block, shape[0], shape[1], height});
  return builder.reshape(transposed(builder, parts, {3, 2, 1, 4, 5, 0}),
                         {shape[0], shape[1] * block * block, height, width});
}

ValueId trilu(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const ir::Type type = builder.typeOf(node.input(0));
  ops::requireRank(type, 2, INT32_MAX);
  const bool upper = node.integer("upper", 1) != 0;
  const int64_t diagonal = node.hasInput(1) ? node.constantScalar<int64_t>(1) : 0;
  const Shape matrix(type.shape.end() - 2, type.shape.end());
  Integers kept(tableSize(matrix));
  for (int64_t index = 0; index < std::ssize(kept); ++index) {
    const int64_t aboveMain = index % matrix[1] - index / matrix[1];
    kept[index] = (upper ? aboveMain >= diagonal : aboveMain <= diagonal) ? 1 : 0;
  }
  const ValueId mask = builder.constant(Tensor::from(DType::Bool, matrix, kept));
  return builder.broadcasting("select", {mask, node.input(0), builder.scalar(node.input(0), 0)});
}

} // namespace

Importers layoutImporters() {
  return {{"Split", split},
          {"Tile", tile},
          {"Pad", pad},
          {"CenterCropPad", centerCropPad},
          {"DepthToSpace", depthToSpace},
          {"SpaceToDepth", spaceToDepth},
          {"Trilu", trilu}};
}

} // namespace npuc::onnx_io
