// How sums leave L0C. A coupled core drains them into UB. On a split chip FixPipe writes them to GM:
// to their destination if nothing is left to do, and otherwise to workspace for the vector cores.

#include "base/arithmetic.h"
#include "base/format.h"
#include "compiler/kernel/schedule/cube.h"
#include "compiler/kernel/schedule/steps.h"

#include <algorithm>

namespace npuc::schedule {
namespace {

using isa::Field;
using isa::Memory;
using isa::Opcode;

/// Without the view of its scales.
tile::Op scalingCopy(const compute::Step &step, const Sums &sums, const FixpipeResult &result) {
  tile::Op op{result.opcode,
              {result.view, {sums.buffer, sums.offset}},
              {{Field::M, sums.rows},
               {Field::N, result.columns},
               {Field::C0, result.c0},
               {Field::DstStride, result.pitch * byteSize(step.dtype)},
               {Field::SrcStride, sums.groupPitch() * byteSize(DType::F32)},
               {Field::Relu, step.contraction.rectifies ? 1 : 0}}};
  if (step.contraction.scales)
    op.fields.insert(op.fields.end(), {{Field::Scaled, 1}, {Field::Offset, step.contraction.offset}});
  return op;
}

/// Sums leave L0C in groups of 16 columns, but bytes in whole planes.
int64_t lanesOutOfCube(const compute::Step &step) {
  return std::max(kFractalRows, lanesPerBlock(step.dtype));
}

/// In elements, from one such group to the next.
int64_t workspacePitchOf(const compute::Step &step, const Sums &sums) {
  return sums.groupPitch().most() / kFractalRows * lanesOutOfCube(step);
}

class HandOver {
public:
  HandOver(Emitter &emitter, const compute::Step &step, const Sums &sums, const Box &box)
      : emitter_(emitter), builder_(emitter.builder), step_(step), box_(emitter.computedBoxOf(step, box)),
        c0_(step.shape.back()), columnAxis_(step.contraction.columnAxis), sums_(sums),
        lanes_(lanesOutOfCube(step)), groups_(piecesOf(sums.columns, lanes_)) {
    const Box whole = emitter.cubeBoxOf(box_);
    for (int axis = columnAxis_ + 1; axis < count(box) - 1; ++axis) {
      firstRow_ = firstRow_ * whole[axis].extent +
                  (box_[axis] == whole[axis] ? 0 : box_[axis].start - whole[axis].start);
      ensure(rows_.most() <= 1 || box_[axis].extent.isConstant(),
             "the rows of sums lie as densely in their tile");
      rows_ = rows_ * box_[axis].extent;
    }
  }

  /// `joining` is the instruction that puts groups together into wider planes.
  void bringTo(Tile &result, const tile::Op &joining = {Opcode::VCopy}) {
    if (lanes_ == c0_) {
      bringGroups({result.buffer, result.offset}, result.strides[columnAxis_]);
      if (emitter_.target.isSplit())
        result.madeIn.reset();
      return;
    }
    const int64_t pitch = rows_.most() * kFractalRows;
    const int grouped = builder_.addBuffer(Memory::UB, step_.dtype, groups_.most() * pitch);
    bringGroups({grouped}, pitch);
    if (c0_ < kFractalRows)
      splitGroups(result, grouped, pitch);
    else
      joinGroups(result, grouped, pitch, joining);
  }

private:
  tile::View groupsAt(int buffer, const Expr &offset, const Expr &pitch) const {
    return {buffer, offset, {{groups_, pitch}, {rows_, lanes_}, {lanes_, 1}}};
  }

