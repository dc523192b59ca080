// Random operators. An artifact keeps no state between runs, so the seed fixes the noise for all of
// them, and it is drawn at compile time.

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "compiler/onnx/node_context.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/ops/inference.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace npuc::onnx_io {
namespace {

/// Gives the same numbers with every standard library, which its distributions do not.
class Noise {
public:
  explicit Noise(NodeContext &node) : builder_(node.builder), engine_(seedOf(node)) {}

  /// Strictly between 0 and 1.
  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 12) + 0.5, -52); }
  /// By the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  ValueId constant(DType dtype, const Shape &shape, const std::function<double()> &draw) {
    if (!isFloat(dtype))
      fail(ErrorCode::TypeMismatch, "random numbers must be of a floating-point type, not {}", name(dtype));
    std::vector<double> values(tableSize(shape));
    for (double &value : values)
      value = draw();
    return builder_.constant(Tensor::from(dtype, shape, values));
  }

private:
  /// Nodes without a seed must still differ from each other.
  static uint64_t seedOf(NodeContext &node) {
    logNote("a random operator draws the same numbers in every run");
    const std::optional<double> seed = node.find<double>("seed");
    return seed ? std::bit_cast<uint64_t>(*seed) : node.builder.graph().values.size();
  }

  ops::Builder &builder_;
  std::mt19937_64 engine_;
};

/// The Like forms have an input, and the others an attribute.
ir::Type resultType(NodeContext &node) {
  const ir::Type like = node.hasInput(0) ? node.builder.typeOf(node.input(0))
                                         : ir::Type{DType::F32, node.required<Integers>("shape")};
  return {node.dtype("dtype", like.dtype), like.shape};
}

ValueId randomUniform(NodeContext &node) {
  const ir::Type type = resultType(node);
  const double low = node.number("low", 0);
  const double high = node.number("high", 1);
  Noise noise(node);
  return noise.constant(type.dtype, type.shape, [&] { return std::lerp(low, high, noise.uniform()); });
}

ValueId randomNormal(NodeContext &node) {
  const ir::Type type = resultType(node);
  const double mean = node.number("mean", 0);
  const double scale = node.number("scale", 1);
  Noise noise(node);
  return noise.constant(type.dtype, type.shape, [&] { return mean + scale * noise.normal(); });
}

ValueId bernoulli(NodeContext &node) {
  const ir::Type type = node.builder.typeOf(node.input(0));
  Noise noise(node);
  const ValueId thresholds = noise.constant(type.dtype, type.shape, [&] { return noise.uniform(); });
  // A threshold can round up to 1, which a probability of 1 must still pass.
  const ValueId passes = node.builder.add("less", {thresholds, node.input(0)});
  const ValueId isCertain = node.builder.withScalar("equal", node.input(0), 1);
  return node.builder.cast(node.builder.add("bit_or", {passes, isCertain}), node.dtype("dtype", type.dtype));
}

/// The largest of the logits, each with Gumbel noise added, is a draw from their softmax.
ValueId multinomial(NodeContext &node) {
  ops::Builder &builder = node.builder;
  const ir::Type type = builder.typeOf(node.input(0));
  ops::requireRank(type, 2, 2);
  const Shape shape = {type.shape[0], node.integer("sample_size", 1), type.shape[1]};
  Noise noise(node);
  const ValueId gumbel =
      noise.constant(type.dtype, shape, [&] { return -std::log(-std::log(noise.uniform())); });
  const ValueId scores = builder.add("add", {insertAxis(builder, node.input(0), 1), gumbel});
  const Attributes overClasses = {{"axes", Integers{2}}};
  const ValueId loses = builder.add("less", {scores, builder.add("reduce_max", {scores}, overClasses)});
  const ValueId classes = positionsAlong(builder, 2, 3, shape[2]);
  const ValueId winners = builder.add("select", {loses, builder.scalar(classes, 0), classes});
  const ValueId drawn =
      builder.reshape(builder.add("reduce_max", {winners}, overClasses), {shape[0], shape[1]});
  return builder.cast(drawn, node.dtype("dtype", DType::I32));
}

} // namespace

Importers randomImporters() {
  return {{"RandomUniform", randomUniform}, {"RandomUniformLike", randomUniform},
          {"RandomNormal", randomNormal},   {"RandomNormalLike", randomNormal},
          {"Bernoulli", bernoulli},         {"Multinomial", multinomial}};
}

} // namespace npuc::onnx_io
