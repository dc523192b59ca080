// The inner loops of mmad. Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_PRODUCTS_INL_H
#undef NPUC_SIMULATOR_PRODUCTS_INL_H
#else
#define NPUC_SIMULATOR_PRODUCTS_INL_H
#endif

#include "base/format.h"

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#undef NPUC_DOT_PRODUCTS
#define NPUC_DOT_PRODUCTS (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Word>
using RowTag = hn::CappedTag<Word, kFractalRows>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(RowTag<float>()));
/// Rows of two vectors each that, with the operands, fill the register file.
constexpr int64_t kRows = kLanes == 16 ? 8 : 4;

// A word has 32 bits, and holds one factor or several neighbours along k. Each kind of word says how many
// of them make a row of a fractal, and adds their products to a vector of sums.

template <int64_t Depth>
struct Singles {
  using Word = float;
  using Vector = hn::Vec<RowTag<Word>>;
  static constexpr int64_t kDepth = Depth;

  static HWY_INLINE Vector add(Vector left, Vector right, Vector sums) {
    return hn::MulAdd(left, right, sums);
  }
};

/// Bytes, widened to 16 bits.
struct BytePairs {
  using Word = int32_t;
  using Vector = hn::Vec<RowTag<Word>>;
  static constexpr int64_t kDepth = 16;

  static HWY_INLINE Vector add(Vector left, Vector right, Vector sums) {
    const RowTag<Word> tag;
#if HWY_TARGET == HWY_SCALAR
    const int32_t one = hn::GetLane(left);
    const int32_t other = hn::GetLane(right);
    const int32_t low = static_cast<int16_t>(one) * static_cast<int16_t>(other);
    return hn::Add(sums, hn::Set(tag, low + (one >> 16) * (other >> 16)));
#else
    const hn::RepartitionToNarrow<RowTag<Word>> pairs;
    Vector odd = hn::Zero(tag);
    const Vector even = hn::ReorderWidenMulAccumulate(tag, hn::BitCast(pairs, left),
                                                      hn::BitCast(pairs, right), hn::Zero(tag), odd);
    return hn::Add(sums, hn::RearrangeToOddPlusEven(even, odd));
#endif
  }
};

#if NPUC_DOT_PRODUCTS
// Highway 1.0 has no operation for these two instructions.

/// Those on the left are unsigned.
struct ByteQuads {
  using Word = int32_t;
  using Vector = hn::Vec<RowTag<Word>>;
  static constexpr int64_t kDepth = 8;

  static bool isOnHost() { return __builtin_cpu_supports("avx512vnni"); }
  static HWY_INLINE Vector add(Vector left, Vector right, Vector sums) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  }
};

/// Two fused multiply-adds, of the upper halves first, that take subnormal numbers for zeros.
struct Bf16Pairs {
  using Word = float;
  using Vector = hn::Vec<RowTag<Word>>;
  static constexpr int64_t kDepth = 8;

  static bool isOnHost() { return __builtin_cpu_supports("avx512bf16"); }
  static HWY_INLINE Vector add(Vector left, Vector right, Vector sums) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  }
};
#endif

/// Depths count words.
template <typename Kind>
struct Product {
  using Word = typename Kind::Word;

  /// As in L0A: [m / 16][k / depth][16][depth].
  const Word *left;
  /// [n / 16][k][16]
  const Word *right;
  /// As in L0C: [n / 16][m][16].
  Word *result;
  int64_t m, k, n;
  int64_t paddedM, paddedK;
  bool accumulates;
};

/// What stages the operands of a product while it runs. These are ready from the start.
struct ReadyOperands {
  /// The operands of the sums in this row and in the columns up to `endColumn` are needed now.
  void require(int64_t /*row*/, int64_t /*endColumn*/) {}
  /// The multipliers are busy for a while, and the host's other units are free.
  void useSpareTime() {}
};

