#pragma once

#include "compiler/ir/graph.h"
#include "compiler/kernel/schedule/emitter.h"

namespace npuc::custom {

/// A tile in the natural layout. Only the extents of its box matter.
struct Held {
  schedule::Tile tile;
  schedule::Box box;
};

/// The extents that tiles broadcast to. Fails if they do not.
schedule::Box commonBox(const std::vector<Held> &tiles);

/// Computes a graph of elementwise nodes and views, with one result, on a tile for each of its inputs.
/// Fails with UnsupportedOnTarget if it is any other graph.
Held emitPointwise(schedule::Emitter &emitter, const ir::Graph &graph, const std::vector<Held> &inputs);

} // namespace npuc::custom
