#include "passes/precision/magnitudes.h"

#include "base/arithmetic.h"
#include "base/bulk.h"
#include "compiler/ir/indexing.h"
#include "compiler/ir/op_def.h"
#include "compiler/ops/compression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

namespace npuc {
namespace {

using ir::Growth;
using ir::Pattern;
using ir::ValueId;
using isa::Opcode;

/// Far beyond fp16 either way, and within fp32 and bf16.
constexpr double kVast = 0x1p100;
/// What a sum of squares or of exponentials is taken to be: just beyond fp16.
constexpr double kTypicalExplosiveSum = 0x1p17;
constexpr Magnitude kOrdinary;

Magnitude ofConstant(const Tensor &constant, const NarrowRange &range) {
  const Tensor floats = Tensor(constant.dtype(), {constant.size()}, constant.data().inAnyOrder().momentary())
                            .convertedTo(DType::F32);
  const auto [least, most] = magnitudesOf(
      {reinterpret_cast<const float *>(floats.data().data()), static_cast<size_t>(floats.size())});
  return {least, most, most, true, range.isLarge(most)};
}

Magnitude power(Magnitude base, double exponent) {
  const auto raised = [&](double magnitude) {
    return std::clamp(std::pow(magnitude, exponent), 1 / kVast, kVast);
  };
  base.least = raised(base.least);
  base.most = raised(base.most);
  base.typical = raised(base.typical);
  if (exponent < 0)
    std::swap(base.least, base.most);
  base.isExplosive = exponent > 1;
  base.isInverse ^= exponent < 0;
  return base;
}

Magnitude product(const Magnitude &left, const Magnitude &right) {
  return {.least = std::max(left.least * right.least, 1 / kVast),
          .most = std::min(left.most * right.most, kVast),
          .typical = left.typical * right.typical,
          .isRaw = left.isRaw && right.isRaw,
          .isExplosive = left.isExplosive || right.isExplosive,
          .isInverse = left.isInverse || right.isInverse,
          .isSumOfProducts = left.isSumOfProducts || right.isSumOfProducts};
}

Magnitude exponential(const Magnitude &exponent) {
  const double most = std::min(std::exp(exponent.most), kVast);
  return {.least = 1 / most, .most = most, .isExplosive = most == kVast};
}

/// Whether each element of the result depends on just one element of each operand.
bool passesValuesOn(const ir::Node &node) {
  const Pattern pattern = node.op->pattern;
  return pattern == Pattern::Elementwise || pattern == Pattern::Movement || pattern == Pattern::View ||
         pattern == Pattern::Join || pattern == Pattern::Lookup || pattern == Pattern::Pick;
}

bool adds(const ir::Node &node) {
  return node.op->instruction == Opcode::VAdd || node.op->instruction == Opcode::VSub;
}

/// Whether only elementwise work and movements lie between the node and a softmax, an exponential or an
/// output.
bool givesLogits(const ir::Graph &graph, const ir::Node &start) {
  std::set<ValueId> reached(start.outputs.begin(), start.outputs.end());
  for (auto node = graph.nodes.begin() + graph.values[start.outputs.front()].producer;
       node != graph.nodes.end(); ++node) {
    const bool reads = &*node == &start || std::ranges::any_of(node->inputs, [&](ValueId input) {
      return reached.contains(input);
    });
    if (reads && (node->op->growth == Growth::Probability || node->op->growth == Growth::Exponential ||
                  !node->regions.empty()))
      return true;
    if (reads && passesValuesOn(*node))
      reached.insert(node->outputs.begin(), node->outputs.end());
  }
  return std::ranges::any_of(graph.outputs,
                             [&](const ir::Output &output) { return reached.contains(output.value); });
}

class Estimator {
public:
  Estimator(const ir::Graph &graph, const NarrowRange &range)
      : graph_(graph), range_(range), magnitudes_(graph.values.size(), {.isRaw = true}) {}

  std::vector<Magnitude> run() && {
    for (ValueId value = 0; value < count(graph_.values); ++value)
      if (graph_.values[value].constant && isFloat(graph_.typeOf(value).dtype))
        magnitudes_[value] = ofConstant(*graph_.values[value].constant, range_);
    for (const ir::Node &node : graph_.nodes)
      for (const ValueId result : node.outputs)
        if (node.regions.empty() && isFloat(graph_.typeOf(result).dtype))
          magnitudes_[result] = ofResult(node, realOperands(graph_, node));
    return std::move(magnitudes_);
  }

private:
  using Operands = std::vector<ValueId>;

