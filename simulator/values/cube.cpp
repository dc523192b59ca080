// mmad. Each sum takes its exact products in ascending k, and rounds to fp32 after each, so the result does
// not depend on the host. This file brings the operands into the words that the host multiplies fastest.

#include "base/arithmetic.h"
#include "base/format.h"
#include "simulator/values/execute.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/values/cube.cpp"
#include <hwy/foreach_target.h>

#include "base/half-inl.h"
#include "base/transpose-inl.h"
#include "simulator/values/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {
namespace {

using isa::Field;
using sim::Execution;

constexpr int64_t kHalvesPerFractal = kFractalBytes / 2;
constexpr int64_t kWordsPerBlock = kBlockBytes / 4;

using Widened = Floats<kFractalRows>;

template <typename Word>
Word *workspace(int64_t words) {
  thread_local Bytes bytes;
  const auto needed = words * static_cast<int64_t>(sizeof(Word));
  if (bytes.size() < needed)
    bytes = Bytes(needed);
  return bytes.as<Word>();
}

/// A product whose operands have room, but no values yet.
template <typename Kind>
struct Staged {
  using Word = typename Kind::Word;

  explicit Staged(const Execution &execution) {
    const isa::Step &step = execution.step;
    const int64_t perWord = lanesPerBlock(step.dtype()) / Kind::kDepth;
    product = {.result = reinterpret_cast<Word *>(execution.operands[0]),
               .m = step[Field::M],
               .k = ceilDiv(step[Field::K], perWord),
               .n = roundUp(step[Field::N], kFractalRows),
               .paddedM = roundUp(step[Field::M], kFractalRows),
               .paddedK = roundUp(step[Field::K], lanesPerBlock(step.dtype())) / perWord,
               .accumulates = !execution.ranges[3].isEmpty() || step[Field::Accumulate] != 0};
    product.right = right = workspace<Word>(leftWords() + rightWords());
    product.left = left = right + rightWords();
  }

  int64_t leftWords() const { return product.paddedM * product.paddedK; }
  int64_t rightWords() const { return product.n * product.paddedK; }
  /// Where the fractal goes that starts at a word along k and at a column.
  Word *rightAt(int64_t k, int64_t n) const { return right + n * product.paddedK + k * kFractalRows; }

  Product<Kind> product;
  Word *left;
  Word *right;
};

HWY_INLINE const std::byte *leftFractal(const Execution &execution, int64_t index) {
  const std::byte *lender = execution.leftLenders[index];
  return lender ? lender : execution.operands[1] + index * kFractalBytes;
}

/// Calls `convert(fractal, target)` for each.
template <typename Kind, typename Convert>
HWY_INLINE void stageLeft(const Execution &execution, const Staged<Kind> &staged, Convert convert) {
  constexpr int64_t words = kFractalRows * Kind::kDepth;
  for (int64_t index = 0; index < staged.leftWords() / words; ++index)
    convert(leftFractal(execution, index), staged.left + index * words);
}

/// Hands out the fractals of a dense right operand in the order of L0B. Those that it has borrowed are far
/// away in the host's memory, and are asked for early. So are those of the next mmad, which mostly lie as
/// far on as these do from the last.
class RightFractals {
public:
  explicit RightFractals(const Execution &execution)
      : own_(execution.operands[2]), lenders_(execution.rightLenders),
        count_(execution.ranges[2].bytes / kFractalBytes) {
    thread_local uintptr_t lastStart = 0;
    if (const auto start = reinterpret_cast<uintptr_t>(lenders_[0]))
      stride_ = start - std::exchange(lastStart, start);
    prefetchUpTo(kLead);
  }

  HWY_INLINE const std::byte *next() {
    prefetchUpTo(++index_ + kLead);
    return isBorrowed() ? lenders_[index_] : own_ + index_ * kFractalBytes;
  }
  /// Of the latest.
  bool isBorrowed() const { return lenders_[index_] != nullptr; }
  /// Once all have been handed out: asks for a share of the next mmad's.
  HWY_INLINE void prefetchNext(int64_t done, int64_t total) { prefetchUpTo(count_ + count_ * done / total); }

private:
  static constexpr int64_t kLead = 8;
  static constexpr int64_t kCacheLine = 64;

