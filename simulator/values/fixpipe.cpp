// Whatever scales sums on their way out of L0C. It takes a few rows of one group of 16 columns at a time.

#include "base/element.h"
#include "base/element_vectors.h"
#include "simulator/values/execute.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/fixpipe.cpp"
#include <hwy/foreach_target.h>

#include "simulator/values/lane_arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

constexpr int64_t kRowsAtOnce = kMostLanes / kFractalRows;

struct Piece {
  int64_t group;
  int64_t firstRow;
  int64_t rows;
  /// The columns past these hold anything.
  int64_t columns;

  int64_t lanes() const { return rows * kFractalRows; }
};

using Scales = std::array<float, kFractalRows>;

/// FixPipe keeps ten bits of a scale's mantissa.
Scales scalesOf(const Execution &execution, int64_t group) {
  constexpr uint32_t kept = 0xffffe000;
  Scales scales;
  scales.fill(static_cast<float>(isa::decodeValue(execution.step[Field::Value])));
  if (execution.step[Field::Scaled] != 0)
    std::memcpy(scales.data(), execution.operands[2] + group * isa::kAccumulatorRowBytes, sizeof scales);
  for (float &scale : scales)
    scale = std::bit_cast<float>(std::bit_cast<uint32_t>(scale) & kept);
  return scales;
}

HWY_INLINE void readScaled(const isa::Step &step, const std::byte *sums, const Piece &piece,
                           const Scales &scales, Floats &values) {
  const hn::RebindToSigned<decltype(kTag)> integers;
  const bool isOfIntegers = step.sourceDType() == DType::I32;
  const bool rectifies = step[Field::Relu] != 0;
  for (int64_t column = 0; column < kFractalRows; column += kStep) {
    const Vector scale = hn::LoadU(kTag, &scales[column]);
    const auto counts = hn::FirstN(kTag, std::max<int64_t>(piece.columns - column, 0));
    for (int64_t i = column; i < piece.lanes(); i += kFractalRows) {
      const Vector bits = hn::LoadU(kTag, reinterpret_cast<const float *>(sums) + i);
      const Vector sum = isOfIntegers ? hn::ConvertTo(kTag, hn::BitCast(integers, bits)) : bits;
      hn::Store(hn::IfThenElseZero(counts, hn::Mul(rectifies ? rectified(sum) : sum, scale)), kTag,
                &values[i]);
    }
  }
}

HWY_INLINE void limitScaled(const Execution &execution, int64_t lanes, Floats &values, Shadows &shadows) {
  const DType dtype = execution.step.dtype();
  sim::RangeRules rules = execution.rules;
  rules.saturates |= execution.step.sourceDType() == DType::I32;
  if (writesShadows(execution))
    shadows.fill(0);
  if (!isOrdinary(dtype, rules, extremesOf(lanes, values)))
    sim::limitResults(dtype, rules, std::span(values.data(), lanes), shadows.data(), execution.status);
  int64_t zeros = 0;
  for (int64_t i = 0; dtype == DType::F16 && i < lanes; i += kStep)
    zeros += static_cast<int64_t>(hn::CountTrue(kTag, hn::Eq(hn::Load(kTag, &values[i]), hn::Zero(kTag))));
  execution.status.results += dtype == DType::F16 ? lanes - zeros : 0;
}

HWY_INLINE void quantize(int64_t lanes, float offset, Floats &values) {
  roundToIntegers(std::span(values.data(), lanes));
  for (int64_t i = 0; i < lanes; i += kStep)
    hn::Store(hn::Add(hn::Load(kTag, &values[i]), hn::Set(kTag, offset)), kTag, &values[i]);
}

HWY_INLINE void copyIntegers(const std::byte *sums, int64_t lanes, bool rectifies, std::byte *target) {
  const hn::RebindToSigned<decltype(kTag)> tag;
  for (int64_t i = 0; i < lanes; i += kStep)
    hn::StoreU(hn::Max(hn::LoadU(tag, reinterpret_cast<const int32_t *>(sums) + i),
                       hn::Set(tag, rectifies ? 0 : INT32_MIN)),
               tag, reinterpret_cast<int32_t *>(target) + i);
}

/// The commonest sizes are known to the compiler.
HWY_INLINE void copyRow(std::byte *target, const std::byte *source, int64_t bytes) {
  if (bytes == 2 * kBlockBytes)
    std::memcpy(target, source, 2 * kBlockBytes);
  else if (bytes == kBlockBytes)
    std::memcpy(target, source, kBlockBytes);
  else if (bytes == kBlockBytes / 2)
    std::memcpy(target, source, kBlockBytes / 2);
  else
    std::copy_n(source, bytes, target);
}

HWY_INLINE void store(const isa::Step &step, const Piece &piece, const std::byte *converted,
                      std::byte *result) {
  const int64_t size = byteSize(step.dtype());
  const int64_t c0 = step[Field::C0];
  const int64_t rowStride = c0 == 0 ? step[Field::DstStride] : c0 * size;
  const int64_t width = c0 == 0 ? kFractalRows : std::min(c0, kFractalRows);
  for (int64_t first = 0; first < piece.columns; first += width) {
    const int64_t column = piece.group * kFractalRows + first;
    const int64_t offset =
        c0 == 0 ? column * size : column / c0 * step[Field::DstStride] + column % c0 * size;
    for (int64_t row = 0; row < piece.rows; ++row)
      copyRow(result + offset + (piece.firstRow + row) * rowStride,
              converted + (row * kFractalRows + first) * size, std::min(width, piece.columns - first) * size);
  }
}

HWY_INLINE void convertPiece(const Execution &execution, const Piece &piece, const Scales &scales) {
  const isa::Step &step = execution.step;
  const std::byte *sums = execution.operands[1] + piece.group * step[Field::SrcStride] +
                          piece.firstRow * isa::kAccumulatorRowBytes;
  alignas(64) std::array<std::byte, sizeof(Floats)> converted;
  if (step.dtype() == DType::I32) {
    copyIntegers(sums, piece.lanes(), step[Field::Relu] != 0, converted.data());
    return store(step, piece, converted.data(), execution.operands[0]);
  }
  Floats values;
  Shadows shadows;
  readScaled(step, sums, piece, scales, values);
  if (step.dtype() == DType::I8)
    quantize(piece.lanes(), static_cast<float>(step[Field::Offset]), values);
  else
    limitScaled(execution, piece.lanes(), values, shadows);
  writeElements(step.dtype(), values.data(), converted.data(), piece.lanes());
  store(step, piece, converted.data(), execution.operands[0]);
  if (writesShadows(execution))
    store(step, piece, bytesOf(shadows), execution.shadows[0]);
}

} // namespace

void runFixpipe(const Execution &execution) {
  const int64_t rows = execution.step[Field::M];
  for (int64_t group = 0; group < execution.ranges[1].inner.count; ++group) {
    const Scales scales = scalesOf(execution, group);
    const int64_t columns = std::min(execution.step[Field::N] - group * kFractalRows, kFractalRows);
    for (int64_t row = 0; row < rows; row += kRowsAtOnce)
      convertPiece(execution, {group, row, std::min(kRowsAtOnce, rows - row), columns}, scales);
  }
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(runFixpipe);

void sim::executeFixpipe(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runFixpipe)(execution);
}

} // namespace npuc
#endif
