// mmad. Each sum takes its exact products in ascending k, and rounds to fp32 after each, so the result does
// not depend on the host. Each type takes the fastest of the ways that give these bits.

#include "base/arithmetic.h"
#include "base/format.h"
#include "simulator/values/execute.h"

#include <algorithm>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/cube.cpp"
#include <hwy/foreach_target.h>

#include "simulator/values/widened_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

void multiplySingles(const Execution &execution) {
  const Staged<Singles<kWordsPerBlock>> staged(execution);
  transposeRight(execution, staged);
  stageLeft(execution, staged,
            [](const std::byte *fractal, float *target) { std::memcpy(target, fractal, kFractalBytes); });
  multiply(staged.product);
}

/// From a sparse fractal of L0B to words [2 x 16][16], of which only `depth` rows are wanted.
void widenSparse(const std::byte *fractal, int64_t depth, int16_t *pairs) {
  std::fill_n(pairs, 2 * depth * kFractalRows, 0);
  for (int64_t kept = 0; kept < kFractalBytes; ++kept) {
    const int64_t index = std::to_integer<int>(fractal[kFractalBytes + kept / 4]) >> (2 * (kept % 4)) & 3;
    const int64_t k = kept % kBlockBytes / 2 * 4 + kept % 2 + std::min<int64_t>(index, 2);
    if (k >= 2 * depth)
      continue;
    int16_t &factor = pairs[2 * (k / 2 * kFractalRows + kept / kBlockBytes) + k % 2];
    factor = static_cast<int16_t>(factor + static_cast<int8_t>(fractal[kept]));
  }
}

void widenRightBytes(const Execution &execution, const Staged<BytePairs> &staged) {
  const Product<BytePairs> &product = staged.product;
  if (execution.step[Field::Sparse] == 0) {
    RightFractals fractals(execution);
    int64_t index = 0;
    for (int64_t k = 0; k < product.paddedK; k += kFractalRows)
      for (int64_t n = 0; n < product.n; n += kFractalRows)
        widenTransposed(DType::I8, fractals.stream(index++), staged.rightAt(k, n));
    return;
  }
  const std::byte *fractal = execution.operands[2];
  for (int64_t k = 0; k < product.paddedK; k += 2 * kFractalRows)
    for (int64_t n = 0; n < product.n; n += kFractalRows, fractal += isa::kSparseFractalBytes)
      widenSparse(fractal, std::min(2 * kFractalRows, product.paddedK - k),
                  reinterpret_cast<int16_t *>(staged.rightAt(k, n)));
}

void widenBytes(const std::byte *fractal, int32_t *target) {
  widen(DType::I8, fractal, kHalvesPerFractal, target);
}

void multiplyBytePairs(const Execution &execution) {
  const Staged<BytePairs> staged(execution);
  widenRightBytes(execution, staged);
  stageLeft(execution, staged, widenBytes);
  // With an odd k, the last pair has a byte that does not count.
  for (int64_t n = 0; execution.step[Field::K] % 2 != 0 && n < staged.product.n; ++n)
    staged.rightAt(staged.product.k - 1, n - n % kFractalRows)[n % kFractalRows] &= 0xffff;
  multiply(staged.product);
}

#if NPUC_DOT_PRODUCTS
constexpr int64_t kWordsPerFractal = kFractalBytes / 4;
constexpr auto kRaise = std::bit_cast<int32_t>(0x80808080U);

void raiseBytes(const std::byte *fractal, int32_t *target) {
  const RowTag<int32_t> tag;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kWordsPerFractal; i += kLanes)
    hn::Store(hn::Xor(hn::LoadU(tag, reinterpret_cast<const int32_t *>(fractal) + i), hn::Set(tag, kRaise)),
              tag, target + i);
}

