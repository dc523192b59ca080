#pragma once

#include "compiler/kernel/tiling/cube_model.h"
#include "compiler/kernel/tiling/vector_work.h"

#include <map>
#include <tuple>

namespace npuc::tiling {

/// How the contractions of a layer, and of all layers behind it, make its tiles.
struct LayerPlan {
  std::map<int, Product> products;
  std::optional<int64_t> epiloguePlanes;
  PipeCycles cycles;
  bool overlapsEpilogue = false;
};

/// Given the tiles of a DAG's last layer, chooses the rest: steps along K, and for each operand that
/// is computed on chip, its tiles and whether it is held whole or streamed.
class LayerPlanner {
public:
  LayerPlanner(const compute::Dag &dag, const Target &target, const Limits &limits);

  /// The first contraction of the last layer. All of them have its shape.
  const compute::Step &last() const { return dag_.steps[layers_.at(kLast).contractions.front()]; }
  bool hasSeveralLayers() const { return layers_.size() > 1; }
  /// Quick, and below what `plan` will find.
  double leastCycles(const CubeTiling &tiling) const { return leastCyclesOf(kLast, tiling).total(); }

  /// Nothing if the scratchpads are too small.
  std::optional<LayerPlan> plan(const CubeTiling &tiling);

private:
  /// Layers go by the contraction that reads them.
  static constexpr int kLast = -1;
  struct Layer {
    std::vector<int> contractions;
    VectorWork work;
    bool reduces = false;
    /// For the tiles of an operand.
    std::vector<int64_t> planeChoices;
    /// What its reader does with the sums of each chunk.
    VectorWork updates;
    bool hasOneSlotInUb = false;
  };
  /// A plan for one tile's worth of an operand, and the tiles in which it is made.
  struct OperandPlan {
    LayerPlan plan;
    CubeTiling tiling;
  };

  PipeCycles leastCyclesOf(int reader, const CubeTiling &tiling) const;
  std::optional<OperandPlan> bestOperandInRows(int step, const Rows &halo, bool isOfWholeRows,
                                               const Rows &rows, const Room &room);
  std::optional<LayerPlan> planLayer(int reader, const CubeTiling &tiling, Room room, bool runsAhead = false);
  std::optional<LayerPlan> planProduct(int step, const CubeTiling &tiling, const Room &room);
  std::optional<LayerPlan> planFetched(int step, const CubeTiling &tiling, Room room) const;
  std::optional<LayerPlan> planHeld(int step, const CubeTiling &tiling, Room room);
  std::optional<LayerPlan> planStreamed(int step, const CubeTiling &tiling, Room room, bool holds);
  std::optional<LayerPlan> planChunks(int step, const CubeTiling &tiling, const Product &wanted, Room room);
  const std::optional<OperandPlan> &bestOperand(int step, const Rows &halo, bool isOfWholeRows,
                                                const Room &room);

  std::optional<int64_t> planesForUb(int reader, const CubeTiling &tiling, int64_t bytes) const;
  double ubBytesOfPlane(int reader, const CubeTiling &tiling) const;
  PipeCycles vectorCycles(int reader, const CubeTiling &tiling, int64_t pieces) const;

  void addStalls(int reader, const CubeTiling &tiling, int64_t pieces, double vector, bool runsAhead,
                 LayerPlan &plan) const;
  bool runsOnIntoNextTile(const CubeTiling &tiling, const LayerPlan &plan) const;
  void keepRightOperands(LayerPlan &plan) const;
  bool isReadByLayerBehind(int step) const;
  double subBlocks() const { return static_cast<double>(std::max<int64_t>(target_.vectorCoresPerCube, 1)); }

  const compute::Dag &dag_;
  const Target &target_;
  Limits limits_;
  int64_t c0_;
  bool isPooled_;
  std::map<int, Layer> layers_;
  std::map<std::tuple<int, Rows, bool, Room>, std::optional<OperandPlan>> operands_;
};

} // namespace npuc::tiling
