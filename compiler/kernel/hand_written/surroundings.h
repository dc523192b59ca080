#pragma once

#include "compiler/ir/graph.h"

namespace npuc::custom {

/// A region seen from the hand-written node in it. The nodes before that one are computed on each tile
/// that it copies in, and those after it on each tile that it copies out.
struct Surroundings {
  /// Stands among the arguments for the tile that is being copied out.
  static constexpr int kTile = -1;

  struct Formula {
    ir::Graph graph;
    /// The task's argument behind each input of the graph.
    std::vector<int> arguments;
  };
  /// An output of the region.
  struct Sink {
    /// Among the node's.
    int result;
    int argument;
    Formula formula;
  };

  /// Fails with UnsupportedOnTarget if the region cannot be seen so.
  explicit Surroundings(const ir::Graph &region);

  const ir::Node &node;
  /// The region's inputs, its outputs, and then the `constants`.
  std::vector<ir::Type> arguments;
  std::vector<Tensor> constants;
  std::vector<Formula> operands;
  std::vector<Sink> sinks;
};

bool isHandWritten(const ir::Node &node);

} // namespace npuc::custom
