#include "compiler/onnx/convolve.h"

#include "base/arithmetic.h"
#include "base/divisors.h"
#include "base/error.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/ops/inference.h"
#include "simulator/isa/instruction_set.h"

namespace npuc::onnx_io {
namespace {

void padAutomatically(const std::string &mode, int64_t input, Window &window) {
  if (mode == "NOTSET")
    return;
  const int64_t reach = (ceilDiv(input, window.stride) - 1) * window.stride + window.span();
  const int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(reach - input, 0);
  window.padBefore = mode == "SAME_LOWER" ? total - total / 2 : total / 2;
  window.padAfter = total - window.padBefore;
}

bool fits(int64_t value, isa::Field field) {
  return value >= 0 && value <= infoOf(isa::Opcode::Load3d).find(field)->most;
}

bool load3dSlides(const Window &window) {
  return fits(window.size, isa::Field::KernelW) && fits(window.stride, isa::Field::StrideW) &&
         fits(window.dilation, isa::Field::DilationW);
}

/// From [A, B, taps, rest...] to [A, B x taps, rest...]. A group's channels stay together.
ValueId mergeTaps(ops::Builder &builder, ValueId value) {
  Shape shape = builder.shapeOf(value);
  shape[1] *= shape[2];
  shape.erase(shape.begin() + 2);
  return builder.reshape(value, shape);
}

/// Makes channels of the taps along one spatial axis, which leaves no window to slide there.
void foldIntoChannels(ops::Builder &builder, Convolution &convolution, int spatial) {
  const int axis = spatial + 3;
  const Window window = std::exchange(convolution.windows[spatial], Window());
  convolution.map =
      mergeTaps(builder, unfoldAxis(builder, insertAxis(builder, convolution.map, 2), axis, 2, window));
  const ValueId tapsFirst = moveAxis(builder, convolution.weights, axis - 1, 2);
  convolution.weights = mergeTaps(builder, insertAxis(builder, tapsFirst, axis));
}

bool dependsOnInputs(const ir::Graph &graph, ValueId value) {
  std::set<ValueId> seen;
  for (std::vector<ValueId> pending = {value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    const ir::Node *producer = graph.producerOf(next);
    if (!producer && !graph.values[next].constant)
      return true;
    if (producer && seen.insert(next).second)
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
  }
  return false;
}

/// The fewest neighbouring groups that together fill the fractals of any type, or else all.
int64_t groupsToJoin(int64_t groups, int64_t outputs, int64_t inputs, DType dtype) {
  const int64_t unit = std::max(kFractalRows, lanesPerBlock(dtype));
  for (const int64_t joined : divisorsOf(groups))
    if (joined * outputs % unit == 0 && joined * inputs % unit == 0)
      return joined;
  return groups;
}

/// Packing merges narrow groups at compile time. Weights that arrive later are made block-diagonal here.
void joinGroups(ops::Builder &builder, Convolution &convolution) {
  const int64_t groups = convolution.groups;
  Shape shape = builder.shapeOf(convolution.weights);
  const int64_t channels = builder.shapeOf(convolution.map)[1];
  if (shape[0] % groups != 0 || channels % groups != 0 || shape[1] != channels / groups)
    fail(ErrorCode::ShapeMismatch, "the weights {} do not suit {} channels in {} groups", toString(shape),
         channels, groups);
  const int64_t size =
      groupsToJoin(groups, shape[0] / groups, shape[1], builder.typeOf(convolution.weights).dtype);
  if (size == 1)
    return;
  const ValueId filters =
      builder.reshape(convolution.weights, {groups / size, size, shape[0] / groups, 1,
                                            elementCount({shape.begin() + 1, shape.end()})});
  const ValueId onDiagonal =
      builder.add("equal", {positionsAlong(builder, 1, 5, size), positionsAlong(builder, 3, 5, size)});
  shape[1] *= size;
  convolution.weights =
      builder.reshape(builder.add("select", {onDiagonal, filters, builder.scalar(filters, 0)}), shape);
  convolution.groups /= size;
}

void fitLoad3d(ops::Builder &builder, Convolution &convolution, int spatial) {
  Window &window = convolution.windows[spatial];
  if (!load3dSlides(window))
    foldIntoChannels(builder, convolution, spatial);
  else if (!fits(window.padBefore, isa::Field::PadLeft) || !fits(window.padAfter, isa::Field::PadLeft))
    convolution.map = padWithZeros(builder, convolution.map, spatial + 2, std::exchange(window.padBefore, 0),
                                   std::exchange(window.padAfter, 0));
}

ValueId convolvePlane(ops::Builder &builder, Convolution convolution) {
  fitLoad3d(builder, convolution, 0);
  fitLoad3d(builder, convolution, 1);
  std::vector<ValueId> operands = {convolution.map, convolution.weights};
  if (convolution.bias)
    operands.push_back(
        builder.reshape(*convolution.bias, {1, elementCount(builder.shapeOf(*convolution.bias)), 1, 1}));
  Attributes attributes = windowAttributes(convolution.windows);
  attributes.set("groups", convolution.groups);
  return builder.add("conv", operands, attributes);
}

/// A line is a map of height 1.
ValueId convolveLine(ops::Builder &builder, Convolution convolution) {
  convolution.map = insertAxis(builder, convolution.map, 2);
  convolution.weights = insertAxis(builder, convolution.weights, 2);
  convolution.windows.insert(convolution.windows.begin(), Window());
  const ValueId result = convolvePlane(builder, std::move(convolution));
  const Shape shape = builder.shapeOf(result);
  return builder.reshape(result, {shape[0], shape[1], shape[3]});
}

/// The first spatial axis gives its taps to the channels, and its positions to the batch.
ValueId convolveVolume(ops::Builder &builder, Convolution convolution) {
  foldIntoChannels(builder, convolution, 0);
  const ValueId layers = moveAxis(builder, convolution.map, 2, 1);
  const Shape map = builder.shapeOf(layers);
  convolution.map = builder.reshape(layers, joined({map[0] * map[1]}, {map.begin() + 2, map.end()}));
  convolution.weights = mergeTaps(builder, convolution.weights);
  convolution.windows.erase(convolution.windows.begin());
  const ValueId result = convolve(builder, std::move(convolution));
  const Shape shape = builder.shapeOf(result);
  return moveAxis(builder,
                  builder.reshape(result, joined({map[0], map[1]}, {shape.begin() + 1, shape.end()})), 1, 2);
}

} // namespace

std::vector<Window> declaredWindows(NodeContext &node, const Integers &kernel) {
  const auto list = [&](const std::string &key, size_t size, int64_t fallback) {
    return node.find<Integers>(key).value_or(Integers(size, fallback));
  };
  return windowsOf({{"kernel", kernel},
                    {"strides", list("strides", kernel.size(), 1)},
                    {"dilations", list("dilations", kernel.size(), 1)},
                    {"pads", list("pads", 2 * kernel.size(), 0)}});
}

std::vector<Window> readWindows(NodeContext &node, const Integers &kernel) {
  const ir::Type input = node.builder.typeOf(node.input(0));
  ops::requireRank(input, count(kernel) + 2, count(kernel) + 2);
  std::vector<Window> windows = declaredWindows(node, kernel);
  const std::string mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (int axis = 0; axis < count(windows); ++axis)
    padAutomatically(mode, input.shape[axis + 2], windows[axis]);
  return windows;
}

Integers kernelOf(NodeContext &node, ValueId weights) {
  const ir::Type type = node.builder.typeOf(weights);
  ops::requireRank(type, 3, INT32_MAX);
  Integers kernel(type.shape.begin() + 2, type.shape.end());
  if (const Integers declared = node.find<Integers>("kernel_shape").value_or(kernel); declared != kernel)
    fail(ErrorCode::ShapeMismatch, "the kernel {} is not that of the weights {}", toString(declared),
         toString(type.shape));
  return kernel;
}

ValueId unfoldAxis(ops::Builder &builder, ValueId value, int axis, int tapAxis, const Window &window) {
  const ValueId padded = padWithZeros(builder, value, axis, window.padBefore, window.padAfter);
  if (window.size == 1 && window.stride == 1)
    return padded;
  return builder.add("unfold", {padded},
                     {{"axis", int64_t{axis}},
                      {"tap_axis", int64_t{tapAxis}},
                      {"size", window.size},
                      {"stride", window.stride},
                      {"dilation", window.dilation}});
}

ValueId convolve(ops::Builder &builder, Convolution convolution) {
  if (convolution.groups > 1 && dependsOnInputs(builder.graph(), convolution.weights))
    joinGroups(builder, convolution);
  if (convolution.windows.size() == 1)
    return convolveLine(builder, std::move(convolution));
  if (convolution.windows.size() == 2)
    return convolvePlane(builder, std::move(convolution));
  return convolveVolume(builder, std::move(convolution));
}

} // namespace npuc::onnx_io
