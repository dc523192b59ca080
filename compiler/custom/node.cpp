#include "compiler/custom/node.h"

#include "base/arithmetic.h"
#include "compiler/custom/guarded.h"
#include "compiler/ir/op_def.h"

#include <algorithm>

namespace npuc::custom {
namespace {

using ir::ValueId;

Attributes ownAttributes(const ir::Node &node) {
  Attributes own;
  for (const auto &[key, value] : node.attributes.entries())
    if (key.starts_with(kOwn))
      own.set(key.substr(kOwn.size()), value);
  return own;
}

bool suits(const Implementation &implementation, const std::string &target) {
  const auto isTarget = [&](const std::string &named) { return lowerCase(named) == lowerCase(target); };
  return implementation.targets.empty() || std::ranges::any_of(implementation.targets, isTarget);
}

} // namespace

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
    if (suits(all[index], target))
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