  bool isConstant(ValueId value) const { return isWeight(graph_, value); }
  bool anyIs(const Operands &operands, bool Magnitude::*quality) const {
    return std::ranges::any_of(operands, [&](ValueId operand) { return magnitudes_[operand].*quality; });
  }

  Magnitude ofResult(const ir::Node &node, const Operands &operands) const {
    if (const std::optional<ops::PackedWeights> packed = ops::PackedWeights::of(graph_, node.outputs.front()))
      return ofConstant(packed->real(), range_);
    if (operands.empty())
      return fromIntegers(node);
    if (node.op->pattern == Pattern::Contraction)
      return contraction(operands);
    switch (node.op->growth) {
    case Growth::Logarithm:
    case Growth::Bounded:
      return kOrdinary;
    case Growth::Periodic:
      return {.most = 1};
    case Growth::Probability:
      return {.least = 1 / kVast, .most = 1};
    default:
      Magnitude result = unbounded(node, operands);
      result.holdsHuge = passesValuesOn(node) && (anyIs(operands, &Magnitude::holdsHuge) ||
                                                  !givenMasks(graph_, node, magnitudes_).empty());
      if (result.isExplosive && sums(node, operands))
        result.typical = kTypicalExplosiveSum;
      return result;
    }
  }

  /// Positions and counts are as large as they come. Quantised values have a scale.
  Magnitude fromIntegers(const ir::Node &node) const {
    if (node.op->instruction != Opcode::VConvert)
      return kOrdinary;
    const bool isLong = byteSize(graph_.typeOf(node.inputs.front()).dtype) > 1;
    return {.typical = isLong ? NAN : 1, .isRaw = true, .holdsHuge = isLong};
  }

  bool sums(const ir::Node &node, const Operands &operands) const {
    const auto isExplosive = [&](ValueId operand) { return magnitudes_[operand].isExplosive; };
    return node.op->pattern == Pattern::Reduction || node.op->pattern == Pattern::Window ||
           (adds(node) && std::ranges::all_of(operands, isExplosive));
  }

  Magnitude unbounded(const ir::Node &node, const Operands &operands) const {
    const Magnitude &first = magnitudes_[operands.front()];
    switch (node.op->growth) {
    case Growth::Product:
      return times(operands[0], operands[1], magnitudes_[operands[1]]);
    case Growth::Quotient: {
      Magnitude inverse = power(magnitudes_[operands.back()], -1);
      inverse.isInverse &= !isConstant(operands.back());
      return operands.size() == 1 ? inverse : times(operands[0], operands[1], inverse);
    }
    case Growth::Power: {
      const std::optional<double> exponent = constantExponent(graph_, node);
      return exponent ? power(first, *exponent) : exponential(kOrdinary);
    }
    case Growth::Square:
      return power(first, 2);
    case Growth::Root:
      return power(first, 0.5);
    case Growth::Exponential:
      return exponential(first);
    default:
      return linear(node, operands);
    }
  }

  /// `factor` is the right operand, or its inverse. One activation divides another to normalise it.
  Magnitude times(ValueId left, ValueId right, const Magnitude &factor) const {
    const Magnitude &first = magnitudes_[left];
    if (!isConstant(left) && !isConstant(right) && first.isInverse != factor.isInverse)
      return kOrdinary;
    Magnitude result = product(first, factor);
    result.isExplosive |= left == right;
    result.isRaw |=
        (isConstant(left) && first.most >= kLargeGain) || (isConstant(right) && factor.most >= kLargeGain);
    return result;
  }

