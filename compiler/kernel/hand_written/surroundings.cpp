#include "compiler/kernel/hand_written/surroundings.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compiler/custom/node.h"
#include "compiler/ir/op_def.h"
#include "compiler/ops/rewriter.h"

#include <algorithm>
#include <set>

namespace npuc::custom {
namespace {

using ir::ValueId;

const ir::Node &onlyHandWritten(const ir::Graph &region) {
  if (std::ranges::count_if(region.nodes, isHandWritten) != 1)
    fail(ErrorCode::UnsupportedOnTarget, "two hand-written kernels cannot be one");
  return *std::ranges::find_if(region.nodes, isHandWritten);
}

int positionOf(ValueId value, const std::vector<ValueId> &values) {
  return static_cast<int>(std::ranges::find(values, value) - values.begin());
}

/// What computes the value from the region's inputs and the hand-written node's results.
ops::Outline coneOf(const ir::Graph &region, ValueId value) {
  std::set<ValueId> needed = {value};
  std::vector<int> nodes;
  for (int index = count(region.nodes) - 1; index >= 0; --index) {
    const ir::Node &node = region.nodes[index];
    if (!isHandWritten(node) && needed.contains(node.outputs.front())) {
      needed.insert(node.inputs.begin(), node.inputs.end());
      nodes.insert(nodes.begin(), index);
    }
  }
  if (!nodes.empty())
    return ops::outline(region, nodes, {value});
  ops::Outline itself{.inputs = {value}};
  itself.region.outputs.push_back({{}, itself.region.addInput({}, region.typeOf(value))});
  return itself;
}

} // namespace

Surroundings::Surroundings(const ir::Graph &region)
    : node(onlyHandWritten(region)), arguments(region.typesOf(region.inputs)) {
  for (const ir::Output &output : region.outputs)
    arguments.push_back(region.typeOf(output.value));
  const auto argumentOf = [&](ValueId value) {
    if (!region.values[value].constant)
      return region.producerOf(value) ? kTile : positionOf(value, region.inputs);
    constants.push_back(*region.values[value].constant);
    arguments.push_back(region.typeOf(value));
    return count(arguments) - 1;
  };
  const auto formulaOf = [&](const ops::Outline &cone) {
    Formula formula{cone.region};
    std::ranges::transform(cone.inputs, std::back_inserter(formula.arguments), argumentOf);
    return formula;
  };

  for (const ValueId input : node.inputs)
    operands.push_back(formulaOf(coneOf(region, input)));
  for (int index = 0; index < count(region.outputs); ++index) {
    const ops::Outline cone = coneOf(region, region.outputs[index].value);
    Formula formula = formulaOf(cone);
    if (std::ranges::count(formula.arguments, kTile) != 1)
      fail(ErrorCode::UnsupportedOnTarget,
           "each result must follow from just one result of the hand-written kernel");
    const ValueId result = cone.inputs[positionOf(kTile, formula.arguments)];
    sinks.push_back({positionOf(result, node.outputs), count(region.inputs) + index, std::move(formula)});
  }
}

bool isHandWritten(const ir::Node &node) {
  return node.op->custom && implementationOf(node) && implementationOf(node)->kernel;
}

} // namespace npuc::custom
