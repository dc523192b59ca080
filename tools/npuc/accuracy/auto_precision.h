#pragma once

#include "passes/options.h"
#include "tools/npuc/commands.h"

namespace npuc::cli {

struct Calibration {
  /// Beyond those that the options already keep.
  std::vector<std::string> kept;
  /// The errors, the nodes and their cost in time, for the user.
  std::string report;
};

/// Finds a small set of nodes that, kept in fp32, bring every output within the tolerance on every
/// sample. Each set that it tries is compiled and run. Fails if no set does.
Calibration calibratePrecision(const ir::Graph &graph, const CompileOptions &options,
                               const ModelArguments &arguments);

} // namespace npuc::cli
