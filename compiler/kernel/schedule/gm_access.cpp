// Loads and stores.

#include "base/arithmetic.h"
#include "base/format.h"
#include "compiler/kernel/schedule/route.h"
#include "compiler/kernel/schedule/stacked_rows.h"
#include "compiler/kernel/schedule/steps.h"

#include <algorithm>

namespace npuc::schedule {
namespace {

using compute::Access;
using isa::Opcode;

void fillWhole(Emitter &emitter, const Tile &tile, const Route &route, const Expr &condition) {
  emitter.builder.emit(Opcode::VFill, {{tile.buffer, 0, {{route.layout.elements, 1}}}},
                       {{isa::Field::Value, isa::encodeValue(0.0)}}, condition);
}

/// The rest of the tile is zeros.
void copyRealPart(Emitter &emitter, const compute::Step &step, const Route &route, const Tile &tile,
                  Box box) {
  Expr isWhole = 1;
  Expr hasAny = 1;
  for (const auto &entry : step.operandLengths) {
    Span &span = box[entry.first];
    const Expr left = emitter.extentOf(step.shape, step.operandLengths, entry.first) - span.start;
    isWhole = isWhole * less(span.extent - 1, left);
    hasAny = hasAny * less(0, left);
    span.extent = clamp(left, 1, span.extent);
  }
  fillWhole(emitter, tile, route, 1 - isWhole);
  const CopyViews views = copyViews(emitter, step.access, route, tile, box);
  emitter.builder.emit(Opcode::CopyGmToUb, {views.ub, views.gm}, {}, hasAny);
}

/// A box of a tensor whose planes are half as wide: in GM, as one copy brings it to UB, and in the natural
/// layout.
struct Halves {
  Halves(const Emitter &emitter, const Access &access, DType dtype, const Box &box, int staging)
      : gm{access.argument, emitter.valueOf(access.shift) + access.offset, {{2, *access.halves}}} {
    const TileLayout layout = naturalLayout(dtype, box);
    staged = {staging, 0, {{2, layout.elements / 2}}};

    for (int axis = 0; axis + 1 < count(box); ++axis) {
      gm.offset = gm.offset + box[axis].start * access.strides[axis];
      gm.dims.push_back({box[axis].extent, access.strides[axis]});
      staged.dims.push_back({box[axis].extent, layout.strides[axis] / 2});
    }
    gm.dims.push_back({kFractalRows, 1});
    staged.dims.push_back({kFractalRows, 1});
  }

  static tile::View of(const Tile &natural, const Box &box) {
    tile::View view = viewOf(natural, box);
    view.dims.insert(view.dims.begin(), {2, kFractalRows});
    view.dims.back().extent = kFractalRows;
    return view;
  }

  tile::View gm;
  tile::View staged;
};

/// The copy of a load, which brings the elements as they are stored.
struct Arrival {
  Arrival(const Emitter &emitter, const compute::Step &step, const Box &box)
      : joined(withRowsJoined(step.access, step.shape, box)), dtype(step.storedAs.value_or(step.dtype)),
        route(routeOf(step.access, step.shape, dtype, joined)) {
    if (emitter.dag.contraction() || step.storedAs || !step.operandLengths.empty())
      return;
    // The gaps of a tensor whose lengths vary may never have been written.
    if (const auto packed = packedRouteOf(step.access, step.shape, dtype, joined, emitter.dag.ranges.empty()))
      route = *packed;
  }

