#include "compiler/kernel/tiling/cube_model.h"

#include "base/arithmetic.h"
#include "base/format.h"
#include "compiler/kernel/schedule/cube.h"
#include "compiler/kernel/tiling/candidates.h"
#include "compiler/kernel/tiling/vector_work.h"
#include "simulator/timing/costs.h"

#include <algorithm>
#include <bit>

namespace npuc::tiling {
namespace {

using isa::indexOf;
using isa::Memory;
using isa::Path;
using Encoding = ops::Compression::Kind;

/// Copies of about this size hide their latency, and still let the cube start soon.
constexpr int64_t kGoodCopyBytes = 32 << 10;
constexpr int64_t kDeepestL1 = 4;
/// GM serves whole requests of this size, and of twice and four times as much.
constexpr int64_t kRequestBytes = 128;

/// The other half's mmad must last while a half's next operands go through two flags and a load.
constexpr int64_t kShortestAlternatingMmad = 192;
/// The flags that the cube waits for and sets around each mmad.
constexpr double kFlagCycles = 2;

int64_t mmadsPerStep(const Product &product) {
  return product.alternatesHalves ? 2 : 1;
}

} // namespace

Shape tileOf(const compute::Contraction &geometry, const Rows &rows, int64_t planes) {
  Shape tile(geometry.leftShape.size(), 1);
  const int last = count(tile) - 1;
  tile[last - 2] = rows[0];
  tile[last - 1] = rows[1];
  tile[last] = geometry.leftShape.back();
  tile[geometry.columnAxis] = planes;
  return tile;
}

std::vector<int64_t> planesWithinGroups(const compute::Dag &dag, const std::vector<int> &layer,
                                        std::vector<int64_t> choices) {
  for (const int index : dag.contractionsIn(layer)) {
    const compute::Step &step = dag.steps[index];
    const compute::Contraction &product = step.contraction;
    if (product.groups == 1 && !product.is(Encoding::Blocks))
      continue;
    const int64_t planes =
        (product.groups > 1 ? product.columns : product.compressed.blockColumns) / step.shape.back();
    const int64_t most = choices.empty() ? 0 : std::ranges::max(choices);
    if (planes < most && std::ranges::count(choices, planes) == 0)
      choices.push_back(planes);
    std::erase_if(choices, [&](int64_t size) { return planes % size != 0; });
  }
  return choices;
}

Rows CubeModel::rowExtents() const {
  const int last = count(step_.shape) - 1;
  return {geometry().windows.empty() ? 1 : step_.shape[last - 2], step_.shape[last - 1]};
}

Rows CubeModel::haloOf(const Rows &rows) const {
  Rows halo = rows;
  for (int index = 0; index < count(geometry().windows); ++index) {
    const Window &window = geometry().windows[index];
    const int64_t input = geometry().leftShape[geometry().columnAxis + 1 + index];
    const bool isWhole = rows[index] == step_.shape[geometry().columnAxis + 1 + index];
    halo[index] = isWhole ? input : std::min(input, (rows[index] - 1) * window.stride + window.span());
  }
  return halo;
}

bool CubeModel::readsWholeRows(const CubeTiling &tiling) const {
  return tiling.dividesWholeRows && tiling.rows[1] == step_.shape[step_.shape.size() - 2];
}

int64_t CubeModel::leftPlaneBytes(const CubeTiling &tiling) const {
  const Rows halo = haloOf(tiling.rows);
  return tiling.images * roundUp(halo[0] * halo[1], geometry().windows.empty() ? kFractalRows : 1) *
         kBlockBytes;
}

CubeModel::TileSize CubeModel::sizeOf(const CubeTiling &tiling) const {
  const int64_t columnFractals = ceilDiv(tiling.columnPlanes * c0(), kFractalRows);
  return {tiling.images * ceilDiv(tiling.rows[0] * tiling.rows[1], kFractalRows), columnFractals,
          leftPlaneBytes(tiling), geometry().taps * columnFractals * kFractalBytes};
}

int64_t CubeModel::sumsBytes(const CubeTiling &tiling) const {
  const TileSize size = sizeOf(tiling);
  return size.rowFractals * size.columnFractals * kFractalRows * isa::kAccumulatorRowBytes;
}

int64_t CubeModel::streamedBytes(const CubeTiling &tiling, const Product &product) const {
  const TileSize size = sizeOf(tiling);
  const int64_t plane = size.rightPlaneBytes + (product.holdsLeft ? 0 : size.leftPlaneBytes);
  return product.depths[indexOf(Memory::L1)] * product.l1Planes * plane;
}

bool CubeModel::fitL0(Product &product, const CubeTiling &tiling, const Room &room,
                      const Limits &limits) const {
  const TileSize size = sizeOf(tiling);
  const auto slotsIn = [&](Memory memory, int64_t bytes) {
    const int64_t slots = std::max<int64_t>(room[indexOf(memory)] / bytes, 0);
    product.depths[indexOf(memory)] = std::min(slots, limits.depth);
    return slots == 0 ? 0 : slots / product.depths[indexOf(memory)];
  };
  product.l0Fractals =
      std::min({slotsIn(Memory::L0A, size.rowFractals * kFractalBytes),
                slotsIn(Memory::L0B, ceilDiv(size.columnFractals, mmadsPerStep(product)) * kFractalBytes),
                limits.fractals, isa::kMaxMatrixExtent / c0(), isa::kMaxLoadFractals});
  product.l0Fractals -= product.l0Fractals % geometry().leastFractals();
  if (geometry().bias && !schedule::broadcastsBias(geometry(), target_) &&
      slotsIn(Memory::BT, size.columnFractals * isa::kAccumulatorRowBytes) == 0)
    return false;
  return slotsIn(Memory::L0C, sumsBytes(tiling)) > 0 && product.l0Fractals > 0;
}

bool CubeModel::fitL1(Product &product, bool fixesChunk, const CubeTiling &tiling, const Room &room,
                      int64_t mostDepth) const {
  const TileSize size = sizeOf(tiling);
  const int64_t planes = geometry().planes;
  const int64_t left = product.holdsLeft ? 0 : size.leftPlaneBytes;
  const int64_t kept = !product.keepsOperand ? 0 : tiling.columnsOutside ? size.rightPlaneBytes : left;
  const int64_t streamed = left + size.rightPlaneBytes - kept;
  // The planes of a chunk are the length of each row that is read from a plain matrix.
  const auto readsRows = [](const compute::Operand &operand) {
    return operand.pitch && !operand.isTransposed;
  };
  const int64_t granule =
      readsRows(geometry().left) || readsRows(geometry().right) ? kRequestBytes / kBlockBytes : 1;
  const int64_t wanted = roundUp(std::max(ceilDiv(kGoodCopyBytes, streamed + kept), granule * granule),
                                 ceilDiv(product.l0Fractals, geometry().taps));
  const int64_t tables = ((geometry().bias ? 1 : 0) + (geometry().scales ? 1 : 0)) * mostDepth *
                         size.columnFractals * isa::kAccumulatorRowBytes;
  const int64_t bytes = room[indexOf(Memory::L1)] - (target_.has(Path::L1ToTables) ? tables : 0);
  const int64_t least = geometry().leastPlanes();
  for (int64_t chunk = std::min(wanted, planes); chunk >= 1; chunk /= 2) {
    if (!fixesChunk && !geometry().is(Encoding::Blocks))
      product.l1Planes =
          std::min(planes, roundUp(evenedOut(planes, chunk, chunk < granule ? 1 : granule), least));
    const int64_t keptBytes =
        kept * (product.l1Planes == planes ? mostDepth * planes : roundUp(planes, product.l1Planes));
    const int64_t slots = (bytes - keptBytes) / (product.l1Planes * streamed);
    product.depths[indexOf(Memory::L1)] =
        std::min(slots, mostDepth > 1 && !fixesChunk ? kDeepestL1 : mostDepth);
    if (slots >= mostDepth)
      break;
  }
  product.l0Fractals =
      roundUp(evenedOut(product.l1Planes * geometry().taps, product.l0Fractals), geometry().leastFractals());
  return product.depths[indexOf(Memory::L1)] >= 1;
}

std::optional<Product> CubeModel::fitted(Product product, bool fixesChunk, const CubeTiling &tiling,
                                         const Room &room, const Limits &limits) const {
  const int64_t least = geometry().leastPlanes();
  if (geometry().is(Encoding::Blocks)) {
    if (product.overlapsHeld || (fixesChunk && product.l1Planes != least))
      return std::nullopt;
    product.l1Planes = least;
    product.keepsOperand = false;
  }
  if (fixesChunk && product.l1Planes % least != 0 && product.l1Planes < geometry().planes)
    return std::nullopt;
  if (!fitL0(product, tiling, room, limits) || !fitL1(product, fixesChunk, tiling, room, limits.depth))
    return std::nullopt;
  return product;
}

bool CubeModel::suitsAlternation(const CubeTiling &tiling, const Product &product) const {
  const int64_t columns = tiling.columnPlanes * c0();
  const TileSize size = sizeOf(tiling);
  return tiling.images == 1 && !geometry().is(Encoding::TwoOfFour) && geometry().columns % columns == 0 &&
         columns % (2 * std::max(kFractalRows, c0())) == 0 &&
         std::min(product.depths[indexOf(Memory::L0A)], product.depths[indexOf(Memory::L0B)]) == 2 &&
         size.rowFractals * size.columnFractals / 2 * product.l0Fractals >= kShortestAlternatingMmad;
}

CubeModel::CopyCost CubeModel::copyCostOf(const compute::Operand &operand, int64_t across,
                                          const Product &product) const {
  if (!operand.pitch)
    return {1 / rateOf(Path::GmToL1), 0};
  const int64_t row = (operand.isTransposed ? ceilDiv(across, c0()) : product.l1Planes) * kBlockBytes;
  const bool fillsRequests =
      std::has_single_bit(static_cast<uint64_t>(row)) || row % (4 * kRequestBytes) == 0;
  const double inflation =
      real(fillsRequests ? std::max(row, kRequestBytes) : row + kRequestBytes) / real(row);
  const double waste = inflation - 1 + target_.dram.requestOverheadBytes / real(row);
  return {inflation / rateOf(Path::GmToL1Nz), operand.isInL2 ? 0 : waste};
}

double CubeModel::multipliedShare() const {
  const compute::CompressedWeights &weights = geometry().compressed;
  if (!geometry().is(Encoding::Blocks))
    return 1 / real(geometry().leastFractals());
  return real(count(weights.blockPositions)) /
         real((count(weights.blockStarts) - 1) * ceilDiv(geometry().planes, weights.blockPlanes));
}

double CubeModel::storedShare() const {
  // A split chip fetches narrow weights from the workspace in which they are wide.
  if (geometry().is(Encoding::Narrow) && !target_.isSplit())
    return real(geometry().compressed.bits) / real(8 * byteSize(geometry().operandType));
  return geometry().is(Encoding::TwoOfFour) ? real(isa::kSparseFractalBytes) / (2 * kFractalBytes)
                                            : multipliedShare();
}

double CubeModel::wideningCycles(const CubeTiling &tiling, const Product &product) const {
  if (!geometry().passesRightThroughUb())
    return 0;
  const double passes =
      product.keepsOperand && tiling.columnsOutside ? real(tiling.columnTrips) : tiling.tiles();
  const double bytes = passes * real(geometry().planes * sizeOf(tiling).rightPlaneBytes) /
                       real(std::max<int64_t>(target_.vectorCoresPerCube, 1));
  if (const compute::Dag *work = geometry().rightWork.get()) {
    const std::vector<int> stored = work->storedSteps();
    return bytes / real(byteSize(geometry().operandType)) *
           vectorWorkOf(*work, work->layerOf(stored), stored, target_, 1).cycles;
  }
  const double instructions =
      (geometry().compressed.bits == 4 ? 5 : 3.5) + (geometry().compressed.zeroPoints ? 2 : 0);
  return bytes / isa::kRepeatBytes * instructions;
}

double CubeModel::loadCycles(const CubeTiling &tiling, const Product &product) const {
  const TileSize size = sizeOf(tiling);
  const CopyCost left = copyCostOf(geometry().left, size.rowFractals * kFractalRows, product);
  const CopyCost right = copyCostOf(geometry().right, size.columnFractals * kFractalRows, product);
  const bool isLeftCopied = step_.inputs.empty() || target_.isSplit();
  const double leftBytes = isLeftCopied ? real(geometry().planes * size.leftPlaneBytes * tiling.rowTrips) : 0;
  const double rightBytes =
      storedShare() * real(geometry().planes * size.rightPlaneBytes * tiling.columnTrips);
  const bool keepsLeft =
      geometry().groups == 1 && (product.holdsLeft || (product.keepsOperand && !tiling.columnsOutside));
  const double leftPasses = keepsLeft ? 1 : real(tiling.columnTrips);
  const double rightPasses = product.keepsOperand && tiling.columnsOutside ? 1 : real(tiling.rowTrips);
  const double wasted =
      leftBytes * real(tiling.rowCores) * left.waste + rightBytes * real(tiling.columnCores) * right.waste;
  return leftBytes * leftPasses * left.cycles + rightBytes * rightPasses * right.cycles +
         wasted / target_.dramBytesPerCycle();
}

PipeCycles CubeModel::leastCyclesOf(const CubeTiling &tiling) const {
  const TileSize size = sizeOf(tiling);
  const double fractals = tiling.tiles() * real(geometry().planes * geometry().taps) * multipliedShare();
  const double leftPasses = step_.inputs.empty() ? real(tiling.rowTrips) : 0;
  const double rightPasses = tiling.columnsOutside ? real(tiling.columnTrips) : tiling.tiles();
  const double planeBytes =
      leftPasses * real(size.leftPlaneBytes) + rightPasses * real(size.rightPlaneBytes) * storedShare();
  return {.cube =
              fractals * real(size.rowFractals * size.columnFractals) + tiling.tiles() * target_.cubeLatency,
          .feed = fractals * kFractalBytes *
                  (real(size.rowFractals) / rateOf(Path::L1ToL0A) +
                   real(size.columnFractals) / rateOf(Path::L1ToL0B)),
          .load = real(geometry().planes) * planeBytes / rateOf(Path::GmToL1)};
}

PipeCycles CubeModel::cyclesOf(const CubeTiling &tiling, const Product &product) const {
  const TileSize size = sizeOf(tiling);
  const double fractals =
      real(geometry().planes * geometry().taps) * (geometry().is(Encoding::Blocks) ? multipliedShare() : 1);
  const double steps = fractals / real(product.l0Fractals);
  const double perLeftFractal =
      geometry().windows.empty()
          ? kFractalBytes / rateOf(Path::L1ToL0A)
          : sim::load3dCyclesPerFractal(geometry().windows[1].stride, tiling.rows[1], target_);
  const double perStep = product.alternatesHalves ? 2 * (target_.cubeIssueCycles + kFlagCycles)
                                                  : target_.cubeLatency + target_.cubeIssueCycles;
  PipeCycles tile;
  tile.cube = fractals * real(size.rowFractals * size.columnFractals) *
                  sim::cubeCyclesPerFractal(geometry().operandType) / real(geometry().leastFractals()) +
              steps * perStep;
  tile.feed =
      fractals * (real(size.rowFractals) * perLeftFractal +
                  real(size.columnFractals) * kFractalBytes *
                      (geometry().is(Encoding::TwoOfFour) ? storedShare() : 1) / rateOf(Path::L1ToL0B));
  // With a single slot, a pipe waits for the one that fills or empties it.
  if (std::min(product.depths[indexOf(Memory::L0A)], product.depths[indexOf(Memory::L0B)]) == 1)
    tile.cube += tile.feed;
  const double sums = real(sumsBytes(tiling));
  const double drain = target_.isSplit()
                           ? sums / sizeof(float) * real(byteSize(step_.dtype)) / rateOf(Path::L0CToGm)
                           : sums / rateOf(Path::L0CToUb);
  const double bias = schedule::broadcastsBias(geometry(), target_) ? sums / rateOf(Path::UbToL0C) : 0;
  (target_.isSplit() ? tile.store : tile.vector) = drain + bias;
  // With a unit flag, the last mmad of a tile and the first of the next run beside FixPipe.
  const bool hasUnitFlag = schedule::usesUnitFlag(geometry(), target_) && !step_.carries();
  const double hidden = hasUnitFlag ? tile.cube * std::min(2 / steps, 1.0) : 0;
  if (product.depths[indexOf(Memory::L0C)] == 1)
    tile.cube += std::max(drain - hidden, 0.0) + bias;

  PipeCycles cycles{.load = loadCycles(tiling, product)};
  cycles.vector = wideningCycles(tiling, product);
  if (product.depths[indexOf(Memory::L1)] == 1 && product.l1Planes < geometry().planes)
    cycles.cube = cycles.load;
  cycles.serial =
      real(product.l1Planes * (size.leftPlaneBytes + size.rightPlaneBytes)) / rateOf(Path::GmToL1);
  return cycles.add(tile, tiling.tiles());
}

} // namespace npuc::tiling