  HWY_INLINE void prefetchUpTo(int64_t end) {
    for (; asked_ < std::min(end, 2 * count_); ++asked_) {
      const auto lender = reinterpret_cast<uintptr_t>(lenders_[asked_ < count_ ? asked_ : asked_ - count_]);
      if (lender == 0)
        continue;
      const uintptr_t start = asked_ < count_ ? lender : lender + stride_;
      HWY_UNROLL(8)
      for (int64_t offset = 0; offset < kFractalBytes; offset += kCacheLine)
        __builtin_prefetch(
            reinterpret_cast<const void *>(start + offset)); // NOLINT(performance-no-int-to-ptr)
    }
  }

  const std::byte *own_;
  const std::byte *const *lenders_;
  int64_t count_;
  uintptr_t stride_ = 0;
  int64_t index_ = -1;
  int64_t asked_ = 0;
};

template <typename Narrow, typename Wide>
HWY_INLINE void promote(const Narrow *source, Wide *target, int64_t size) {
  const hn::ScalableTag<Wide> wide;
  const hn::Rebind<Narrow, decltype(wide)> narrow;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < size; i += static_cast<int64_t>(hn::MaxLanes(wide)))
    hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, source + i)), wide, target + i);
}

/// Whole fractals of any type but fp32, to words in the same order.
HWY_INLINE void widen(DType dtype, const void *source, int64_t words, void *target) {
  if (dtype == DType::F16)
    widenHalves(static_cast<const uint16_t *>(source), static_cast<float *>(target), words);
  else if (dtype == DType::BF16)
    promote(static_cast<const hwy::bfloat16_t *>(source), static_cast<float *>(target), words);
  else
    promote(static_cast<const int8_t *>(source), static_cast<int16_t *>(target), 2 * words);
}

/// From a fractal of L0B, [16][c0], to words [16][16].
HWY_INLINE void widenTransposed(DType dtype, const std::byte *fractal, void *target) {
  alignas(64) std::array<uint16_t, kHalvesPerFractal> transposed;
  transposeSixteen<2 * kSquareSide>(reinterpret_cast<const uint16_t *>(fractal), kFractalRows,
                                    transposed.data(), kFractalRows);
  widen(dtype, transposed.data(), kHalvesPerFractal, target);
}

/// For words that are as wide as they lie in L0B.
template <typename Kind>
void transposeRight(const Execution &execution, const Staged<Kind> &staged) {
  RightFractals fractals(execution);
  for (int64_t k = 0; k < staged.product.paddedK; k += kWordsPerBlock)
    for (int64_t n = 0; n < staged.product.n; n += kFractalRows)
      transposeSixteen<kSquareSide, kWordsPerBlock>(
          reinterpret_cast<const uint32_t *>(fractals.next()), kWordsPerBlock,
          reinterpret_cast<uint32_t *>(staged.rightAt(k, n)), kFractalRows);
}

void multiplySingles(const Execution &execution) {
  const Staged<Floats<kWordsPerBlock>> staged(execution);
  transposeRight(execution, staged);
  stageLeft(execution, staged,
            [](const std::byte *fractal, float *target) { std::memcpy(target, fractal, kFractalBytes); });
  multiply(staged.product);
}

HWY_INLINE bool keepsAny(const std::byte *shadows, int64_t bytes = kFractalBytes) {
  const hn::CappedTag<uint32_t, kWordsPerBlock> tag;
  auto any = hn::Zero(tag);
  for (int64_t i = 0; i < bytes / 4; i += static_cast<int64_t>(hn::MaxLanes(tag)))
    any = hn::Or(any, hn::LoadU(tag, reinterpret_cast<const uint32_t *>(shadows) + i));
  return !hn::AllTrue(tag, hn::Eq(any, hn::Zero(tag)));
}

