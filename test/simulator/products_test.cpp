// Whatever way the host takes through the copies and products of the cube, the bytes are those of the plain
// one.

#include "base/arithmetic.h"
#include "support/host_targets.h"
#include "support/programs.h"
#include "support/property.h"

#include <cmath>

using namespace npuc;
using namespace npuc::test;

namespace {

constexpr int64_t kFractalsInL1 = 12;
constexpr int64_t kFractalsInL0 = 6;
constexpr int64_t kHalvesInFractal = kFractalBytes / 2;

/// One core's L1, L0A and L0B, with each copy made at once.
class PlainCore {
public:
  explicit PlainCore(const Tensor &weights) : weights_(weights.values<double>()) {}

  std::string copy(Random &random) {
    const int64_t unit = random.pick({kHalvesInFractal, kFractalRows});
    const int64_t halves = unit * random.between(1, 2);
    const int64_t stride = halves + unit * random.between(0, 1);
    const int64_t bursts = random.between(1, 2);
    const int64_t target = unit * random.between(0, (count(l1_) - bursts * stride) / unit);
    const int64_t source = random.between(0, count(weights_) - bursts * halves);
    for (int64_t burst = 0; burst < bursts; ++burst)
      std::copy_n(&weights_[source + burst * halves], halves, &l1_[target + burst * stride]);
    return fmt::format("copy.gm.l1 arg={} dst={} src={} bytes={} count={} dst_stride={} src_stride={}",
                       random.between(0, 1), 2 * target, 2 * source, 2 * halves, bursts, 2 * stride,
                       2 * halves);
  }

  std::string loadFractal(Random &random) {
    const bool isLeft = random.oneIn(3);
    const bool transposes = random.oneIn(4);
    const int64_t source = random.oneIn(4) ? kFractalRows * random.between(0, 16 * (kFractalsInL1 - 1))
                                           : kHalvesInFractal * random.between(0, kFractalsInL1 - 1);
    const int64_t target = kHalvesInFractal * random.between(0, kFractalsInL0 - 1);
    for (int64_t i = 0; i < kHalvesInFractal; ++i)
      (isLeft ? left_ : right_)[target + i] = l1_[source + (transposes ? i % 16 * 16 + i / 16 : i)];
    return fmt::format("load2d.{} dst={} src={} count=1 transpose={:d}", isLeft ? 'a' : 'b', 2 * target,
                       2 * source, transposes);
  }

  std::string loadRows(Random &random) {
    const int64_t rows = random.pick({16, 32, 21, 3});
    const int64_t planes = random.between(1, 2);
    const int64_t source = kFractalRows * random.between(0, 16 * kFractalsInL1 - rows * planes);
    const int64_t first = random.between(0, kFractalsInL0 - ceilDiv(rows, 16) * planes);
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t plane = 0; plane < planes; ++plane)
        std::copy_n(&l1_[source + (plane * rows + row) * 16], 16,
                    &left_[(first + row / 16 * planes + plane) * kHalvesInFractal + row % 16 * 16]);
    return fmt::format("load3d dst={} src={} height=1 width={} m={} count={}", first * kFractalBytes,
                       2 * source, rows, rows, planes);
  }

  /// Of all L0A's fractals, as rows, with all of L0B's.
  std::vector<double> product() const {
    constexpr int64_t side = kFractalsInL0 * kFractalRows;
    std::vector<double> sums(side * side);
    for (int64_t row = 0; row < side; ++row)
      for (int64_t column = 0; column < side; ++column)
        for (int64_t k = 0; k < 16; ++k)
          sums[(column / 16 * side + row) * 16 + column % 16] +=
              left_[row * 16 + k] * right_[column * 16 + k];
    return sums;
  }

private:
  std::vector<double> weights_;
  std::vector<double> l1_ = std::vector<double>(kFractalsInL1 * kHalvesInFractal);
  std::vector<double> left_ = std::vector<double>(kFractalsInL0 * kHalvesInFractal);
  std::vector<double> right_ = left_;
};

struct Factors {
  int64_t m, k, n;
  /// As in L0A and L0B, with anything in their padding.
  Tensor left;
  Tensor right;

