#pragma once

#include "passes/fusion/prices.h"
#include "runtime/artifact.h"

namespace npuc {

/// Gives a node another of its `forms` where the timing simulator finds that faster, with the
/// conversions and fusions that each form would get. Leaves new weights for `foldConstants`.
ir::Graph chooseForms(const ir::Graph &graph, const CompileOptions &options, KernelPrices &prices,
                      std::vector<Artifact::Decision> &decisions);

} // namespace npuc