/// The left bytes are raised by 128, and what that adds to each column is taken off again.
void multiplyByteQuads(const Execution &execution) {
  const Staged<ByteQuads> staged(execution);
  const Product<ByteQuads> &product = staged.product;
  const RowTag<int32_t> tag;
  const auto raise = hn::Set(tag, kRaise);
  stageLeft(execution, staged, raiseBytes);
  transposeRight(execution, staged);
  multiply(product);
  for (int64_t n = 0; n < product.n; n += kFractalRows) {
    auto added = hn::Zero(tag);
    for (int64_t k = 0; k < product.k; ++k)
      added = hn::Add(added, ByteQuads::add(raise, hn::Load(tag, staged.rightAt(k, n)), hn::Zero(tag)));
    int32_t *sums = product.result + n * product.paddedM;
    for (int64_t row = 0; row < product.m; ++row, sums += kFractalRows)
      hn::Store(hn::Sub(hn::Load(tag, sums), added), tag, sums);
  }
}

/// Whether any of the numbers, given by their bits, is below `bound` in magnitude and not zero.
template <typename Bits>
bool holdsBelow(const void *numbers, int64_t words, float bound) {
  const hn::ScalableTag<Bits> tag;
  constexpr int droppedBits = 8 * (sizeof(float) - sizeof(Bits));
  auto leastLessOne = hn::Set(tag, hwy::LimitsMax<Bits>());
  for (int64_t i = 0; i < words; i += kLanes) {
    const auto bits = hn::Load(tag, reinterpret_cast<const Bits *>(static_cast<const float *>(numbers) + i));
    leastLessOne = hn::Min(leastLessOne, hn::Sub(hn::Add(bits, bits), hn::Set(tag, 1)));
  }
  const auto twiceBound = static_cast<Bits>(2 * std::bit_cast<uint32_t>(bound) >> droppedBits);
  return !hn::AllFalse(tag, hn::Lt(leastLessOne, hn::Set(tag, twiceBound)));
}

void swapHalves(const void *fractal, float *target) {
  const RowTag<uint32_t> tag;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kWordsPerFractal; i += kLanes)
    hn::Store(hn::RotateRight<16>(hn::LoadU(tag, static_cast<const uint32_t *>(fractal) + i)), tag,
              reinterpret_cast<uint32_t *>(target + i));
}

/// False, with nothing done, unless the factors and the sums so far are too large for any sum to be
/// subnormal.
bool multiplyBf16Pairs(const Execution &execution) {
  constexpr float leastFactor = 0x1p-50F;
  const Staged<Bf16Pairs> staged(execution);
  const Product<Bf16Pairs> &product = staged.product;
  transposeRight(execution, staged);
  for (int64_t first = 0; first < staged.rightWords(); first += kWordsPerFractal)
    swapHalves(staged.right + first, staged.right + first);
  stageLeft(execution, staged, swapHalves);
  const int64_t sums = product.accumulates ? product.paddedM * product.n : 0;
  if (holdsBelow<uint16_t>(staged.right, staged.rightWords() + staged.leftWords(), leastFactor) ||
      holdsBelow<uint32_t>(product.result, sums, leastFactor * leastFactor))
    return false;
  multiply(product);
  return true;
}
#endif

} // namespace

void runMmad(const Execution &execution) {
  const isa::Step &step = execution.step;
  const DType dtype = step.dtype();
  if (!execution.ranges[3].isEmpty())
    sim::startFromBias(step, execution.operands[3], execution.operands[0]);
#if NPUC_DOT_PRODUCTS
  const bool fillsWords = step[Field::K] * byteSize(dtype) % 4 == 0 && step[Field::Sparse] == 0;
  if (fillsWords && dtype == DType::I8 && ByteQuads::isOnHost())
    return multiplyByteQuads(execution);
  if (fillsWords && dtype == DType::BF16 && Bf16Pairs::isOnHost() && multiplyBf16Pairs(execution))
    return;
#endif
  if (dtype == DType::F32)
    return multiplySingles(execution);
  if (dtype == DType::I8)
    return multiplyBytePairs(execution);
  return dtype == DType::F16 ? multiplyWidened<DType::F16>(execution)
                             : multiplyWidened<DType::BF16>(execution);
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuc {

HWY_EXPORT(runMmad);

void sim::executeMmad(const Execution &execution) {
  HWY_DYNAMIC_DISPATCH(runMmad)(execution);
}

} // namespace npuc
#endif