  /// After two mmads, the second of which accumulates.
  template <typename Sum>
  Sum sumAt(const std::vector<double> &a, const std::vector<double> &b, int64_t row, int64_t column) const {
    const int64_t c0 = lanesPerBlock(left.dtype());
    Sum sum = 0;
    for (int64_t step = 0; step < 2 * k; ++step) {
      const int64_t i = step % k;
      const double one = a[((row / 16 * ceilDiv(k, c0) + i / c0) * 16 + row % 16) * c0 + i % c0];
      const double other = b[(i / c0 * roundUp(n, 16) + column) * c0 + i % c0];
      sum = std::fma(static_cast<Sum>(one), static_cast<Sum>(other), sum);
    }
    return sum;
  }
};

std::vector<double> simulatedSums(const Factors &factors) {
  const DType dtype = factors.left.dtype();
  const DType sums = isFloat(dtype) ? DType::F32 : DType::I32;
  const std::string mmad = fmt::format("mmad type={} dst=0 src=0 src1=0 m={} k={} n={}", name(dtype),
                                       factors.m, factors.k, factors.n);
  Bench bench({}, "ascend910b2");
  bench.input(factors.left).input(factors.right).output(sums, {factors.m, factors.n});
  bench.run(
      fmt::format("copy.gm.l0a arg=0 dst=0 src=0 bytes={0}\ncopy.gm.l0b arg=1 dst=0 src=0 bytes={1}\n{2}\n"
                  "{2} accumulate=1\nfixpipe.gm arg=2 type={3} src_type={3} dst=0 src=0 m={4} n={5} "
                  "c0=0 src_stride={6} dst_stride={7}",
                  factors.left.data().size(), factors.right.data().size(), mmad, name(sums), factors.m,
                  factors.n, roundUp(factors.m, 16) * 64, factors.n * 4),
      1, false);
  return bench.result();
}

} // namespace

TEST_CASE("a copy that is put off leaves the bytes of one that is made at once", "[values]") {
  std::vector<double> integers(8 * kHalvesInFractal);
  Random data(1);
  std::ranges::generate(integers, [&] { return data.between(-9, 9); });
  const Tensor weights = Tensor::from(DType::F16, {count(integers)}, integers);
  forAll(300, [&](Random &random) {
    PlainCore plain(weights);
    std::string program;
    random.repeat(1, 60, [&] {
      const auto step = random.pick({&PlainCore::copy, &PlainCore::loadFractal, &PlainCore::loadRows});
      program += (plain.*step)(random) + "\n";
    });
    random.note(program);
    Bench bench;
    bench.constant(weights).input(weights).output(DType::F32, {96, 96});
    bench.run(program + R"(mmad type=f16 dst=0 src=0 src1=0 m=96 k=16 n=96
                           drain type=f32 dst=0 src=0 rows=576
                           copy.ub.gm arg=2 dst=0 src=0 bytes=36864)",
              1, false);
    RC_ASSERT(bench.result() == plain.product());
  });
}

TEST_CASE("mmad rounds after each product in turn, with every instruction set of the host", "[values]") {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  forAll(400, [&](Random &random) {
    const DType dtype = random.pick({DType::F16, DType::BF16, DType::I8, DType::F32});
    // Without fused multiply-adds, only products that fp32 holds are exact.
    const bool fuses = dtype == DType::F32 || (dtype == DType::BF16 && random.oneIn(3));
    const OnlyTarget only(targets[fuses ? 0 : random.between(0, count(targets) - 1)]);
    const double scale = dtype == DType::I8 ? 128 : dtype == DType::BF16 && fuses ? 0x1p-66 : 4;
    Factors factors{random.extent(40), random.oneIn(2) ? random.between(1, 80) : 16 * random.between(1, 4),
                    random.extent(80)};
    const int64_t depth = roundUp(factors.k, lanesPerBlock(dtype));
    factors.left = random.tensor(dtype, {roundUp(factors.m, 16), depth}, Data::Uniform, scale);
    factors.right = random.tensor(dtype, {roundUp(factors.n, 16), depth}, Data::Uniform, scale);
    const std::vector<double> left = factors.left.values<double>();
    const std::vector<double> right = factors.right.values<double>();
    std::vector<double> wanted;
    for (int64_t row = 0; row < factors.m; ++row)
      for (int64_t column = 0; column < factors.n; ++column)
        wanted.push_back(isFloat(dtype) ? factors.sumAt<float>(left, right, row, column)
                                        : factors.sumAt<double>(left, right, row, column));
    RC_ASSERT(simulatedSums(factors) == wanted);
  });
}
