// The instructions that carry blocks and fractals from one memory to another.

#include "base/arithmetic.h"
#include "base/format.h"
#include "simulator/values/execute.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/loads.cpp"
#include <hwy/foreach_target.h>

#include "base/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

using isa::Field;
using sim::Execution;

/// In the widest registers, which a copy that the compiler inlines would not use.
template <int64_t Bytes>
HWY_INLINE void copyFixed(std::byte *target, const std::byte *source) {
  const hn::CappedTag<uint64_t, Bytes / sizeof(uint64_t)> tag;
  HWY_UNROLL(8)
  for (int64_t offset = 0; offset < Bytes; offset += hn::MaxLanes(tag) * sizeof(uint64_t))
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const uint64_t *>(source + offset)), tag,
               reinterpret_cast<uint64_t *>(target + offset));
}

/// At most a fractal's.
HWY_INLINE void copyBlocks(std::byte *target, const std::byte *source, int64_t blocks) {
  if (blocks == kFractalRows)
    return copyFixed<kFractalBytes>(target, source);
  for (int64_t offset = 0; offset < blocks * kBlockBytes; offset += kBlockBytes)
    copyFixed<kBlockBytes>(target + offset, source + offset);
}

/// Fills one column of L0A's fractals with what one kernel tap sees at each window position.
void loadTap(const Execution &execution, const isa::Im2col map, int64_t column) {
  const isa::Step &step = execution.step;
  const int64_t fractal = step[Field::KStart] + column;
  const int64_t plane = fractal / map.taps() - step[Field::KStart] / map.taps();
  const int64_t tapY = fractal % map.taps() / map.horizontal.size;
  const int64_t tapX = fractal % map.horizontal.size;
  const int64_t fractalGap = (step[Field::Count] - 1) * kFractalBytes;
  const std::byte *source = execution.operands[1] + plane * map.height * map.width * kBlockBytes;
  std::byte *block = execution.operands[0] + column * kFractalBytes;
  const int64_t rows = step[Field::M];
  const auto padding = static_cast<int>(step[Field::Offset]);
  int64_t row = 0;
  int64_t firstX = step[Field::MStart] % map.outputWidth;
  for (int64_t outputY = step[Field::MStart] / map.outputWidth; row < rows; ++outputY, firstX = 0) {
    const int64_t y = map.vertical.inputPosition(outputY, tapY);
    const uint64_t width = y >= 0 && y < map.height ? map.width : 0;
    int64_t x = map.horizontal.inputPosition(firstX, tapX);
    for (const int64_t end = std::min(rows, row + map.outputWidth - firstX); row < end;) {
      // Neighbours in the map go together, up to the end of their fractal.
      const bool isInside = static_cast<uint64_t>(x) < width;
      const int64_t run =
          isInside && map.horizontal.stride == 1
              ? std::min({end - row, map.width - x, kFractalRows - (row & (kFractalRows - 1))})
              : 1;
      if (isInside)
        copyBlocks(block, source + (y * map.width + x) * kBlockBytes, run);
      else
        std::memset(block, padding, kBlockBytes);
      row += run;
      x += run * map.horizontal.stride;
      block += run * kBlockBytes + ((row & (kFractalRows - 1)) == 0 ? fractalGap : 0);
    }
  }
}

void loadRows(const Execution &execution, int64_t planeBytes) {
  const isa::Step &step = execution.step;
  const int64_t bytes = step[Field::M] * kBlockBytes;
  std::byte *fractal = execution.operands[0];
  for (int64_t done = 0; done < bytes; done += kFractalBytes) {
    const std::byte *rows = execution.operands[1] + step[Field::MStart] * kBlockBytes + done;
    for (int64_t column = 0; column < step[Field::Count]; ++column, fractal += kFractalBytes)
      copyBlocks(fractal, rows + column * planeBytes, std::min(kFractalBytes, bytes - done) / kBlockBytes);
  }
}

void transposeBytes(const std::byte *source, std::byte *target) {
  for (int64_t row = 0; row < kBlockBytes; ++row)
    for (int64_t column = 0; column < kBlockBytes; ++column)
      target[row * kBlockBytes + column] = source[column * kBlockBytes + row];
}

} // namespace

void runCopyToNz(const Execution &execution) {
  const isa::Range &rows = execution.ranges[1];
  const isa::Range::Level &planes = execution.ranges[0].inner;
  for (int64_t row = 0; row < rows.inner.count; ++row) {
    const std::byte *source = execution.operands[1] + row * rows.inner.stride;
    std::byte *block = execution.operands[0] + row * kBlockBytes;
    int64_t done = 0;
    for (; done + kBlockBytes <= rows.bytes; done += kBlockBytes, block += planes.stride)
      copyFixed<kBlockBytes>(block, source + done);
    if (done < rows.bytes)
      std::fill(std::copy(source + done, source + rows.bytes, block), block + kBlockBytes, std::byte{0});
  }
}

void runLoad2d(const Execution &execution) {
  const isa::Range::Level &fractals = execution.ranges[1].inner;
  for (int64_t fractal = 0; fractal < fractals.count; ++fractal) {
    const std::byte *source = execution.operands[1] + fractal * fractals.stride;
    std::byte *target = execution.operands[0] + fractal * execution.ranges[1].bytes;
    if (execution.step.opcode == isa::Opcode::Load2dBytes)
      transposeBytes(source, target);
    else if (execution.step[Field::Transpose] != 0)
      transposeSixteen<2 * kSquareSide>(reinterpret_cast<const uint16_t *>(source), kFractalRows,
                                        reinterpret_cast<uint16_t *>(target), kFractalRows);
    else
      copyFixed<kFractalBytes>(target, source);
  }
}

void runLoad3d(const Execution &execution) {
  const isa::Im2col map(execution.step);
  if (map.isMatrix())
    return loadRows(execution, map.planeBytes());
  for (int64_t column = 0; column < execution.step[Field::Count]; ++column)
    loadTap(execution, map, column);
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(runCopyToNz);
HWY_EXPORT(runLoad2d);
HWY_EXPORT(runLoad3d);

void sim::executeCopy(const Execution &execution) {
  const isa::Step &step = execution.step;
  for (int64_t burst = 0; burst < step[isa::Field::Count]; ++burst)
    std::memcpy(execution.operands[0] + burst * step[isa::Field::DstStride],
                execution.operands[1] + burst * step[isa::Field::SrcStride], execution.ranges[0].bytes);
}

void sim::executeLoadSparse(const Execution &execution) {
  std::memcpy(execution.operands[0], execution.operands[1], execution.ranges[0].bytes);
}

void sim::executeCopyToNz(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runCopyToNz)(execution);
}

void sim::executeLoad2d(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runLoad2d)(execution);
}

void sim::executeLoad3d(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runLoad3d)(execution);
}

} // namespace npuc
#endif