  /// A constant that is only a bound or a filler says nothing of the typical element.
  Magnitude linear(const ir::Node &node, const Operands &operands) const {
    Magnitude result{.least = NAN, .most = 0, .typical = NAN, .isRaw = true};
    for (const ValueId operand : operands) {
      const Magnitude &each = magnitudes_[operand];
      result.most = std::max(result.most, each.most);
      if (!isConstant(operand) || adds(node) || operands.size() == 1)
        result.typical = std::fmax(result.typical, each.typical);
      if (!isConstant(operand))
        result.least = adds(node) ? std::fmax(result.least, each.least) : std::fmin(result.least, each.least);
      result.isRaw &= each.isRaw;
    }
    result.least = std::isnan(result.least) ? kOrdinary.least : result.least;
    result.isRaw &= !std::ranges::all_of(operands, [&](ValueId operand) { return isConstant(operand); });
    result.isExplosive = anyIs(operands, &Magnitude::isExplosive);
    result.isInverse = anyIs(operands, &Magnitude::isInverse);
    result.isSumOfProducts = anyIs(operands, &Magnitude::isSumOfProducts);
    if (adds(node) && !passesValuesOn(node))
      result.most *= termsOf(node);
    // A largest or a smallest is how a mask is meant to be discarded.
    if (!passesValuesOn(node) && anyIs(operands, &Magnitude::holdsHuge) && node.op->instruction &&
        !adds(node))
      result.typical = 1;
    return result;
  }

  double termsOf(const ir::Node &sum) const {
    return static_cast<double>(elementCount(indexingOf(graph_, sum).value().reduced));
  }

  /// Trained weights keep activations ordinary, unless they are themselves out of range.
  Magnitude contraction(const Operands &operands) const {
    const Magnitude whole = product(magnitudes_[operands[0]], magnitudes_[operands[1]]);
    Magnitude result = kOrdinary;
    result.isSumOfProducts = whole.isExplosive;
    if (!isConstant(operands[0]) && !isConstant(operands[1])) {
      result.isSumOfProducts |= magnitudes_[operands[0]].most > 1 && magnitudes_[operands[1]].most > 1;
      result.isExplosive = whole.isExplosive;
    }
    for (const ValueId operand : operands) {
      const Magnitude &each = magnitudes_[operand];
      const bool isBias = operand != operands[0] && operand != operands[1];
      if (range_.isLarge(each.typical) || (range_.isTiny(each.typical) && !isBias))
        return {1 / kVast, kVast, isConstant(operand) ? each.typical : 1};
      if (isConstant(operand) && !isBias) {
        result.typical = std::max(each.most, 1.0);
        result.isRaw = each.most >= kLargeGain;
      }
    }
    return result;
  }

  const ir::Graph &graph_;
  const NarrowRange &range_;
  std::vector<Magnitude> magnitudes_;
};

} // namespace

NarrowRange::NarrowRange(DType narrow)
    : smallest(narrow == DType::F16 ? 0x1p-17 : 0x1p-126), largest(largestFinite(narrow)) {}

bool isWeight(const ir::Graph &graph, ValueId value) {
  const ir::Node *producer = graph.producerOf(value);
  return producer ? producer->op->pattern == Pattern::Decompression
                  : graph.values[value].constant.has_value();
}

std::vector<Magnitude> estimateMagnitudes(const ir::Graph &graph, const NarrowRange &range) {
  return Estimator(graph, range).run();
}

std::vector<ValueId> realOperands(const ir::Graph &graph, const ir::Node &node) {
  std::vector<ValueId> operands;
  for (int index = 0; index < std::min(count(node.inputs), std::max(node.op->firstExactOperand, 1)); ++index)
    if (isFloat(graph.typeOf(node.inputs[index]).dtype))
      operands.push_back(node.inputs[index]);
  return operands;
}

std::vector<ValueId> givenMasks(const ir::Graph &graph, const ir::Node &node,
                                const std::vector<Magnitude> &magnitudes) {
  std::vector<ValueId> operands = realOperands(graph, node);
  const bool meetsScores =
      std::ranges::any_of(operands, [&](ValueId operand) { return magnitudes[operand].isSumOfProducts; });
  if (!meetsScores || !(adds(node) || node.op->growth == Growth::Probability))
    return {};
  std::erase_if(operands, [&](ValueId operand) {
    return graph.values[operand].constant || !magnitudes[operand].isRaw ||
           graph.typeOf(operand).dtype != DType::F32;
  });
  return operands.empty() || givesLogits(graph, node) ? operands : std::vector<ValueId>();
}

std::optional<double> constantExponent(const ir::Graph &graph, const ir::Node &node) {
  const ir::Value &exponent = graph.values[node.inputs.back()];
  return exponent.isScalarConstant() ? std::optional(exponent.constant->values<double>().front())
                                     : std::nullopt;
}

} // namespace npuc
