#include "compiler/kernel/tiling/layer_planner.h"

#include "base/arithmetic.h"
#include "base/format.h"
#include "compiler/kernel/schedule/cube.h"
#include "compiler/kernel/tiling/candidates.h"

#include <algorithm>

namespace npuc::tiling {
namespace {

using isa::indexOf;
using isa::Memory;
using isa::Path;

/// Biases, statistics and the padding of rows.
constexpr double kUsableUb = 0.92;
/// Ragged tiles make smaller rises than this.
constexpr double kClearRise = 1.12;

/// Of the cube's own time. A pipeline over tiles costs more scalar work, and leaves no room to prefetch.
constexpr double kLeastStallToHide = 0.05;
/// Times as long as its copies. The vector pipe then has other work while a single slot is refilled.
constexpr double kAmpleWork = 3;
/// Alternating halves take more instructions, so they must bring the time down to this share.
constexpr double kGainOfHalves = 0.98;
constexpr int64_t kFewChunks = 8;

/// Halves until one `granule` is left.
std::vector<int64_t> fractionsOf(int64_t extent, int64_t granule) {
  std::vector<int64_t> sizes = {extent};
  for (int64_t parts = 2; sizes.back() > granule; parts += std::max<int64_t>(parts / 2, 1))
    if (const int64_t size = roundUp(ceilDiv(extent, parts), granule); size < sizes.back())
      sizes.push_back(size);
  return sizes;
}

void keepBetter(std::optional<LayerPlan> &best, std::optional<LayerPlan> other) {
  if (other && (!best || other->cycles.total() < best->cycles.total()))
    best = std::move(other);
}

} // namespace

LayerPlanner::LayerPlanner(const compute::Dag &dag, const Target &target, const Limits &limits)
    : dag_(dag), target_(target), limits_(limits), c0_(dag.contraction()->shape.back()),
      isPooled_(dag.poolAfterCube() != nullptr) {
  const auto addLayer = [&](int reader, const std::vector<int> &steps,
                            const std::vector<int> &roots) -> Layer & {
    return layers_[reader] = {dag.contractionsIn(steps),
                              vectorWorkOf(dag, steps, roots, target, limits.depth), dag.reducesAny(steps)};
  };
  VectorWork &lastWork = addLayer(kLast, dag.layerOf(dag.storedSteps()), dag.storedSteps()).work;
  for (const compute::Store &store : dag.stores) {
    const double staged =
        store.access.split || store.access.halves ? real(byteSize(dag.steps[store.step].dtype)) : 0;
    lastWork.ubBytes += staged;
    lastWork.cycles += staged / isa::kRepeatBytes;
  }
  if (dag.stores.front().isFromCube)
    lastWork = {};
  for (const compute::Step &step : dag.steps) {
    if (step.kind != compute::Step::Kind::Contract || step.inputs.empty())
      continue;
    const compute::ChunkSteps chunk = dag.chunkStepsOf(step);
    Layer &layer = addLayer(dag.indexOf(step), chunk.early, {step.inputs.front()});
    layer.planeChoices = planesWithinGroups(dag, chunk.early,
                                            fractionsOf(step.contraction.planes, ceilDiv(kFractalRows, c0_)));
    const double copies =
        (layer.work.loadedBytes + layer.work.resultBytes) / target.path(Path::GmToUb).sustained;
    layer.hasOneSlotInUb =
        !target.isSplit() && !layer.contractions.empty() && layer.work.cycles > kAmpleWork * copies;
    if (layer.hasOneSlotInUb)
      layer.work = vectorWorkOf(dag, chunk.early, {step.inputs.front()}, target, 1);
    if (step.carries())
      layer.updates = vectorWorkOf(dag, chunk.late, {step.partial()}, target, 1);
  }
}

std::optional<LayerPlan> LayerPlanner::plan(const CubeTiling &tiling) {
  constexpr int64_t bytesToWiden = 72 << 10;
  Room room = target_.capacities;
  for (const compute::Step &step : dag_.steps)
    if (step.kind == compute::Step::Kind::Contract && step.contraction.passesRightThroughUb())
      room[indexOf(Memory::UB)] -= std::min(bytesToWiden, room[indexOf(Memory::UB)] / 2);
  return planLayer(kLast, tiling, room);
}

/// The layers behind are taken to make each operand in one tile.
PipeCycles LayerPlanner::leastCyclesOf(int reader, const CubeTiling &tiling) const {
  const Layer &layer = layers_.at(reader);
  const double elements = real(tiling.positions() * tiling.columnPlanes * c0_) / subBlocks();
  PipeCycles cycles{.vector = tiling.tiles() * (elements * layer.work.cycles + layer.work.startupCycles)};
  for (const int step : layer.contractions) {
    const CubeModel model(dag_.steps[step], target_);
    cycles.add(model.leastCyclesOf(tiling));
    if (dag_.steps[step].inputs.empty())
      continue;
    const int64_t passes = dag_.steps[step].carries() ? tiling.columnTrips
                                                      : std::min(model.geometry().groups, tiling.columnTrips);
    cycles.add(leastCyclesOf(step, {.rows = model.haloOf(tiling.rows),
                                    .columnPlanes = model.geometry().planes,
                                    .rowTrips = tiling.rowTrips * passes}));
  }
  return cycles;
}

double LayerPlanner::ubBytesOfPlane(int reader, const CubeTiling &tiling) const {
  const int64_t subBlocks = std::max<int64_t>(target_.vectorCoresPerCube, 1);
  const int64_t rows = tiling.rows[0] > 1 ? ceilDiv(tiling.rows[0], subBlocks) * tiling.rows[1]
                                          : ceilDiv(tiling.rows[1], subBlocks);
  return real(tiling.images * rows * c0_) * layers_.at(reader).work.ubBytes / kUsableUb;
}

/// How many planes of a tile the vector pipe can take at a time. Only the last layer can take fewer than all.
std::optional<int64_t> LayerPlanner::planesForUb(int reader, const CubeTiling &tiling, int64_t bytes) const {
  const Layer &layer = layers_.at(reader);
  if (ubBytesOfPlane(reader, tiling) * real(tiling.columnPlanes) <= real(bytes))
    return tiling.columnPlanes;
  const auto carries = [&](int step) { return dag_.steps[step].carries(); };
  if (reader != kLast || isPooled_ || std::ranges::any_of(layer.contractions, carries))
    return std::nullopt;
  const int64_t granule = ceilDiv(kFractalRows, c0_);
  const auto most = static_cast<int64_t>(real(bytes) / ubBytesOfPlane(reader, tiling)) / granule * granule;
  return most > 0 ? std::optional(evenedOut(tiling.columnPlanes, most, granule)) : std::nullopt;
}

PipeCycles LayerPlanner::vectorCycles(int reader, const CubeTiling &tiling, int64_t pieces) const {
  const Layer &layer = layers_.at(reader);
  const double elements = real(tiling.positions() * tiling.columnPlanes * c0_) / subBlocks();
  const Path out = reader == kLast || !target_.has(Path::UbToL1) ? Path::UbToGm : Path::UbToL1;
  // A reduction makes its operand again for each pass over the pieces.
  const double passes = layer.reduces && (pieces > 1 || (reader != kLast && tiling.columnTrips > 1)) ? 2 : 1;
  PipeCycles tile{.vector = passes * (elements * layer.work.cycles + real(pieces) * layer.work.startupCycles),
                  .store = elements * layer.work.resultBytes / target_.path(out).sustained};
  const double load = passes * elements * layer.work.loadedBytes / target_.path(Path::GmToUb).sustained;
  // Vector cores have ports of their own.
  if (target_.isSplit())
    tile.vector = std::max(tile.vector, load);
  else
    tile.load = load;
  PipeCycles cycles{.serial = tile.vector + tile.store / real(pieces)};
  return cycles.add(tile, tiling.tiles());
}

std::optional<LayerPlan> LayerPlanner::planLayer(int reader, const CubeTiling &tiling, Room room,
                                                 bool runsAhead) {
  const Layer &layer = layers_.at(reader);
  const int64_t ub = room[indexOf(Memory::UB)];
  const bool sharesUb =
      reader == kLast && hasSeveralLayers() && tiling.columnTrips == 1 && layer.work.carriedBytes == 0;
  std::optional<int64_t> planes = planesForUb(reader, tiling, sharesUb ? ub / 2 : ub);
  if (!planes && !(planes = planesForUb(reader, tiling, ub)))
    return std::nullopt;
  const int64_t pieces = ceilDiv(tiling.columnPlanes, *planes);
  LayerPlan plan{.epiloguePlanes = pieces > 1 ? planes : std::nullopt,
                 .cycles = vectorCycles(reader, tiling, pieces)};
  const double vector = plan.cycles.vector;

  // The layers behind alternate in UB with this one if it has a loop of its own.
  const bool alternates = pieces > 1 || tiling.columnTrips > 1;
  const double kept = layer.work.carriedBytes > 0 ? layer.work.carriedBytes
                      : alternates                ? 0
                                                  : layer.work.ubBytes;
  room[indexOf(Memory::UB)] -= static_cast<int64_t>(ubBytesOfPlane(reader, tiling) * real(*planes) * kept /
                                                    std::max(layer.work.ubBytes, 1.0));
  for (int64_t &bytes : room)
    bytes /= std::max(count(layer.contractions), 1);
  for (const int step : layer.contractions) {
    std::optional<LayerPlan> part = planProduct(step, tiling, room);
    if (!part)
      return std::nullopt;
    plan.products.merge(part->products);
    plan.cycles.add(part->cycles);
  }
  if (!layer.contractions.empty())
    addStalls(reader, tiling, pieces, vector, runsAhead, plan);
  if (reader == kLast && runsOnIntoNextTile(tiling, plan)) {
    plan.overlapsEpilogue = true;
    keepRightOperands(plan);
  }
  return plan;
}

/// A pipeline over few chunks spends most of its time filling and emptying, unless it spans the tiles.
bool LayerPlanner::runsOnIntoNextTile(const CubeTiling &tiling, const LayerPlan &plan) const {
  const Layer &layer = layers_.at(kLast);
  if (count(layer.contractions) != 1 || layer.reduces || limits_.depth < 2 || !dag_.ranges.empty())
    return false;
  const int index = layer.contractions.front();
  const compute::Step &step = dag_.steps[index];
  // Such a pipeline would compute the queries again for each chunk.
  const auto computesOperand = [&](const auto &entry) {
    return entry.first != index && !dag_.steps[entry.first].inputs.empty();
  };
  return step.carries() && std::ranges::none_of(plan.products, computesOperand) && !step.band.hidesAny() &&
         step.shape == dag_.stores.front().shape && tiling.rowTrips > 1 && tiling.columnTrips == 1 &&
         ceilDiv(step.contraction.planes, plan.products.at(index).l1Planes) <= kFewChunks;
}

/// Neighbouring tiles of attention read the same keys and values.
void LayerPlanner::keepRightOperands(LayerPlan &plan) const {
  const compute::Step &step = dag_.steps[layers_.at(kLast).contractions.front()];
  const int64_t chunk = plan.products.at(dag_.indexOf(step)).l1Planes;
  int64_t bytes = 0;
  for (const auto &entry : plan.products) {
    const compute::Contraction &product = dag_.steps[entry.first].contraction;
    bytes += product.planes * product.columns * kBlockBytes;
  }
  const Shape &operandTile = plan.products.at(dag_.indexOf(step)).operandTile;
  const bool feedsRunAhead = operandTile[step.contraction.columnAxis] == chunk && count(plan.products) == 2;
  if (feedsRunAhead && chunk < step.contraction.planes && 2 * bytes <= target_.capacity(isa::Memory::L1))
    for (auto &entry : plan.products)
      entry.second.keepsOperand = true;
}

/// How long the cube waits for the `vector` cycles of a layer, and whether a pipeline is to hide them.
void LayerPlanner::addStalls(int reader, const CubeTiling &tiling, int64_t pieces, double vector,
                             bool runsAhead, LayerPlan &plan) const {
  const Layer &layer = layers_.at(reader);
  const auto hasOneSlot = [&](int step) { return plan.products.at(step).depths[indexOf(Memory::L0C)] == 1; };
  const double entries = real(pieces) * layer.work.instructions;
  const auto waitsForBias = [&](int step) {
    return schedule::broadcastsBias(dag_.steps[step].contraction, target_);
  };
  const bool startsOnVectorPipe = std::ranges::any_of(layer.contractions, waitsForBias);
  if (entries <= real(target_.queueDepth) && !startsOnVectorPipe) {
    // The next tile's sums must wait until the last piece of these has left their place.
    plan.cycles.cube += real(std::ranges::count_if(layer.contractions, hasOneSlot)) * vector *
                        real(pieces - 1) / real(pieces);
    return;
  }
  if ((runsAhead && !startsOnVectorPipe) || target_.isSplit())
    return;
  // The cube gets its next tile only once this one's last instruction has entered the vector queue, or has
  // ended if the next bias comes after it.
  const double stalls = startsOnVectorPipe ? plan.cycles.vector
                                           : vector * (1 - real(target_.queueDepth) / entries) +
                                                 tiling.tiles() * target_.path(Path::GmToL1).latency;
  const int64_t inner = tiling.columnsOutside ? tiling.rowTrips : tiling.columnTrips;
  const int64_t trips = inner > 1 ? inner : tiling.rowTrips * tiling.columnTrips;
  // An operand that is computed must be ready before the loop starts.
  const auto suits = [&](int step) {
    const Product &product = plan.products.at(step);
    const bool isReady = dag_.steps[step].inputs.empty() ||
                         (product.holdsLeft && !product.overlapsHeld && tiling.columnTrips > 1 &&
                          dag_.steps[step].contraction.groups == 1);
    const compute::Contraction &geometry = dag_.steps[step].contraction;
    return isReady && !hasOneSlot(step) && (!geometry.bias || waitsForBias(step)) &&
           !geometry.is(ops::Compression::Kind::Blocks) && !isReadByLayerBehind(step);
  };
  plan.overlapsEpilogue = reader == kLast && !isPooled_ && !layer.reduces && trips > 1 &&
                          std::ranges::all_of(layer.contractions, suits) &&
                          stalls > (startsOnVectorPipe ? 0 : kLeastStallToHide * plan.cycles.cube);
  plan.cycles.cube += plan.overlapsEpilogue ? stalls / real(trips) : stalls;
}

bool LayerPlanner::isReadByLayerBehind(int step) const {
  return std::ranges::any_of(layers_, [&](const auto &layer) {
    return layer.first != kLast && std::ranges::count(layer.second.contractions, step) > 0;
  });
}

std::optional<LayerPlan> LayerPlanner::planProduct(int step, const CubeTiling &tiling, const Room &room) {
  if (dag_.steps[step].inputs.empty())
    return planFetched(step, tiling, room);
  const compute::Contraction &geometry = dag_.steps[step].contraction;
  if (dag_.steps[step].carries())
    return planStreamed(step, tiling, room, false);
  std::optional<LayerPlan> best = planHeld(step, tiling, room);
  // Only the last layer's innermost loop is sure to be the one over its columns.
  const bool isLast =
      std::ranges::count(layers_.at(kLast).contractions, step) > 0 && !isReadByLayerBehind(step);
  if (tiling.columnTrips == 1)
    keepBetter(best, planStreamed(step, tiling, room, false));
  else if (isLast && geometry.groups == 1 && !layers_.at(step).contractions.empty())
    keepBetter(best, planStreamed(step, tiling, room, true));
  return best;
}

std::optional<LayerPlan> LayerPlanner::planFetched(int step, const CubeTiling &tiling, Room room) const {
  const CubeModel model(dag_.steps[step], target_);
  Product wanted{.keepsOperand = tiling.keepsOperand && !hasSeveralLayers()};
  // Between layers nothing may stay in L1 but what is held whole.
  const int64_t leftBytes = model.geometry().planes * model.leftPlaneBytes(tiling);
  wanted.holdsLeft = hasSeveralLayers() && tiling.columnTrips > 1 && model.geometry().groups == 1 &&
                     2 * leftBytes <= room[indexOf(Memory::L1)];
  room[indexOf(Memory::L1)] -= wanted.holdsLeft ? leftBytes : 0;
  std::optional<Product> product = model.fitted(wanted, false, tiling, room, limits_);
  if (!product)
    return std::nullopt;
  if (limits_.mayAlternate && !hasSeveralLayers()) {
    wanted.alternatesHalves = true;
    const std::optional<Product> rival = model.fitted(wanted, false, tiling, room, limits_);
    if (rival && model.suitsAlternation(tiling, *rival) &&
        model.cyclesOf(tiling, *rival).total() < kGainOfHalves * model.cyclesOf(tiling, *product).total())
      product = rival;
  }
  return LayerPlan{.products = {{step, *product}}, .cycles = model.cyclesOf(tiling, *product)};
}

/// Time falls and then rises as tiles shrink, so the search ends at the first rise.
std::optional<LayerPlanner::OperandPlan> LayerPlanner::bestOperandInRows(int step, const Rows &halo,
                                                                         bool isOfWholeRows, const Rows &rows,
                                                                         const Room &room) {
  std::optional<OperandPlan> best;
  for (const int64_t planes : layers_.at(step).planeChoices) {
    const CubeTiling tiling{.rows = rows,
                            .columnPlanes = planes,
                            .rowTrips = ceilDiv(halo[0], rows[0]) * ceilDiv(halo[1], rows[1]),
                            .columnTrips = ceilDiv(dag_.steps[step].contraction.planes, planes),
                            .dividesWholeRows = isOfWholeRows};
    std::optional<LayerPlan> plan = planLayer(step, tiling, room);
    if (plan && best && plan->cycles.total() > kClearRise * best->plan.cycles.total())
      break;
    if (plan && (!best || plan->cycles.total() < best->plan.cycles.total()))
      best = {*std::move(plan), tiling};
  }
  return best;
}

const std::optional<LayerPlanner::OperandPlan> &
LayerPlanner::bestOperand(int step, const Rows &halo, bool isOfWholeRows, const Room &room) {
  const auto [entry, isNew] = operands_.try_emplace({step, halo, isOfWholeRows, room});
  std::optional<OperandPlan> &best = entry->second;
  if (!isNew)
    return best;
  // The positions of a tile are consecutive: several whole rows, or a part of one.
  std::vector<Rows> rowChoices;
  if (halo[0] > 1 && isOfWholeRows)
    for (const int64_t height : fractionsOf(halo[0], 1))
      rowChoices.push_back({height, halo[1]});
  const int64_t granule = layers_.at(step).contractions.empty() ? kFractalRows / 4 : kFractalRows;
  for (const int64_t width : fractionsOf(halo[1], granule))
    rowChoices.push_back({1, width});
  for (const Rows &rows : rowChoices) {
    std::optional<OperandPlan> found = bestOperandInRows(step, halo, isOfWholeRows, rows, room);
    if (found && best && found->plan.cycles.total() > kClearRise * kClearRise * best->plan.cycles.total())
      break;
    if (found && (!best || found->plan.cycles.total() < best->plan.cycles.total()))
      best = std::move(found);
  }
  return best;
}

/// The layers alternate, so each may use all of L0. They divide L1 if that leaves each enough.
std::optional<LayerPlan> LayerPlanner::planHeld(int step, const CubeTiling &tiling, Room room) {
  constexpr int64_t ampleL1 = 256 << 10;
  const CubeModel model(dag_.steps[step], target_);
  int64_t &l1 = room[indexOf(Memory::L1)];
  l1 -= model.geometry().planes * model.leftPlaneBytes(tiling);
  if (l1 <= 0)
    return std::nullopt;
  Room own = room;
  if (l1 >= ampleL1)
    l1 -= own[indexOf(Memory::L1)] = ampleL1 / 2;
  std::optional<Product> product = model.fitted({.holdsLeft = true}, false, tiling, own, limits_);
  // Rounding lets tiles of other widths find the same plan for their operand.
  room[indexOf(Memory::UB)] -= room[indexOf(Memory::UB)] % (target_.capacity(Memory::UB) / 8);
  if (!product || !bestOperand(step, model.haloOf(tiling.rows), model.readsWholeRows(tiling), room))
    return std::nullopt;
  const OperandPlan &operand =
      bestOperand(step, model.haloOf(tiling.rows), model.readsWholeRows(tiling), room).value();
  product->operandTile = tileOf(model.geometry(), operand.tiling.rows, operand.tiling.columnPlanes);
  product->hasOneSlotInUb = layers_.at(step).hasOneSlotInUb;
  LayerPlan plan{.products = operand.plan.products, .cycles = model.cyclesOf(tiling, *product)};
  plan.products[step] = *product;
  const double passes = model.geometry().groups > 1 ? tiling.tiles() : real(tiling.rowTrips);
  plan.cycles.serial += passes * operand.plan.cycles.total();
  return plan;
}

/// Both layers are at work at once, so they divide L1 and L0C. The cube serves them in turn.
std::optional<LayerPlan> LayerPlanner::planStreamed(int step, const CubeTiling &tiling, Room room,
                                                    bool holds) {
  const CubeModel model(dag_.steps[step], target_);
  const compute::Contraction &geometry = model.geometry();
  const Rows halo = model.haloOf(tiling.rows);
  if (halo[0] > 1 && !model.readsWholeRows(tiling))
    return std::nullopt;
  room[indexOf(Memory::L1)] -= holds ? geometry.planes * model.leftPlaneBytes(tiling) : 0;
  std::optional<LayerPlan> best;
  for (const int64_t planes : layers_.at(step).planeChoices)
    keepBetter(best, planChunks(step, tiling, {.l1Planes = planes, .holdsLeft = holds, .overlapsHeld = holds},
                                room));
  return best;
}

std::optional<LayerPlan> LayerPlanner::planChunks(int step, const CubeTiling &tiling, const Product &wanted,
                                                  Room room) {
  const CubeModel model(dag_.steps[step], target_);
  Room own = room;
  if (!layers_.at(step).contractions.empty()) {
    own[indexOf(Memory::L0C)] = std::min(model.sumsBytes(tiling), room[indexOf(Memory::L0C)]);
    own[indexOf(Memory::L1)] = room[indexOf(Memory::L1)] * 3 / 4;
    own[indexOf(Memory::BT)] /= 2;
  }
  std::optional<Product> product = model.fitted(wanted, true, tiling, own, limits_);
  if (!product)
    return std::nullopt;
  own[indexOf(Memory::L1)] = model.streamedBytes(tiling, *product);
  for (const Memory memory : {Memory::L1, Memory::L0C, Memory::BT})
    room[indexOf(memory)] -= own[indexOf(memory)];
  const int64_t chunks = ceilDiv(model.geometry().planes, wanted.l1Planes);
  const CubeTiling chunk{.rows = model.haloOf(tiling.rows),
                         .columnPlanes = wanted.l1Planes,
                         .columnTrips = chunks,
                         .dividesWholeRows = model.readsWholeRows(tiling)};
  std::optional<LayerPlan> operand = planLayer(step, chunk, room, true);
  if (!operand)
    return std::nullopt;
  product->operandTile = tileOf(model.geometry(), chunk.rows, chunk.columnPlanes);
  product->hasOneSlotInUb = layers_.at(step).hasOneSlotInUb;
  LayerPlan plan{.products = operand->products, .cycles = model.cyclesOf(tiling, *product)};
  plan.products[step] = *product;
  const VectorWork &updates = layers_.at(step).updates;
  const double sums = real(tiling.positions() * tiling.columnPlanes * c0_) / subBlocks();
  operand->cycles.vector += real(chunks - 1) * (sums * updates.cycles + updates.startupCycles);
  // Only the first tile of columns has the operand's work beside it.
  if (wanted.holdsLeft) {
    const double later = plan.cycles.total() * real(tiling.columnTrips - 1) / real(tiling.columnTrips);
    plan.cycles = PipeCycles{.serial = later}.add(plan.cycles, 1 / real(tiling.columnTrips));
  }
  plan.cycles.add(operand->cycles, wanted.holdsLeft ? real(tiling.rowTrips) : tiling.tiles());
  return plan;
}

} // namespace npuc::tiling
