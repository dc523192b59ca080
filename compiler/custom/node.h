#pragma once

// What a node means whose `op->custom` is set.

#include "compiler/custom/operator.h"
#include "compiler/ir/graph.h"

namespace npuc::custom {

/// Keeps a plugin's attributes apart from those that passes know by name, such as `to` and `axes`.
constexpr std::string_view kOwn = "own.";
constexpr const char *kImplementation = "implementation";

Call callOf(const std::vector<ir::Type> &inputs, const ir::Node &node);
std::vector<Tensor> evaluate(const ir::Graph &graph, const ir::Node &node, const std::vector<Tensor> &inputs);

/// Marks the node with the first implementation that suits the target, and fails if none does.
void chooseImplementation(ir::Node &node, const std::string &target);
/// Null until it is chosen.
const Implementation *implementationOf(const ir::Node &node);
/// Builds the chosen decomposition.
std::vector<ir::ValueId> decompose(ops::Builder &builder, const ir::Node &node);

} // namespace npuc::custom
