#include "passes/simplify/fold_constants.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/parallel.h"
#include "compiler/ir/op_def.h"
#include "compiler/ops/interpreter.h"
#include "compiler/ops/rewriter.h"
#include "passes/lengths/exact_nodes.h"

#include <algorithm>

namespace npuc {
namespace {

using ir::ValueId;

/// A constant that is only repeated to more elements than this is better made at run time.
constexpr int64_t kMostRepeatedElements = int64_t{1} << 24;

constexpr int64_t kMostBytesToCopy = int64_t{1} << 30;
/// All that one ONNX file can hold.
constexpr int64_t kMostBytesToSettle = int64_t{2} << 30;

int64_t constantBytesOf(const ir::Graph &graph) {
  int64_t bytes = 0;
  for (const ir::Value &value : graph.values)
    bytes += value.constant ? value.constant->data().size() : 0;
  return bytes;
}

/// The reference cannot unpack weights.
bool decompresses(const ir::Node &node) {
  return node.op->pattern == ir::Pattern::Decompression ||
         std::ranges::any_of(node.regions, [](const ir::Graph &region) {
           return std::ranges::any_of(region.nodes, decompresses);
         });
}

Tensor momentaryValueOf(const ir::Value &constant) {
  return unpack(constant.constant.value().momentary(), constant.type.shape, constant.type.format);
}

bool keepsElements(const ir::Graph &graph, const ir::Node &node, const ir::Type &result) {
  if (node.op->pattern != ir::Pattern::View && node.op != &ops::opNamed("transpose"))
    return false;
  const ir::Type &given = graph.typeOf(node.inputs.front());
  return given.dtype == result.dtype && given.storedBytes() == result.storedBytes() &&
         given.format.isPlain() && result.format.isPlain();
}

/// The node's only result as it is stored, to be computed when it is read.
Tensor deferredResultOf(const ir::Graph &graph, const ir::Node &node, const ir::Type &result) {
  ir::Graph operands;
  ir::Node alone = node;
  for (ValueId &input : alone.inputs) {
    operands.values.push_back(graph.values[input]);
    input = count(operands.values) - 1;
  }
  const auto make = [operands, alone, format = result.format] {
    std::vector<Tensor> plain;
    plain.reserve(operands.values.size());
    for (const ir::Value &value : operands.values)
      plain.push_back(momentaryValueOf(value));
    return pack(ops::evaluateNode(operands, alone, plain).front(), format).data();
  };
  const Blob *unordered = keepsElements(graph, node, result)
                              ? &graph.values[node.inputs.front()].constant.value().data()
                              : nullptr;
  return {result.dtype, storageShape(result.shape, result.format),
          Blob::deferred(result.storedBytes(), make, unordered)};
}

class Folder {
public:
  explicit Folder(const ir::Graph &graph)
      : graph_(graph), rewriter_(graph), users_(usersOf(graph)),
        defersAll_(constantBytesOf(graph) > kMostBytesToCopy) {}

  ir::Graph run() && {
    for (const ir::Node &old : graph_.nodes) {
      ir::Node node = rewriter_.translate(old);
      if (shouldFold(old, node))
        withContext([&] { return describe(old); }, [&] { fold(old, node); });
      else
        rewriter_.append(old, std::move(node));
    }
    return std::move(rewriter_).finish();
  }

private:
  bool shouldFold(const ir::Node &old, const ir::Node &node) {
    const auto isConstant = [&](ValueId value) {
      return rewriter_.graph().values[value].constant.has_value();
    };
    return std::ranges::all_of(node.inputs, isConstant) && !decompresses(old) && !isHugeRepetition(old) &&
           !touchesLengths(graph_, old);
  }

  bool isHugeRepetition(const ir::Node &node) const {
    return node.op->pattern == ir::Pattern::Movement &&
           elementCount(graph_.typeOf(node.outputs.front()).shape) >
               std::max(kMostRepeatedElements, elementCount(graph_.typeOf(node.inputs.front()).shape));
  }

  /// Rearranging a weight again for each reader takes less time than fresh pages for a copy of it would.
  bool defers(const ir::Node &node) {
    const bool onlyRearranges =
        node.op->pattern == ir::Pattern::View || node.op->pattern == ir::Pattern::Movement;
    return defersAll_ || (onlyRearranges && node.inputs.size() == 1);
  }

  std::vector<ValueId> addResults(const ir::Node &old, const ir::Node &node, const std::string &name) {
    ir::Graph &folded = rewriter_.graph();
    if (const ir::Type &type = graph_.typeOf(old.outputs.front());
        defers(node) && old.outputs.size() == 1 && type.storedBytes() >= kLeastDeferredBytes) {
      Tensor stored = deferredResultOf(folded, node, type);
      folded.values.push_back(
          {.name = name, .type = {type.dtype, type.shape, type.format}, .constant = std::move(stored)});
      return {count(folded.values) - 1};
    }
    std::vector<Tensor> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs)
      operands.push_back(momentaryValueOf(folded.values[input]));
    std::vector<ValueId> results;
    for (const Tensor &result : ops::evaluateNode(folded, node, operands))
      results.push_back(folded.addConstant(result, graph_.typeOf(old.outputs[results.size()]).format, name));
    return results;
  }

  void fold(const ir::Node &old, const ir::Node &node) {
    // A weight that is only converted keeps its name.
    const bool isConversion = node.origins.empty() && !node.inputs.empty();
    const std::string name = isConversion ? rewriter_.graph().values[node.inputs.front()].name : "";
    const std::vector<ValueId> results = addResults(old, node, name);
    for (int index = 0; index < count(results); ++index) {
      rewriter_.graph().values[results[index]].type.quantization =
          graph_.typeOf(old.outputs[index]).quantization;
      rewriter_.replace(old.outputs[index], results[index]);
    }
    for (const ValueId input : old.inputs)
      release(input);
  }

  /// Frees a constant once all its users have been folded.
  void release(ValueId old) {
    users_[old].pop_back();
    if (users_[old].empty())
      rewriter_.graph().values[rewriter_.lookUp(old)].constant.reset();
  }

  const ir::Graph &graph_;
  ops::Rewriter rewriter_;
  /// For each old value, as many entries as it has uses that are not folded.
  std::vector<std::vector<int>> users_;
  bool defersAll_;
};

} // namespace

ir::Graph withConstantsSettled(ir::Graph graph) {
  if (constantBytesOf(graph) > kMostBytesToSettle)
    return graph;
  parallelFor(count(graph.values), [&](int index) {
    if (std::optional<Tensor> &constant = graph.values[index].constant) {
      const Blob bytes = constant->data().momentary();
      constant = Tensor(constant->dtype(), constant->shape(), bytes.isMapped() ? bytes.copied() : bytes);
    }
  });
  return graph;
}

Tensor convertedWhenRead(const Tensor &weight, DType dtype) {
  const int64_t bytes = weight.size() * byteSize(dtype);
  if (bytes < kLeastDeferredBytes)
    return weight.momentary().convertedTo(dtype);
  return {dtype, weight.shape(),
          Blob::deferred(bytes, [=] { return weight.momentary().convertedTo(dtype).data(); })};
}

ir::Graph foldConstants(const ir::Graph &graph) {
  return Folder(graph).run();
}

} // namespace npuc
