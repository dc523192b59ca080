#pragma once

#include "compiler/cost/pipe_cycles.h"
#include "compiler/kernel/schedule/schedule.h"
#include "simulator/target.h"

#include <array>
#include <optional>

namespace npuc::tiling {

// The formulas here only rank tilings for the simulator to choose from. No reported time comes from them.

inline double real(int64_t value) {
  return static_cast<double>(value);
}

/// Extents along H and W, or 1 and M.
using Rows = std::array<int64_t, 2>;
/// The bytes of each scratchpad that something may take.
using Room = isa::PerScratchpad<int64_t>;
using Product = schedule::Schedule::Product;

/// The tiles of a layer, and one core's way through them.
struct CubeTiling {
  Rows rows = {1, 1};
  /// In planes of C0.
  int64_t columnPlanes = 1;
  int64_t rowCores = 1;
  int64_t columnCores = 1;
  bool columnsOutside = false;
  /// The operand that the inner loop does not change stays in L1.
  bool keepsOperand = false;
  int64_t rowTrips = 1;
  int64_t columnTrips = 1;
  /// Whole maps of a convolution, which share each load of its weights.
  int64_t images = 1;
  /// The tiles divide whole rows, and not the halo of a part of one, whose width varies at the edges.
  bool dividesWholeRows = true;

  int64_t positions() const { return images * rows[0] * rows[1]; }
  double tiles() const { return static_cast<double>(rowTrips * columnTrips); }
};

using cost::PipeCycles;

struct Limits {
  int64_t depth;
  /// In one mmad.
  int64_t fractals;
  bool mayAlternate = false;
};

/// Over the storage axes of the contraction's result, or of its left operand.
Shape tileOf(const compute::Contraction &geometry, const Rows &rows, int64_t planes);
/// Those of `choices` whose tiles never hold parts of two groups of a convolution in the layer, or of two
/// blocks of its weights.
std::vector<int64_t> planesWithinGroups(const compute::Dag &dag, const std::vector<int> &layer,
                                        std::vector<int64_t> choices);

/// One contraction's sizes, what fits of it, and its time.
class CubeModel {
public:
  CubeModel(const compute::Step &step, const Target &target) : step_(step), target_(target) {}

  const compute::Contraction &geometry() const { return step_.contraction; }
  int64_t c0() const { return step_.shape.back(); }
  Rows rowExtents() const;
  /// What those rows of the result read of the left operand.
  Rows haloOf(const Rows &rows) const;
  /// Whether that of every tile is of whole rows. The widest may be so where the others are not.
  bool readsWholeRows(const CubeTiling &tiling) const;
  int64_t leftPlaneBytes(const CubeTiling &tiling) const;
  int64_t sumsBytes(const CubeTiling &tiling) const;

  /// Of L1, for the slots through which the operands pass.
  int64_t streamedBytes(const CubeTiling &tiling, const Product &product) const;

  /// Completes `product` with depths, and with the largest steps along K that the room holds. Its
  /// `l1Planes` is kept if `fixesChunk`. A left operand that is held takes none of the room.
  std::optional<Product> fitted(Product product, bool fixesChunk, const CubeTiling &tiling, const Room &room,
                                const Limits &limits) const;
  /// What no choice of steps and slots can undercut.
  PipeCycles leastCyclesOf(const CubeTiling &tiling) const;

  /// Without the work of the vector pipe.
  /// Whether each tile has two halves of columns, whose mmads are long enough to hide their loads.
  bool suitsAlternation(const CubeTiling &tiling, const Product &product) const;
  PipeCycles cyclesOf(const CubeTiling &tiling, const Product &product) const;

private:
  /// What one tile takes of each operand: fractals across, and bytes of each plane in L1.
  struct TileSize {
    int64_t rowFractals;
    int64_t columnFractals;
    int64_t leftPlaneBytes;
    int64_t rightPlaneBytes;
  };
  /// The cycles of the port, and the bytes of DRAM's time, for each byte of an operand.
  struct CopyCost {
    double cycles;
    double waste;
  };

  TileSize sizeOf(const CubeTiling &tiling) const;
  bool fitL0(Product &product, const CubeTiling &tiling, const Room &room, const Limits &limits) const;
  bool fitL1(Product &product, bool fixesChunk, const CubeTiling &tiling, const Room &room,
             int64_t mostDepth) const;
  CopyCost copyCostOf(const compute::Operand &operand, int64_t across, const Product &product) const;
  /// Of the dense weights' products and bytes.
  double multipliedShare() const;
  double storedShare() const;
  double wideningCycles(const CubeTiling &tiling, const Product &product) const;
  double loadCycles(const CubeTiling &tiling, const Product &product) const;
  double rateOf(isa::Path path) const { return target_.path(path).sustained; }

  const compute::Step &step_;
  const Target &target_;
};

} // namespace npuc::tiling
