#include "compiler/custom/declare.h"

#include "compiler/custom/guarded.h"
#include "compiler/custom/import_node.h"
#include "compiler/custom/node.h"
#include "compiler/onnx/scope.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/registry.h"

#include <algorithm>
#include <deque>

namespace npuc::custom {
namespace {

using ir::ValueId;

std::vector<ir::Type> infer(const std::vector<ir::Type> &inputs, const ir::Node &node) {
  const Operator &op = *node.op->custom;
  const std::vector<TensorType> results =
      guarded("the inference of " + node.op->name, [&] { return op.infer(callOf(inputs, node)); });
  if (results.empty())
    fail(ErrorCode::BadPlugin, "the inference of {} gives no result", node.op->name);
  std::vector<ir::Type> types;
  for (const TensorType &result : results)
    types.push_back({result.dtype, result.shape});
  if (!op.fusion.elementwise)
    return types;
  const ir::Type broadcast = ops::elementwiseResult(inputs, types.front().dtype);
  if (types.size() > 1 || types.front().shape != broadcast.shape)
    fail(ErrorCode::BadPlugin, "{} is declared elementwise, so it must have one result, of the shape {}",
         node.op->name, toString(broadcast.shape));
  return {broadcast};
}

/// An elementwise formula works in any format. Everything else was written for rows.
std::vector<Format> operandFormats(const ir::Graph &graph, const ir::Node &node) {
  const Implementation *chosen = implementationOf(node);
  return node.op->custom->fusion.elementwise && chosen && chosen->decomposition
             ? ops::followResult(graph, node)
             : std::vector<Format>(node.inputs.size());
}

std::optional<ValueId> decomposeWhole(ops::Builder &builder, const ir::Node &node) {
  const Implementation *chosen = implementationOf(node);
  return chosen && chosen->decomposition ? std::optional(decompose(builder, node).front()) : std::nullopt;
}

void requireComplete(const Operator &op, const std::string &fullName) {
  const auto require = [&](bool holds, const char *what) {
    if (!holds)
      fail(ErrorCode::BadPlugin, "the operator {} needs {}", quote(fullName), what);
  };
  const auto isOneKind = [](const Implementation &one) { return !one.decomposition != !one.kernel; };
  const auto isDeclared = [&](const std::string &key) { return op.attributes.has(key); };
  require(!op.name.empty() && !op.domain.empty() && op.domain != "ai.onnx",
          "a name, and a domain of its own");
  require(!onnx_io::importers().contains(fullName), "a name that no other operator has");
  require(op.inputs >= 1 && op.optionalInputs >= 0, "at least one input");
  require(std::ranges::all_of(op.required, isDeclared), "each required attribute in `attributes` too");
  require(op.infer && op.reference, "`infer` and `reference`");
  require(!op.implementations.empty() && std::ranges::all_of(op.implementations, isOneKind),
          "implementations, each with either a decomposition or a kernel");
}

} // namespace

void declare(Operator op) {
  static std::deque<Operator> declared;
  const std::string fullName = op.domain + "." + op.name;
  requireComplete(op, fullName);
  const Operator &kept = declared.emplace_back(std::move(op));
  ir::OpDef def{.name = fullName,
                .pattern = kept.fusion.elementwise ? ir::Pattern::Elementwise : ir::Pattern::Opaque,
                .leastInputs = kept.inputs,
                .mostInputs = kept.inputs + kept.optionalInputs,
                .optionalAttributes = {kImplementation},
                .infer = infer,
                .operandFormats = operandFormats,
                .decompose = decomposeWhole,
                .evaluate = evaluate,
                .fusible = kept.fusion.eligible,
                .custom = &kept};
  for (const auto &entry : kept.attributes.entries())
    def.attributes.push_back(std::string(kOwn) + entry.first);
  const ir::OpDef &added = ops::addOp(std::move(def));
  onnx_io::addImporter(fullName,
                       [&added](onnx_io::NodeContext &context) { return importNode(context, added); });
}

} // namespace npuc::custom
