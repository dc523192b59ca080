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

/// The fractals of a dense right operand, in the order of L0B. Those that it has borrowed are far away in the
/// host's memory, and are best asked for early. So are those of the next mmad, which mostly lie as far on as
/// these do from the last.
class RightFractals {
public:
  explicit RightFractals(const Execution &execution)
      : own_(execution.operands[2]), lenders_(execution.rightLenders),
        count_(execution.ranges[2].bytes / kFractalBytes) {
    thread_local uintptr_t lastStart = 0;
    if (const auto start = reinterpret_cast<uintptr_t>(lenders_[0]))
      stride_ = start - std::exchange(lastStart, start);
  }

  int64_t count() const { return count_; }
  bool isBorrowed(int64_t index) const { return lenders_[index] != nullptr; }
  const std::byte *at(int64_t index) const {
    return isBorrowed(index) ? lenders_[index] : own_ + index * kFractalBytes;
  }

  /// For a reader that takes them in order.
  HWY_INLINE const std::byte *stream(int64_t index) {
    constexpr int64_t lead = 8;
    for (; asked_ < std::min(index + lead, 2 * count_); ++asked_)
      prefetch(asked_);
    return at(index);
  }
  /// From `count` on, it is one of the next mmad's.
  HWY_INLINE void prefetch(int64_t index) const {
    constexpr int64_t cacheLine = 64;
    const auto lender = reinterpret_cast<uintptr_t>(lenders_[index < count_ ? index : index - count_]);
    if (lender == 0)
      return;
    const uintptr_t start = index < count_ ? lender : lender + stride_;
    HWY_UNROLL(8)
    for (int64_t offset = 0; offset < kFractalBytes; offset += cacheLine)
      __builtin_prefetch(reinterpret_cast<const void *>(start + offset)); // NOLINT(performance-no-int-to-ptr)
  }

private:
  const std::byte *own_;
  const std::byte *const *lenders_;
  int64_t count_;
  uintptr_t stride_ = 0;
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
  int64_t index = 0;
  for (int64_t k = 0; k < staged.product.paddedK; k += kWordsPerBlock)
    for (int64_t n = 0; n < staged.product.n; n += kFractalRows)
      transposeSixteen<kSquareSide, kWordsPerBlock>(
          reinterpret_cast<const uint32_t *>(fractals.stream(index++)), kWordsPerBlock,
          reinterpret_cast<uint32_t *>(staged.rightAt(k, n)), kFractalRows);
}

void multiplySingles(const Execution &execution) {
  const Staged<Floats<kWordsPerBlock>> staged(execution);
  transposeRight(execution, staged);
  stageLeft(execution, staged,
            [](const std::byte *fractal, float *target) { std::memcpy(target, fractal, kFractalBytes); });
  multiply(staged.product);
}

/// Gives the start of a widened fractal of L0A what its shadows have kept.
HWY_INLINE void restoreLeft(const Execution &execution, int64_t index, std::span<float> values) {
  if (const std::byte *shadows = execution.shadows[1] + index * kFractalBytes;
      sim::keepsAny(shadows, 2 * std::ssize(values)))
    sim::restoreKept(shadows, values);
}

/// Likewise all of one of L0B, which has been transposed.
void restoreRight(const Execution &execution, int64_t index, float *values) {
  const std::byte *shadows = execution.shadows[2] + index * kFractalBytes;
  if (!sim::keepsAny(shadows, kFractalBytes))
    return;
  std::array<std::byte, kFractalBytes> transposed;
  for (int64_t i = 0; i < kHalvesPerFractal; ++i)
    std::memcpy(&transposed[2 * (i % kFractalRows * kFractalRows + i / kFractalRows)], shadows + 2 * i, 2);
  sim::restoreKept(transposed.data(), std::span(values, kHalvesPerFractal));
}

