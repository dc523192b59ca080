#pragma once

#include "runtime/session.h"
#include "tools/npuc/json.h"

namespace npuc::cli {

/// The object of `run --json`, with all else that is known of each launch, the largest losses, the
/// memory plan and the fusions. The tables and the report are made from it alone.
Json profileAsJson(const Artifact &artifact, const RunResult &result);

/// For each kernel, the stream that launches it.
std::vector<int> streamsOfKernels(const Artifact &artifact);

} // namespace npuc::cli
