#pragma once

#include "compiler/ir/graph.h"

#include <functional>

#include <optional>
#include <vector>

namespace npuc::ops {

// Graphs evaluated on the host by the reference operators, for constant folding and as the oracle
// of tests. All tensors are logical, whatever the format of their values.

/// Sees each input and each result of a node as it is made, and may change what the later nodes get.
using Observer = std::function<void(ir::ValueId, Tensor &)>;

std::vector<Tensor> evaluate(const ir::Graph &graph, const std::vector<Tensor> &inputs,
                             const Observer &observer = {});

std::vector<Tensor> evaluateNode(const ir::Graph &graph, const ir::Node &node,
                                 const std::vector<Tensor> &inputs);

/// The value's contents if it is a constant.
std::optional<Tensor> constantOf(const ir::Graph &graph, ir::ValueId value);

} // namespace npuc::ops