/// One row, as that of a single token, uses each weight once. So it takes each fractal as it comes, and works
/// while the next ones are fetched.
template <DType Type>
void multiplyOneRow(const Execution &execution, const Product<Widened> product) {
  const RowTag<float> tag;
  const bool hasShadows = Type == DType::F16 && execution.shadows[0];
  RightFractals fractals(execution);
  alignas(64) std::array<float, kFractalRows> left;
  alignas(64) std::array<float, kHalvesPerFractal> right;
  int64_t index = 0;
  for (int64_t column = 0; column < product.k / kFractalRows; ++column) {
    widen(Type, leftFractal(execution, column), kFractalRows, left.data());
    if (hasShadows)
      restoreLeft(execution, column, left);
    for (int64_t n = 0; n < product.n; n += kFractalRows, ++index) {
      widenTransposed(Type, fractals.stream(index), right.data());
      if (hasShadows && !fractals.isBorrowed(index))
        restoreRight(execution, index, right.data());
      for (int64_t lane = 0; lane < kFractalRows; lane += kLanes) {
        float *result = product.result + n * product.paddedM + lane;
        auto sums = product.accumulates || column > 0 ? hn::LoadU(tag, result) : hn::Zero(tag);
        HWY_UNROLL(16)
        for (int64_t k = 0; k < kFractalRows; ++k)
          sums = Widened::add(hn::Set(tag, left[k]), hn::Load(tag, &right[k * kFractalRows + lane]), sums);
        hn::StoreU(sums, tag, result);
      }
    }
  }
}

/// Widens one fractal at a time between the products, in the order in which they are needed. A line is the
/// fractals along k of 16 columns or 16 rows: first the columns of one block, then all rows, then the other
/// columns.
template <DType Type>
class Widener {
public:
  Widener(const Execution &execution, const Staged<Widened> &staged)
      : execution_(execution), staged_(staged), fractals_(execution),
        depth_(staged.product.paddedK / kFractalRows), rows_(staged.product.paddedM / kFractalRows),
        columns_(staged.product.n / kFractalRows), firstColumns_(std::min<int64_t>(columns_, 2)) {}

  HWY_INLINE void require(int64_t row, int64_t endColumn) {
    const int64_t columns = (endColumn + kFractalRows - 1) / kFractalRows;
    if (const int64_t lines =
            columns > firstColumns_ ? rows_ + columns : firstColumns_ + row / kFractalRows + 1;
        line_ < lines)
      widenUpTo(lines);
  }
  HWY_INLINE void useSpareTime() {
    if (line_ < rows_ + columns_)
      widenOne();
    else if (prefetched_ < fractals_.count())
      fractals_.prefetch(fractals_.count() + prefetched_++);
  }

  /// All at once, with what their shadows have kept.
  void widenWithShadows() {
    widenUpTo(rows_ + columns_);
    for (int64_t index = 0; index < rows_ * depth_; ++index)
      restoreLeft(execution_, index, {staged_.left + index * kHalvesPerFractal, kHalvesPerFractal});
    for (int64_t index = 0; index < fractals_.count(); ++index)
      if (!fractals_.isBorrowed(index))
        restoreRight(execution_, index,
                     staged_.rightAt(index / columns_ * kFractalRows, index % columns_ * kFractalRows));
  }

private:
  HWY_NOINLINE void widenUpTo(int64_t lines) {
    while (line_ < lines)
      widenOne();
  }

  HWY_INLINE void widenOne() {
    if (const int64_t row = line_ - firstColumns_; row >= 0 && row < rows_) {
      const int64_t index = row * depth_ + k_;
      widen(Type, leftFractal(execution_, index), kHalvesPerFractal,
            staged_.left + index * kHalvesPerFractal);
    } else {
      const int64_t column = row < 0 ? line_ : line_ - rows_;
      const int64_t index = k_ * columns_ + column;
      if (column + 1 < columns_)
        fractals_.prefetch(index + 1);
      widenTransposed(Type, fractals_.at(index), staged_.rightAt(k_ * kFractalRows, column * kFractalRows));
    }
    if (++k_ == depth_) {
      k_ = 0;
      ++line_;
    }
  }

  const Execution &execution_;
  Staged<Widened> staged_;
  RightFractals fractals_;
  int64_t depth_, rows_, columns_, firstColumns_;
  /// The next to be widened.
  int64_t line_ = 0;
  int64_t k_ = 0;
  int64_t prefetched_ = 0;
};

template <DType Type>
void multiplyWidened(const Execution &execution) {
  const Staged<Widened> staged(execution);
  if (staged.product.m == 1 && staged.product.k == staged.product.paddedK)
    return multiplyOneRow<Type>(execution, staged.product);
  Widener<Type> widener(execution, staged);
  if (Type == DType::F16 && execution.shadows[0])
    widener.widenWithShadows();
  multiply(staged.product, widener);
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
