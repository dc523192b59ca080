// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_BASE_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_BASE_TRANSPOSE_INL_H
#undef NPUC_BASE_TRANSPOSE_INL_H
#else
#define NPUC_BASE_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kSquareSide = 16;

/// Transposes 16 rows of words, which lie these many words apart. A vector that is longer than a row needs
/// them adjacent, which `Longest` promises.
template <size_t Longest, int64_t Columns = kSquareSide, typename Word>
HWY_INLINE void transposeSixteen(const Word *source, int64_t sourceStride, Word *target,
                                 int64_t targetStride) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < kSquareSide * Columns; ++i)
    target[i % Columns * targetStride + i / Columns] = source[i / Columns * sourceStride + i % Columns];
#else
  const hn::CappedTag<Word, Longest> tag;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(decltype(tag)()));
  constexpr int64_t vectors = kSquareSide * Columns / lanes;
  std::array<hn::Vec<decltype(tag)>, vectors> words;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < vectors; ++i)
    words[i] = hn::LoadU(tag, source + i * lanes / Columns * sourceStride + i * lanes % Columns);
  // Putting the even words before the odd ones rotates the bits of an index by one.
  constexpr int rounds = std::countr_zero(static_cast<uint64_t>(Columns));
  HWY_UNROLL(4)
  for (int round = 0; round < rounds; ++round) {
    const auto before = words;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < vectors / 2; ++i) {
      words[i] = hn::ConcatEven(tag, before[2 * i + 1], before[2 * i]);
      words[vectors / 2 + i] = hn::ConcatOdd(tag, before[2 * i + 1], before[2 * i]);
    }
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < vectors; ++i)
    hn::StoreU(words[i], tag, target + i * lanes / kSquareSide * targetStride + i * lanes % kSquareSide);
#endif
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