/// For a fractal of L0B that `widenTransposed` has widened.
void restoreTransposed(const std::byte *shadows, float *target) {
  std::array<std::byte, kFractalBytes> transposed;
  for (int64_t i = 0; i < kHalvesPerFractal; ++i)
    std::memcpy(&transposed[2 * (i % kFractalRows * kFractalRows + i / kFractalRows)], shadows + 2 * i, 2);
  sim::restoreKept(transposed.data(), std::span(target, kHalvesPerFractal));
}

template <DType Type>
HWY_INLINE void widenNext(const Execution &execution, RightFractals &fractals, float *target) {
  const std::byte *fractal = fractals.next();
  widenTransposed(Type, fractal, target);
  if (Type == DType::F16 && execution.shadows[0] && !fractals.isBorrowed() &&
      keepsAny(execution.shadowOf(2, fractal)))
    restoreTransposed(execution.shadowOf(2, fractal), target);
}

/// The first `Words` of a fractal.
template <DType Type, int64_t Words>
HWY_INLINE void widenLeft(const Execution &execution, int64_t index, float *target) {
  widen(Type, leftFractal(execution, index), Words, target);
  if (Type == DType::F16 && execution.shadows[0] &&
      keepsAny(execution.shadows[1] + index * kFractalBytes, 2 * Words))
    sim::restoreKept(execution.shadows[1] + index * kFractalBytes, std::span(target, Words));
}

/// One row, as that of a single token, uses each weight once. So it takes each fractal as it comes, and works
/// while the next ones are fetched.
template <DType Type>
void multiplyOneRow(const Execution &execution, const Product<Widened> product) {
  const RowTag<float> tag;
  RightFractals fractals(execution);
  alignas(64) std::array<float, kFractalRows> left;
  alignas(64) std::array<float, kHalvesPerFractal> right;
  for (int64_t first = 0; first < product.k; first += kFractalRows) {
    widenLeft<Type, kFractalRows>(execution, first / kFractalRows, left.data());
    for (int64_t n = 0; n < product.n; n += kFractalRows) {
      widenNext<Type>(execution, fractals, right.data());
      for (int64_t lane = 0; lane < kFractalRows; lane += kLanes) {
        float *result = product.result + n * product.paddedM + lane;
        auto sums = product.accumulates || first > 0 ? hn::LoadU(tag, result) : hn::Zero(tag);
        HWY_UNROLL(16)
        for (int64_t k = 0; k < kFractalRows; ++k)
          sums = Widened::add(hn::Set(tag, left[k]), hn::Load(tag, &right[k * kFractalRows + lane]), sums);
        hn::StoreU(sums, tag, result);
      }
    }
  }
}

template <DType Type>
void multiplyWidened(const Execution &execution) {
  const Staged<Widened> staged(execution);
  const Product<Widened> &product = staged.product;
  if (product.m == 1 && product.k == product.paddedK)
    return multiplyOneRow<Type>(execution, product);
  RightFractals fractals(execution);
  for (int64_t k = 0; k < product.paddedK; k += kFractalRows)
    for (int64_t n = 0; n < product.n; n += kFractalRows)
      widenNext<Type>(execution, fractals, staged.rightAt(k, n));
  // One row of fractals at a time stays in the host's first cache.
  const int64_t columns = product.paddedK / kFractalRows;
  Product<Widened> strip = product;
  for (int64_t row = 0; row < product.m; row += kFractalRows) {
    for (int64_t column = 0; column < columns; ++column)
      widenLeft<Type, kHalvesPerFractal>(execution, row / kFractalRows * columns + column,
                                         staged.left + column * kHalvesPerFractal);
    fractals.prefetchNext(row + kFractalRows, product.paddedM);
    strip.m = std::min(kFractalRows, product.m - row);
    strip.result = product.result + row * kFractalRows;
    multiply(strip);
  }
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
    for (int64_t k = 0; k < product.paddedK; k += kFractalRows)
      for (int64_t n = 0; n < product.n; n += kFractalRows)
        widenTransposed(DType::I8, fractals.next(), staged.rightAt(k, n));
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
