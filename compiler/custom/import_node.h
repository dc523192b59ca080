#pragma once

#include "compiler/ir/op_def.h"
#include "compiler/onnx/node_context.h"

namespace npuc::custom {

/// Checks an ONNX node against the prototype of a custom operator, and adds it to the graph.
ir::ValueId importNode(onnx_io::NodeContext &context, const ir::OpDef &op);

} // namespace npuc::custom
