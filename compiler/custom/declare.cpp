#include "compiler/custom/declare.h"

#include "base/arithmetic.h"
#include "compiler/onnx/scope.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/registry.h"

#include <algorithm>
#include <deque>

namespace npuc::custom {
namespace {

using ir::ValueId;

/// Keeps a plugin's attributes apart from those that passes know by name, such as `to` and `axes`.
constexpr std::string_view kOwn = "own.";
constexpr const char *kImplementation = "implementation";

Attributes ownAttributes(const ir::Node &node) {
  Attributes own;
  for (const auto &[key, value] : node.attributes.entries())
    if (key.starts_with(kOwn))
      own.set(key.substr(kOwn.size()), value);
  return own;
}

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

Attributes importAttributes(onnx_io::NodeContext &context, const Operator &op) {
  Attributes attributes;
  for (const auto &entry : op.attributes.entries()) {
    const bool isRequired = std::ranges::count(op.required, entry.first) > 0;
    const auto read = [&]<typename T>(const T &fallback) -> Attribute {
      return isRequired ? context.required<T>(entry.first) : context.find<T>(entry.first).value_or(fallback);
    };
    attributes.set(std::string(kOwn) + entry.first, std::visit(read, entry.second));
  }
  return attributes;
}

/// "com.example.Snake, which takes 2 input(s) and epsilon: float"
std::string describePrototype(const ir::OpDef &def) {
  constexpr std::array kinds = {"int", "float", "string", "ints"};
  const Operator &op = *def.custom;
  std::vector<std::string> attributes;
  for (const auto &[key, value] : op.attributes.entries())
    attributes.push_back(key + ": " + kinds[value.index()]);
  return fmt::format("{}, which takes {}{} input(s) and {}", def.name, op.inputs,
                     op.optionalInputs > 0 ? fmt::format(" to {}", def.mostInputs) : "",
                     attributes.empty() ? "no attribute" : join(attributes));
}

ValueId importNode(onnx_io::NodeContext &context, const ir::OpDef &op) {
  ops::Builder &builder = context.builder;
  int given = context.inputCount();
  while (given > 0 && !context.hasInput(given - 1))
    --given;
  std::vector<ValueId> inputs(given);
  int rank = 0;
  for (int index = 0; index < given; ++index) {
    inputs[index] = context.input(index);
    rank = std::max(rank, op.custom->fusion.elementwise ? builder.rankOf(inputs[index]) : 0);
  }
  for (ValueId &input : inputs)
    input = builder.reshape(input, withRank(builder.shapeOf(input), rank));
  withContext([&] { return describePrototype(op); },
              [&] {
                const Attributes attributes = importAttributes(context, *op.custom);
                context.rejectUnreadAttributes();
                builder.add(op.name, inputs, attributes);
              });
  const std::vector<ValueId> results = builder.graph().nodes.back().outputs;
  for (int index = 1; index < std::min(count(results), context.outputCount()); ++index)
    context.setOutput(index, results[index]);
  return results.front();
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
                .fusible = kept.fusion.eligible,
                .custom = &kept};
  for (const auto &entry : kept.attributes.entries())
    def.attributes.push_back(std::string(kOwn) + entry.first);
  const ir::OpDef &added = ops::addOp(std::move(def));
  onnx_io::addImporter(fullName,
                       [&added](onnx_io::NodeContext &context) { return importNode(context, added); });
}

Call callOf(const std::vector<ir::Type> &inputs, const ir::Node &node) {
  Call call{.attributes = ownAttributes(node)};
  for (const ir::Type &input : inputs)
    call.inputs.push_back({input.dtype, input.shape});
  return call;
}

std::vector<Tensor> evaluate(const ir::Graph &graph, const ir::Node &node,
                             const std::vector<Tensor> &inputs) {
  const std::string part = "the reference of " + node.op->name;
  std::vector<Tensor> results =
      guarded(part, [&] { return node.op->custom->reference(inputs, ownAttributes(node)); });
  const std::vector<ir::Type> types = inferTypes(graph, node);
  if (!std::ranges::equal(results, types, {}, &Tensor::shape, &ir::Type::shape))
    fail(ErrorCode::BadPlugin, "{} gives other shapes than its inference does", part);
  for (int index = 0; index < count(types); ++index)
    results[index] = results[index].convertedTo(types[index].dtype);
  return results;
}

void chooseImplementation(ir::Node &node, const std::string &target) {
  const std::vector<Implementation> &all = node.op->custom->implementations;
  std::vector<std::string> served;
  for (int index = 0; index < count(all); ++index) {
    if (all[index].targets.empty() || std::ranges::count(all[index].targets, target) > 0)
      return node.attributes.set(kImplementation, int64_t{index});
    served.insert(served.end(), all[index].targets.begin(), all[index].targets.end());
  }
  fail(ErrorCode::UnsupportedOnTarget, "{} has no implementation for {}, only for {}", node.op->name,
       printable(target), join(served));
}

const Implementation *implementationOf(const ir::Node &node) {
  return node.attributes.has(kImplementation)
             ? &node.op->custom->implementations.at(node.attributes.integer(kImplementation))
             : nullptr;
}

std::vector<ValueId> decompose(ops::Builder &builder, const ir::Node &node) {
  const std::vector<ir::Type> types = inferTypes(builder.graph(), node);
  std::vector<Term> operands;
  for (const ValueId input : node.inputs) {
    const Term operand(builder, input);
    const bool isNarrow = operand.dtype() == DType::F16 || operand.dtype() == DType::BF16;
    operands.push_back(isNarrow ? operand.cast(DType::F32) : operand);
  }
  const std::string part = "the decomposition of " + node.op->name;
  const std::vector<Term> results =
      guarded(part, [&] { return implementationOf(node)->decomposition(operands, ownAttributes(node)); });
  if (!std::ranges::equal(results, types, {}, &Term::shape, &ir::Type::shape))
    fail(ErrorCode::BadPlugin, "{} gives other shapes than its inference does", part);
  std::vector<ValueId> values(types.size());
  for (int index = 0; index < count(types); ++index)
    values[index] = results[index].cast(types[index].dtype).id();
  return values;
}

} // namespace npuc::custom