  Box joined;
  DType dtype;
  Route route;
};

void clearPadding(Emitter &emitter, const compute::Step &step, const Box &box, const Tile &tile,
                  const Route &route) {
  if (step.access.split)
    fillWhole(emitter, tile, route, emitter.reachesPadding(*step.access.split, box));
}

/// Whether the store takes a plain tensor just as a load has cut it into planes, with zeros.
bool arrivesPadded(const compute::Dag &dag, const compute::Store &store) {
  if (count(dag.steps) != 1 || !dag.ranges.empty())
    return false;
  const compute::Step &load = dag.steps.front();
  return load.kind == compute::Step::Kind::Load && load.shape == store.shape && load.access.split &&
         load.access.split->extent == store.zeroPadding->extent;
}

} // namespace

Tile allocateForCopy(Emitter &emitter, const compute::Step &step, const Box &box) {
  const Arrival arrival(emitter, step, box);
  Tile tile = emitter.allocate(arrival.dtype, arrival.route.layout);
  tile.madeIn.reset();
  for (int axis = 0; axis < count(box); ++axis) {
    const Expr &extent = arrival.joined[axis].extent;
    tile.skew = tile.skew + (extent.most() - extent) * std::min<int64_t>(tile.strides[axis], 0);
  }
  return tile;
}

void startLoad(Emitter &emitter, const compute::Step &step, const Box &box, const Tile &copied) {
  if (step.access.halves) {
    const Halves halves(emitter, step.access, step.dtype, box, copied.buffer);
    return emitter.builder.emit(Opcode::CopyGmToUb, {halves.staged, halves.gm});
  }
  const Arrival arrival(emitter, step, box);
  if (arrival.route.hasGaps)
    emitter.builder.noteReadBeyondTiles(step.access.argument);
  if (!step.operandLengths.empty())
    return copyRealPart(emitter, step, arrival.route, copied, box);
  if (!step.storedAs)
    clearPadding(emitter, step, box, copied, arrival.route);
  if (step.access.stacked)
    return copyStackedRows(emitter, step.access, copied, arrival.joined);
  const CopyViews views = copyViews(emitter, step.access, arrival.route, copied, arrival.joined);
  emitter.builder.emit(Opcode::CopyGmToUb, {views.ub, views.gm});
}

Tile finishLoad(Emitter &emitter, const compute::Step &step, const Box &box, const Tile &copied) {
  if (step.access.halves) {
    Tile natural = emitter.allocate(step.dtype, box);
    emitter.builder.emit(
        Opcode::VCopy,
        {Halves::of(natural, box), Halves(emitter, step.access, step.dtype, box, copied.buffer).staged});
    return natural;
  }
  const Arrival arrival(emitter, step, box);
  if (step.access.stacked)
    padStackedRows(emitter, step.access, copied, arrival.joined);
  const Route route =
      step.storedAs ? routeOf(step.access, step.shape, step.dtype, arrival.joined) : arrival.route;
  Tile loaded = copied;
  if (step.storedAs) {
    loaded = emitter.allocate(step.dtype, route.layout);
    clearPadding(emitter, step, box, loaded, route);
    emitter.builder.emit(Opcode::VConvert,
                         {copyViews(emitter, step.access, route, loaded, arrival.joined).ub,
                          copyViews(emitter, step.access, arrival.route, copied, arrival.joined).ub});
  }
  if (route.isDirect)
    return loaded;
  Tile natural = emitter.allocate(step.dtype, box);
  emitter.rearrange(natural, loaded, arrival.joined);
  return natural;
}

Tile emitLoad(Emitter &emitter, const compute::Step &step, const Box &box) {
  const Tile copied = allocateForCopy(emitter, step, box);
  startLoad(emitter, step, box, copied);
  return finishLoad(emitter, step, box, copied);
}

void emitStore(Emitter &emitter, const compute::Store &store, const Box &box) {
  const Shape &shape = emitter.dag.steps[store.step].shape;
  const Tile tile = emitter.produce(store.step, restrictedTo(shape, box));
  store.lookup ? scatterRows(emitter, store, tile, box) : storeTile(emitter, store, tile, shape, box);
}

void storeTile(Emitter &emitter, const compute::Store &store, Tile tile, const Shape &shape, const Box &box) {
  const auto moveTo = [&](const TileLayout &layout, const Box &part) {
    const Tile moved = emitter.allocate(tile.dtype, layout);
    emitter.rearrange(moved, tile, part);
    tile = moved;
  };
  if (shape != store.shape)
    moveTo(naturalLayout(tile.dtype, box), box);
  if (store.zeroPadding && !arrivesPadded(emitter.dag, store))
    emitter.fillPadding(tile, box, *store.zeroPadding, 0);

  if (store.access.halves) {
    const Halves halves(emitter, store.access, tile.dtype, box, emitter.allocate(tile.dtype, box).buffer);
    emitter.builder.emit(Opcode::VCopy, {halves.staged, Halves::of(tile, box)});
    return emitter.builder.emit(Opcode::CopyUbToGm, {halves.gm, halves.staged}, {}, emitter.writesShare(box));
  }

  const bool isNatural = tile.strides == naturalLayout(tile.dtype, box).strides;
  const Box joined = isNatural ? withRowsJoined(store.access, store.shape, box) : box;
  const std::optional<Route> packed =
      emitter.dag.contraction() ? std::nullopt
                                : packedRouteOf(store.access, store.shape, tile.dtype, joined, false);
  const Route route = packed ? *packed : routeOf(store.access, store.shape, tile.dtype, joined);
  // A single element starts its tile in any layout.
  const bool isSingle = elementCount(store.shape) == 1 && !store.access.split;
  // Joining C1 and C0 in one copy needs the route's very strides, which a reduced tile may lack.
  if (!(route.isDirect || isSingle) || (store.access.split && tile.strides != route.layout.strides))
    moveTo(route.layout, joined);
  const CopyViews views = copyViews(emitter, store.access, route, tile, joined);
  emitter.builder.emit(Opcode::CopyUbToGm, {views.gm, views.ub}, {}, emitter.writesShare(box));
}

} // namespace npuc::schedule