  /// One instruction takes the scales of one plane.
  void drainScaled(const tile::View &to, int64_t pitch) {
    const int scales = loadScales(emitter_, step_, sums_, Memory::UB);
    const int64_t groupsPerPlane = c0_ / lanes_;
    builder_.loop(piecesOf(groups_, groupsPerPlane), [&](const Expr &plane) {
      const Expr source = sums_.offset + plane * (c0_ / kFractalRows) * sums_.groupPitch();
      tile::Op op = scalingCopy(step_, sums_,
                                {Opcode::DrainScaled,
                                 {to.buffer, to.offset + plane * (groupsPerPlane * pitch)},
                                 pieceExtent(groups_, groupsPerPlane, plane) * lanes_,
                                 lanes_,
                                 pitch});
      op.views[1].offset = source;
      op.views.push_back({scales, plane * c0_});
      op.writesApart = true;
      builder_.emit(std::move(op));
    });
  }

  void bringGroups(const tile::View &to, int64_t pitch) {
    if (!emitter_.target.isSplit() && step_.contraction.scales)
      return drainScaled(to, pitch);
    if (!emitter_.target.isSplit())
      return builder_.emit(
          Opcode::Drain,
          {groupsAt(to.buffer, to.offset, pitch), groupsAt(sums_.buffer, sums_.offset, sums_.groupPitch())},
          {{Field::Relu, step_.contraction.rectifies ? 1 : 0}});
    const int64_t wholePitch = workspacePitchOf(step_, sums_);
    if (!sums_.workspace) {
      sums_.workspace = allocateWorkspace(emitter_, step_, sums_);
      sendToWorkspace(emitter_, step_, sums_);
    }
    builder_.emit(Opcode::CopyGmToUb, {groupsAt(to.buffer, to.offset, pitch),
                                       groupsAt(*sums_.workspace, firstRow_ * lanes_, wholePitch)});
  }

  // L0C groups columns by 16 whatever the type, so a group holds two planes of f32, and a plane of
  // i8 holds two groups.

  void splitGroups(const Tile &result, int grouped, int64_t pitch) {
    const int64_t planePitch = result.strides[columnAxis_];
    const Expr &planes = box_[columnAxis_].extent;
    for (int64_t half = 0; half < std::min<int64_t>(2, planes.most()); ++half) {
      const Expr pairs = piecesOf(planes - half, 2);
      builder_.emit(Opcode::VCopy,
                    {{result.buffer,
                      result.offset + half * planePitch,
                      {{pairs, 2 * planePitch}, {rows_, c0_}, {c0_, 1}}},
                     {grouped, half * c0_, {{pairs, pitch}, {rows_, kFractalRows}, {c0_, 1}}}});
    }
  }

  void joinGroups(const Tile &result, int grouped, int64_t pitch, const tile::Op &joining) {
    const int64_t planePitch = result.strides[columnAxis_];
    if (ceilDiv(step_.contraction.columns, kFractalRows) % 2 != 0 || step_.lengths.contains(columnAxis_))
      emitter_.fill(result, box_, 0);
    for (int64_t half = 0; half < std::min<int64_t>(2, groups_.most()); ++half) {
      const Expr pairs = piecesOf(groups_ - half, 2);
      builder_.emit(joining.opcode,
                    {{result.buffer,
                      result.offset + half * kFractalRows,
                      {{pairs, planePitch}, {rows_, c0_}, {kFractalRows, 1}}},
                     {grouped, half * pitch, {{pairs, 2 * pitch}, {rows_, kFractalRows}, {kFractalRows, 1}}}},
                    joining.fields);
    }
  }

