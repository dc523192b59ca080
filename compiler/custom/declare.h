#pragma once

#include "base/error.h"
#include "base/text.h"
#include "compiler/custom/operator.h"
#include "compiler/ir/graph.h"

namespace npuc::custom {

/// Adds the operator to the registry and to the importer, for the rest of the process.
void declare(Operator op);

// The rest takes a node whose `op->custom` is set.

Call callOf(const std::vector<ir::Type> &inputs, const ir::Node &node);
std::vector<Tensor> evaluate(const ir::Graph &graph, const ir::Node &node, const std::vector<Tensor> &inputs);

/// Marks the node with the first implementation that suits the target, and fails if none does.
void chooseImplementation(ir::Node &node, const std::string &target);
/// Null until it is chosen.
const Implementation *implementationOf(const ir::Node &node);
/// Builds the chosen decomposition.
std::vector<ir::ValueId> decompose(ops::Builder &builder, const ir::Node &node);

/// Runs a plugin's code, which may throw anything.
template <typename Body>
auto guarded(const std::string &part, Body body) {
  try {
    return withContext([&] { return part; }, body);
  } catch (const Error &) {
    throw;
  } catch (const std::exception &thrown) {
    fail(ErrorCode::BadPlugin, "{} fails: {}", part, printable(thrown.what()));
  } catch (...) {
    fail(ErrorCode::BadPlugin, "{} fails", part);
  }
}

} // namespace npuc::custom
