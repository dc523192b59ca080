#include "simulator/isa/ranges.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/format.h"
#include "simulator/isa/instruction_set.h"

namespace npuc::isa {
namespace {

Range runs(int64_t start, int64_t bytes, Range::Level inner = {}, Range::Level outer = {}) {
  return {.start = start, .bytes = bytes, .inner = inner, .outer = outer};
}

Ranges copyRanges(const Step &step) {
  if (step[Field::Count] > 1 &&
      (step[Field::DstStride] < step[Field::Bytes] || step[Field::SrcStride] < step[Field::Bytes]))
    fail(ErrorCode::BadInstruction, "bursts of {} bytes overlap at strides of {} and {}", step[Field::Bytes],
         step[Field::DstStride], step[Field::SrcStride]);
  return {runs(step[Field::Dst], step[Field::Bytes], {step[Field::Count], step[Field::DstStride]}),
          runs(step[Field::Src], step[Field::Bytes], {step[Field::Count], step[Field::SrcStride]})};
}

Ranges copyToNzRanges(const Step &step) {
  const int64_t rowBytes = step[Field::Columns] * byteSize(step.dtype());
  const Range::Level planes{ceilDiv(rowBytes, kBlockBytes), step[Field::DstStride]};
  if (step[Field::SrcStride] > kMaxNzPitch * byteSize(step.dtype()))
    fail(ErrorCode::BadInstruction, "rows may be at most {} elements apart", kMaxNzPitch);
  if (planes.count > 1 && planes.stride < step[Field::Rows] * kBlockBytes)
    fail(ErrorCode::BadInstruction, "planes of {} rows overlap at a stride of {}", step[Field::Rows],
         planes.stride);
  return {runs(step[Field::Dst], step[Field::Rows] * kBlockBytes, planes),
          runs(step[Field::Src], rowBytes, {step[Field::Rows], step[Field::SrcStride]})};
}

/// One accumulator for each of `columns`, padded to whole groups.
Range accumulatorRow(int64_t start, int64_t columns) {
  return runs(start, ceilDiv(columns, kFractalRows) * kAccumulatorRowBytes);
}

Range accumulators(const Step &step) {
  return runs(step[Field::Dst],
              roundUp(step[Field::M], kFractalRows) * accumulatorRow(0, step[Field::N]).bytes);
}

Range biasSource(const Step &step) {
  return runs(step[Field::Src], step[Field::N] * byteSize(step.dtype()));
}

Ranges fixpipeRanges(const Step &step) {
  const int64_t c0 = step[Field::C0];
  const int64_t size = byteSize(step.dtype());
  if (c0 != 0 && c0 != kFractalRows && c0 != lanesPerBlock(step.dtype()))
    fail(ErrorCode::BadInstruction, "fixpipe cannot write {} in planes of {}", name(step.dtype()), c0);
  if (c0 != 0 && step[Field::N] % c0 != 0)
    fail(ErrorCode::BadInstruction, "n={} does not fill planes of {}", step[Field::N], c0);
  const Range result =
      c0 == 0
          ? runs(step[Field::Dst], step[Field::N] * size, {step[Field::M], step[Field::DstStride]})
          : runs(step[Field::Dst], step[Field::M] * c0 * size, {step[Field::N] / c0, step[Field::DstStride]});
  if (result.inner.count > 1 && result.inner.stride < result.bytes)
    fail(ErrorCode::BadInstruction, "runs of {} bytes overlap at a stride of {}", result.bytes,
         result.inner.stride);
  Range scales = accumulatorRow(step[Field::Src1], step[Field::Scaled] * step[Field::N]);
  scales.mayHoldPadding = true;
  return {result,
          runs(step[Field::Src], step[Field::M] * kAccumulatorRowBytes,
               {ceilDiv(step[Field::N], kFractalRows), step[Field::SrcStride]}),
          scales};
}

Ranges load2dRanges(const Step &step) {
  const int64_t square = step.opcode == Opcode::Load2dBytes ? 2 * kFractalBytes : kFractalBytes;
  Range source = runs(step[Field::Src], square, {step[Field::Count], step[Field::SrcStride] * kFractalBytes});
  source.mayHoldPadding = true;
  return {runs(step[Field::Dst], step[Field::Count] * square), source};
}

Ranges load3dRanges(const Step &step) {
  if (step[Field::M] == 0 || step[Field::Count] == 0)
    return {};
  const Im2col map(step);
  const int64_t positions = step[Field::MStart] + step[Field::M];
  if (positions > map.outputWidth * map.vertical.outputExtent(map.height))
    fail(ErrorCode::BadInstruction, "the map has fewer than {} window positions", positions);
  if (step[Field::MStart] % kFractalRows != 0)
    fail(ErrorCode::BadInstruction, "m_start={} is not a multiple of {}", step[Field::MStart], kFractalRows);
  const int64_t firstPlane = step[Field::KStart] / map.taps();
  const int64_t planes = ceilDiv(step[Field::KStart] + step[Field::Count], map.taps()) - firstPlane;
  return {runs(step[Field::Dst], ceilDiv(step[Field::M], kFractalRows) * step[Field::Count] * kFractalBytes),
          runs(step[Field::Src] + firstPlane * map.planeBytes(), planes * map.planeBytes())};
}

Ranges mmadRanges(const Step &step) {
  if (step[Field::M] == 0 || step[Field::K] == 0 || step[Field::N] == 0)
    return {};
  const int64_t rows = roundUp(step[Field::M], kFractalRows);
  const int64_t columns = roundUp(step[Field::N], kFractalRows);
  const int64_t depthBytes = roundUp(step[Field::K] * byteSize(step.dtype()), kBlockBytes);
  Range result = accumulators(step);
  result.reads = step[Field::Accumulate] != 0;
  const bool readsBias = step.opcode == Opcode::MmadBias && !result.reads;
  const int64_t rightBytes =
      step[Field::Sparse] != 0
          ? columns / kFractalRows * ceilDiv(depthBytes, 2 * kBlockBytes) * kSparseFractalBytes
          : columns * depthBytes;
  return {result, runs(step[Field::Src], rows * depthBytes), runs(step[Field::Src1], rightBytes),
          readsBias ? accumulatorRow(step[Field::Bias], columns) : Range()};
}

Ranges drainRanges(const Step &step) {
  return {runs(step[Field::Dst], step[Field::Rows] * kFractalRows * byteSize(step.dtype()),
               {step[Field::Count], step[Field::DstStride]}),
          runs(step[Field::Src], step[Field::Rows] * kAccumulatorRowBytes,
               {step[Field::Count], step[Field::SrcStride]})};
}

Range blocks(const Step &step, int operand, int64_t blockCount) {
  const VectorOperandFields &fields = kVectorOperands[operand];
  return runs(step[fields.address], kBlockBytes, {blockCount, step[fields.blockStride] * kBlockBytes},
              {step[Field::Repeats], step[fields.repeatStride] * kBlockBytes});
}

Range lanes(const Step &step, int operand) {
  const DType dtype = operand == 0 ? step.dtype() : step.sourceDType();
  if (step[Field::Lanes] * byteSize(dtype) > kRepeatBytes)
    fail(ErrorCode::BadInstruction, "a repeat cannot hold {} lanes of {}", step[Field::Lanes], name(dtype));
  return blocks(step, operand, ceilDiv(step[Field::Lanes], lanesPerBlock(dtype)));
}

Ranges lanewiseRanges(const Step &step) {
  Ranges ranges;
  for (int operand = 0; operand <= infoOf(step.opcode).sourceCount(); ++operand)
    ranges[operand] = lanes(step, operand);
  ranges[0].reads = infoOf(step.opcode).updatesResult();
  return ranges;
}

Ranges reduceRanges(const Step &step) {
  if (step[Field::Lanes] == 0)
    return {};
  return {runs(step[Field::Dst], step[Field::Repeats] * byteSize(step.dtype())), lanes(step, 1)};
}

Ranges transposeRanges(const Step &step) {
  const int64_t side = lanesPerBlock(step.dtype());
  if (step[Field::Rows] > side || step[Field::Columns] > side)
    fail(ErrorCode::BadInstruction, "a square of {} has only {} rows and columns", name(step.dtype()), side);
  if (step[Field::Rows] == 0 || step[Field::Columns] == 0)
    return {};
  return {blocks(step, 0, step[Field::Columns]), blocks(step, 1, step[Field::Rows])};
}

Ranges spreadRanges(const Step &step) {
  return {
      runs(step[Field::Dst], kBlockBytes, {step[Field::Count], step[Field::DstBlockStride] * kBlockBytes}),
      runs(step[Field::Src], step[Field::Count] * byteSize(step.dtype()))};
}

Ranges gatherRanges(const Step &step) {
  constexpr int64_t offsetBytes = 4;
  Range table = runs(step[Field::Src], step[Field::Bytes], {step[Field::Count], step[Field::SrcStride]});
  table.mayHoldPadding = step[Field::Sparse] != 0;
  return {lanes(step, 0), table,
          runs(step[Field::Src1], step[Field::Repeats] * step[Field::Lanes] * offsetBytes)};
}

Ranges apart(const Ranges &ranges) {
  for (const Range &source : {ranges[1], ranges[2]})
    if (!source.isEmpty() && source.start < ranges[0].end() && ranges[0].start < source.end())
      fail(ErrorCode::BadInstruction, "the result of a sort or a merge cannot overlap a source");
  return ranges;
}

Ranges sortRanges(const Step &step) {
  const int64_t bytes = step[Field::Repeats] * step[Field::Lanes] * kRecordBytes;
  return apart(
      {runs(step[Field::Dst], bytes), runs(step[Field::Src], bytes / 2), runs(step[Field::Src1], bytes / 2)});
}

Ranges mergeRanges(const Step &step) {
  const Range lists =
      runs(step[Field::Src], step[Field::N] * kRecordBytes, {step[Field::Count], step[Field::SrcStride]});
  const Range last = runs(step[Field::Src1], step[Field::M] * kRecordBytes);
  return apart({runs(step[Field::Dst], lists.totalBytes() + last.bytes), lists, last});
}

Ranges shapesOf(const Step &step, Family family) {
  switch (family) {
  case Family::CopyToNz:
    return copyToNzRanges(step);
  case Family::LoadBias:
    return {accumulatorRow(step[Field::Dst], step[Field::N]), biasSource(step)};
  case Family::BroadcastBias:
    return {accumulators(step), biasSource(step)};
  case Family::Fixpipe:
    return fixpipeRanges(step);
  case Family::Spread:
    return spreadRanges(step);
  case Family::Gather:
    return gatherRanges(step);
  case Family::Sort:
    return sortRanges(step);
  case Family::Merge:
    return mergeRanges(step);
  case Family::Copy:
    return copyRanges(step);
  case Family::Load2d:
    return load2dRanges(step);
  case Family::LoadSparse:
    return {runs(step[Field::Dst], step[Field::Count] * kSparseFractalBytes),
            runs(step[Field::Src], step[Field::Count] * kSparseFractalBytes)};
  case Family::Load3d:
    return load3dRanges(step);
  case Family::Mmad:
    return mmadRanges(step);
  case Family::Drain:
    return drainRanges(step);
  case Family::Lanewise:
    return lanewiseRanges(step);
  case Family::Reduce:
    return reduceRanges(step);
  case Family::Transpose:
    return transposeRanges(step);
  case Family::Read:
    return {runs(step[Field::Src], byteSize(step.dtype()))};
  default:
    return {};
  }
}

} // namespace

Ranges rangesOf(const Step &step) {
  const InstructionInfo &info = infoOf(step.opcode);
  Ranges ranges = shapesOf(step, info.family);
  for (int operand = 0; operand < count(info.memories); ++operand) {
    ranges[operand].memory = info.memories[operand];
    ranges[operand].writes = info.writes(operand);
    ranges[operand].reads |= !info.writes(operand) || info.isAtomic;
  }
  ranges[0].isAtomic = info.isAtomic;
  return ranges;
}

Im2col::Im2col(const Step &step)
    : height(step[Field::Height]),
      width(step[Field::Width]), vertical{step[Field::KernelH], step[Field::StrideH], step[Field::DilationH],
                                          step[Field::PadTop], step[Field::PadBottom]},
      horizontal{step[Field::KernelW], step[Field::StrideW], step[Field::DilationW], step[Field::PadLeft],
                 step[Field::PadRight]},
      outputWidth(horizontal.outputExtent(width)) {}

bool Im2col::isMatrix() const {
  return taps() == 1 && height == 1 && outputWidth == width && horizontal.stride == 1 &&
         vertical.outputExtent(1) == 1 && vertical.inputPosition(0, 0) == 0;
}

int64_t Im2col::planeBytes() const {
  return height * width * kBlockBytes;
}

} // namespace npuc::isa