/// One step along k, after which `right` points at the next.
template <typename Kind, typename Word, size_t Width, typename Sums>
HWY_INLINE void addProducts(const Word *left, std::array<const Word *, Width> &right, Sums &sums) {
  const RowTag<Word> tag;
  HWY_UNROLL(24)
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] =
        Kind::add(hn::Set(tag, left[i / Width * Kind::kDepth]), hn::LoadU(tag, right[i % Width]), sums[i]);
  HWY_UNROLL(4)
  for (const Word *&words : right)
    words += kFractalRows;
}

/// Computes `Rows` rows by `Width` vectors of the result, held in registers over all of k.
template <int64_t Rows, int64_t Width, typename Kind, typename Stager>
HWY_INLINE void multiplyBlock(const Product<Kind> &product, Stager &stager, int64_t row, int64_t column) {
  stager.require(row, column + Width * kLanes);
  using Word = typename Kind::Word;
  constexpr int64_t depth = Kind::kDepth;
  const RowTag<Word> tag;
  std::array<const Word *, Width> right;
  std::array<Word *, Width> result;
  for (int64_t w = 0; w < Width; ++w) {
    const int64_t n = column + w * kLanes;
    right[w] = product.right + n / kFractalRows * product.paddedK * kFractalRows + n % kFractalRows;
    result[w] = product.result + (n / kFractalRows * product.paddedM + row) * kFractalRows + n % kFractalRows;
  }
  std::array<typename Kind::Vector, Rows * Width> sums;
  HWY_UNROLL(24)
  for (int64_t i = 0; i < Rows * Width; ++i)
    sums[i] =
        product.accumulates ? hn::LoadU(tag, result[i % Width] + i / Width * kFractalRows) : hn::Zero(tag);

  const Word *fractal =
      product.left + (row - row % kFractalRows) * product.paddedK + row % kFractalRows * depth;
  int64_t undone = product.k;
  for (; undone >= depth; undone -= depth, fractal += kFractalRows * depth) {
    // Smaller blocks are rare, and not worth the code.
    if constexpr (Rows * Width == 2 * kRows && Rows > 1 && kLanes > 4)
      stager.useSpareTime();
    HWY_UNROLL(2)
    for (int64_t k = 0; k < depth; ++k)
      addProducts<Kind>(fractal + k, right, sums);
  }
  for (int64_t k = 0; k < undone; ++k)
    addProducts<Kind>(fractal + k, right, sums);
  HWY_UNROLL(24)
  for (int64_t i = 0; i < Rows * Width; ++i)
    hn::StoreU(sums[i], tag, result[i % Width] + i / Width * kFractalRows);
}

/// The rows from `first` to `end`, for the columns from `column` on.
template <int64_t Rows, int64_t Width, typename Kind, typename Stager>
HWY_NOINLINE void multiplyRows(const Product<Kind> &product, Stager &stager, int64_t first, int64_t end,
                               int64_t column = 0) {
  for (; column + Width * kLanes <= product.n; column += Width * kLanes)
    for (int64_t row = first; row < end; row += Rows)
      multiplyBlock<Rows, Width>(product, stager, row, column);
  if constexpr (Width > 1)
    multiplyRows<Rows, Width / 2>(product, stager, first, end, column);
}

/// Rows that are left over go in a block of half the height, or one by one.
template <typename Kind, typename Stager = ReadyOperands>
void multiply(const Product<Kind> &product, Stager stager = {}) {
  const int64_t over = product.m % kRows;
  const int64_t inBlocks = over <= kRows / 2 ? product.m - over : product.m;
  if (product.n == kLanes && inBlocks % (2 * kRows) == 0)
    multiplyRows<2 * kRows, 1>(product, stager, 0, inBlocks);
  else
    multiplyRows<kRows, 2>(product, stager, 0, inBlocks);
  if (over > 2)
    multiplyRows<kRows / 2, 2>(product, stager, inBlocks, product.m);
  else
    multiplyRows<1, 4>(product, stager, inBlocks, product.m);
}

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