  Emitter &emitter_;
  tile::Builder &builder_;
  const compute::Step &step_;
  Box box_;
  int64_t c0_;
  int columnAxis_;
  Sums sums_;
  int64_t lanes_;
  Expr groups_;
  /// The rows of the sums that `box_` holds.
  Expr firstRow_ = 0;
  Expr rows_ = 1;
};

/// The sums of a box: a part of those that wait in L0C, or else new ones.
Sums sumsFor(Emitter &emitter, const compute::Step &step, const Box &box) {
  const auto held = std::ranges::find(emitter.held, emitter.dag.indexOf(step), &Emitter::Held::step);
  const int axis = step.contraction.columnAxis;
  const auto hasSameRows = [&](Box other) {
    other[axis] = box[axis];
    return other == box;
  };
  if (held == emitter.held.end() || !hasSameRows(held->box))
    return multiply(emitter, step, box);
  Sums part = sumsIn(emitter, held->buffer, step, box);
  part.imagePitch = sumsIn(emitter, held->buffer, step, held->box).imagePitch;
  part.offset =
      (box[axis].start - held->box[axis].start) * step.shape.back() / kFractalRows * part.groupPitch();
  return part;
}

} // namespace

void fixpipe(Emitter &emitter, const compute::Step &step, const Sums &sums, const FixpipeResult &result) {
  tile::Op op = scalingCopy(step, sums, result);
  if (step.contraction.scales)
    op.views.push_back({loadScales(emitter, step, sums, Memory::FB)});
  if (sums.hasUnitFlag)
    op.fields.emplace_back(Field::UnitFlag, isa::kHandsBlocksOver);
  emitter.builder.emit(std::move(op));
}

int allocateWorkspace(Emitter &emitter, const compute::Step &step, const Sums &sums) {
  return emitter.builder.addBuffer(Memory::GM, step.dtype,
                                   piecesOf(sums.columns, lanesOutOfCube(step)).most() *
                                       workspacePitchOf(step, sums));
}

void sendToWorkspace(Emitter &emitter, const compute::Step &step, const Sums &sums) {
  const int64_t lanes = lanesOutOfCube(step);
  if (sums.workspace)
    fixpipe(emitter, step, sums,
            {Opcode::FixpipeToGm,
             {*sums.workspace},
             piecesOf(sums.columns, lanes) * lanes,
             lanes,
             workspacePitchOf(step, sums)});
}

void handOver(Emitter &emitter, const compute::Step &step, const Sums &sums, const Box &box, Tile &result) {
  HandOver(emitter, step, sums, box).bringTo(result);
}

bool joinsGroups(const compute::Step &step) {
  return step.kind == compute::Step::Kind::Contract && !step.carries() &&
         step.shape.back() > lanesOutOfCube(step);
}

Tile emitContraction(Emitter &emitter, const compute::Step &step, const Box &box, const tile::Op &joining) {
  if (step.carries())
    return accumulate(emitter, step, box);
  const Sums sums = sumsFor(emitter, step, emitter.cubeBoxOf(box));
  Tile result = emitter.allocate(step.dtype, box);
  Box one = box;
  one.front().extent = sums.images > 1 ? 1 : box.front().extent;
  for (int64_t image = 1; image < sums.images; ++image) {
    Tile part = result.shifted(0, image);
    HandOver(emitter, step, sums.ofImage(image), one).bringTo(part, joining);
  }
  HandOver(emitter, step, sums.ofImage(0), one).bringTo(result, joining);
  return result;
}

void emitCubeStore(Emitter &emitter, const compute::Store &store, const Box &box) {
  const compute::Step &step = emitter.dag.steps[store.step];
  const Sums sums = multiply(emitter, step, box);
  const Strides &strides = store.access.strides;
  tile::View result{store.access.argument, emitter.valueOf(store.access.shift) + store.access.offset};
  for (int axis = 0; axis < count(box); ++axis)
    result.offset = result.offset + box[axis].start * strides[axis];

  const int columnAxis = step.contraction.columnAxis;
  const int64_t c0 = step.shape.back();
  const Span &planes = box[columnAxis];
  if (const std::optional<compute::Split> &plain = store.access.split)
    fixpipe(emitter, step, sums,
            {Opcode::FixpipeToGm, result,
             min(planes.extent * c0, emitter.channelsOf(*plain) - planes.start * c0), 0,
             strides[count(box) - 2]});
  else if (store.access.halves)
    fixpipe(emitter, step, sums,
            {Opcode::FixpipeToGm, result, planes.extent * c0, c0 / 2, *store.access.halves});
  else
    fixpipe(emitter, step, sums, {Opcode::FixpipeToGm, result, planes.extent * c0, c0, strides[columnAxis]});
}

} // namespace npuc::schedule
