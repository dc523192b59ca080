// Brings the fractals of an mmad from where they lie into the words that the host multiplies.
// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_STAGING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_STAGING_INL_H
#undef NPUC_SIMULATOR_STAGING_INL_H
#else
#define NPUC_SIMULATOR_STAGING_INL_H
#endif

#include "base/arithmetic.h"
#include "base/half-inl.h"
#include "base/transpose-inl.h"
#include "simulator/values/execute.h"
#include "simulator/values/products-inl.h"

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

using isa::Field;
using sim::Execution;

constexpr int64_t kHalvesPerFractal = kFractalBytes / 2;
constexpr int64_t kWordsPerBlock = kBlockBytes / 4;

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

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
