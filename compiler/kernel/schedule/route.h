#pragma once

#include "compiler/kernel/schedule/emitter.h"

namespace npuc::schedule {

/// The order in which a copy walks the axes, and the UB layout that goes with it.
struct Route {
  std::vector<int> order;
  TileLayout layout;
  bool isDirect;
  /// In a packed layout: the last so many of `order` are one run, with any gaps that they have in GM.
  int packedAxes = 0;
  /// The run also takes elements that are not the tile's.
  bool hasGaps = false;
};

/// A copy needs rows that are contiguous on both sides. So a tensor whose lanes run along another axis than
/// the DAG's passes through a staging tile in its own order.
Route routeOf(const compute::Access &access, const Shape &shape, DType dtype, const Box &box);

/// Nothing unless rows are so short that longer runs pay for a gather. Only a load may take gaps along.
std::optional<Route> packedRouteOf(const compute::Access &access, const Shape &shape, DType dtype,
                                   const Box &box, bool mayHaveGaps);

/// Whole rows that follow each other in GM and in the natural layout are copied and transposed as one.
Box withRowsJoined(const compute::Access &access, const Shape &shape, Box box);

/// The elements of C1 and C0 in the box that the plain tensor really has.
Expr realChannels(const Emitter &emitter, const compute::Split &split, const Box &box);

struct CopyViews {
  tile::View gm;
  tile::View ub;

  void add(const Expr &extent, int64_t gmStride, int64_t ubStride) {
    gm.dims.push_back({extent, gmStride});
    ub.dims.push_back({extent, ubStride});
  }
};
CopyViews copyViews(const Emitter &emitter, const compute::Access &access, const Route &route,
                    const Tile &tile, const Box &box);

} // namespace npuc::schedule
