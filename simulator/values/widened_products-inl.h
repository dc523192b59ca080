// mmad of fp16 and bf16, by way of fp32.
// Highway includes this header once for each instruction set, so its guard toggles.
#if defined(NPUC_SIMULATOR_WIDENED_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUC_SIMULATOR_WIDENED_PRODUCTS_INL_H
#undef NPUC_SIMULATOR_WIDENED_PRODUCTS_INL_H
#else
#define NPUC_SIMULATOR_WIDENED_PRODUCTS_INL_H
#endif

#include "simulator/values/staging-inl.h"

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace npuc::HWY_NAMESPACE {

using Widened = Singles<kFractalRows>;

/// Gives the start of a widened fractal of L0A what its shadows have kept.
HWY_INLINE void restoreLeft(const Execution &execution, int64_t index, std::span<float> values) {
  if (const std::byte *shadows = execution.shadows[1] + index * kFractalBytes;
      sim::keepsAny(shadows, 2 * std::ssize(values)))
    sim::restoreKept(shadows, values);
}

/// Likewise all of one of L0B, which has been transposed.
inline void restoreRight(const Execution &execution, int64_t index, float *values) {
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
  /// In fractals.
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

} // namespace npuc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
