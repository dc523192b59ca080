// Fourier transforms, as products with a constant table on the cube. A signal's last axis holds its
// real part and, if it is complex, its imaginary part.

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"
#include "compiler/onnx/convolve.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/ops/inference.h"

#include <complex>
#include <numbers>

namespace npuc::onnx_io {
namespace {

/// The table grows with the square of the length.
constexpr int64_t kLongestTransform = 8192;

struct Transform {
  int64_t length = 0;
  bool inverse = false;
  /// The spectrum is that of a real signal, and leaves out its mirrored half.
  bool onesided = false;

  int64_t bins() const { return onesided ? length / 2 + 1 : length; }
  /// Further samples are ignored, and missing ones are zero.
  int64_t mostInputs() const { return inverse ? bins() : length; }
  int64_t outputs() const { return inverse ? length : bins(); }
  int64_t outputParts() const { return inverse && onesided ? 1 : 2; }

  std::complex<double> coefficient(int64_t output, int64_t input) const {
    const auto size = static_cast<double>(length);
    const double angle = 2 * std::numbers::pi * static_cast<double>(output * input % length) / size;
    if (!inverse)
      return std::polar(1.0, -angle);
    const bool standsForTwo = onesided && input != 0 && 2 * input != length;
    return std::polar((standsForTwo ? 2 : 1) / size, angle);
  }
};

void requireSuitable(const Transform &transform, int64_t parts) {
  if (parts != 1 && parts != 2)
    fail(ErrorCode::ShapeMismatch, "a signal's last axis must be of extent 1 or 2, not {}", parts);
  if (transform.onesided && !transform.inverse && parts == 2)
    NodeContext::reject("onesided", "must be 0 for a complex signal");
  if (transform.length < 1 || transform.length > kLongestTransform)
    fail(transform.length < 1 ? ErrorCode::BadParameter : ErrorCode::UnsupportedOperator,
         "the length {} of the transform must lie between 1 and {}", transform.length, kLongestTransform);
}

/// [outputs, output parts, inputs, parts]
Tensor tableOf(const Transform &transform, int64_t inputs, int64_t parts, DType dtype) {
  const Shape shape = {transform.outputs(), transform.outputParts(), inputs, parts};
  std::vector<double> table(tableSize(shape));
  Integers index(shape.size());
  for (double &entry : table) {
    const std::complex<double> unit = index[3] == 0 ? std::complex(1.0, 0.0) : std::complex(0.0, 1.0);
    const std::complex<double> product = transform.coefficient(index[0], index[2]) * unit;
    entry = index[1] == 0 ? product.real() : product.imag();
    nextIndex(index, shape);
  }
  return Tensor::from(dtype, shape, table);
}

/// From [..., samples, parts] to [..., outputs, output parts]. A window scales the table's columns.
ValueId transformed(ops::Builder &builder, ValueId signal, const Transform &transform,
                    std::optional<ValueId> window) {
  const ir::Type type = builder.typeOf(signal);
  const int axis = type.rank() - 2;
  const int64_t parts = type.shape.back();
  requireSuitable(transform, parts);
  const int64_t inputs = std::min(type.shape[axis], transform.mostInputs());
  ValueId table = builder.constant(tableOf(transform, inputs, parts, type.dtype));
  if (window)
    table = builder.broadcasting("mul", {table, builder.reshape(*window, {inputs, 1})});
  const Shape batch(type.shape.begin(), type.shape.begin() + axis);
  const ValueId rows =
      builder.reshape(sliceAxis(builder, signal, axis, 0, inputs), {elementCount(batch), inputs * parts});
  const ValueId columns =
      builder.reshape(table, {transform.outputs() * transform.outputParts(), inputs * parts});
  return builder.reshape(builder.add("matmul", {rows, columns}),
                         joined(batch, {transform.outputs(), transform.outputParts()}));
}

int signalAxis(NodeContext &node, int rank) {
  int64_t given = node.opset < 20 ? node.integer("axis", 1) : -2;
  if (node.hasInput(2))
    given = node.constantScalar<int64_t>(2);
  const int axis = normalizeAxis(given, rank);
  if (axis == rank - 1)
    fail(ErrorCode::BadParameter, "the last axis holds real and imaginary parts, and cannot be transformed");
  return axis;
}

ValueId dft(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const Shape shape = builder.shapeOf(node.input(0));
  const int axis = signalAxis(node, count(shape));
  Transform transform{shape[axis], node.integer("inverse", 0) != 0, node.integer("onesided", 0) != 0};
  if (node.hasInput(1))
    transform.length = node.constantScalar<int64_t>(1);
  else if (transform.inverse && transform.onesided)
    transform.length = 2 * (shape[axis] - 1);
  const int samples = count(shape) - 2;
  const ValueId result =
      transformed(builder, moveAxis(builder, node.input(0), axis, samples), transform, std::nullopt);
  return moveAxis(builder, result, samples, axis);
}

ValueId stft(NodeContext &node) {
  ops::Builder &builder = node.builder;
  ValueId signal = node.input(0);
  // Exporters leave out the last axis of a real signal.
  if (builder.rankOf(signal) == 2)
    signal = insertAxis(builder, signal, 2);
  ops::requireRank(builder.typeOf(signal), 3, 3);
  const std::optional<ValueId> window = node.optionalInput(2);
  Transform transform{.length = window ? elementCount(builder.shapeOf(*window)) : builder.shapeOf(signal)[1],
                      .onesided = node.integer("onesided", 1) != 0};
  if (node.hasInput(3))
    transform.length = node.constantScalar<int64_t>(3);
  const Window frame{.size = transform.length, .stride = node.constantScalar<int64_t>(1)};
  return transformed(builder, unfoldAxis(builder, insertAxis(builder, signal, 2), 1, 2, frame), transform,
                     window);
}

ValueId melWeightMatrix(NodeContext &node) {
  const ValueId weights = node.builder.add(
      "mel_weights", {node.input(2), node.input(3), node.input(4)},
      {{"bands", node.constantScalar<int64_t>(0)}, {"length", node.constantScalar<int64_t>(1)}});
  return node.builder.cast(weights, node.dtype("output_datatype", DType::F32));
}

} // namespace

Importers signalImporters() {
  return {{"DFT", dft}, {"STFT", stft}, {"MelWeightMatrix", melWeightMatrix}};
}

} // namespace npuc::onnx_io
