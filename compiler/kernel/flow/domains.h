#pragma once

#include "compiler/kernel/flow/flow.h"
#include "simulator/target.h"

namespace npuc::flow {

/// A contraction or a pool fixes what the tiles of its layer are. Fails unless each spans its layer
/// exactly, and the rest of the layer can work on such tiles.
void requireOneDomainInEachLayer(const Flow &flow, const Target &target);

} // namespace npuc::flow
