#pragma once

#include "compiler/ir/graph.h"
#include "simulator/target.h"

namespace npuc::cli {

/// The ONNX nodes that the target could keep in fp32, those first that lose most to fp16 on these operands.
std::vector<std::string> suspectNodes(const ir::Graph &graph, const std::vector<Tensor> &operands,
                                      const Target &target);

} // namespace npuc::cli
