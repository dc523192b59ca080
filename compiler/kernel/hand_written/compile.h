#pragma once

#include "compiler/kernel/compile_kernel.h"

namespace npuc::custom {

bool holdsHandWritten(const ir::Graph &region);

/// What `compileKernel` does for such a region.
CompiledKernel compileHandWritten(const ir::Graph &region, const std::vector<bool> &inL2,
                                  const Target &target, const tiling::Options &options);

} // namespace npuc::custom
