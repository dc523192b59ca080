#include "base/element.h"
#include "base/half.h"
#include "support/checks.h"

#include <numeric>

using namespace npuc;

TEST_CASE("every fp16 value survives widening and narrowing", "[half]") {
  std::vector<uint16_t> halves(65536);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> floats(halves.size());
  readElements(DType::F16, reinterpret_cast<const std::byte *>(halves.data()), floats.data(),
               std::ssize(halves));
  int wrong = 0;
  for (const uint16_t half : halves) {
    const float wide = halfToFloat(half);
    const bool agrees =
        std::isnan(wide) ? std::isnan(floats[half]) : wide == floats[half] && floatToHalf(wide) == half;
    wrong += agrees ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("narrowing to fp16 rounds ties to even, with and without SIMD", "[half]") {
  std::vector<float> ties;
  std::vector<uint16_t> expected;
  for (uint16_t half = 0; half < 0x7bff; ++half) {
    ties.push_back((halfToFloat(half) + halfToFloat(half + 1)) / 2);
    expected.push_back(half + half % 2);
  }
  std::vector<uint16_t> bulk(ties.size());
  writeElements(DType::F16, ties.data(), reinterpret_cast<std::byte *>(bulk.data()), std::ssize(ties));
  std::vector<uint16_t> single;
  std::ranges::transform(ties, std::back_inserter(single), floatToHalf);
  CHECK((bulk == expected));
  CHECK((single == expected));
  CHECK(floatToHalf(65519.0F) == 0x7bff);
  CHECK(floatToHalf(65520.0F) == 0x7c00);
}

TEST_CASE("narrowing to bf16 rounds ties to even", "[half]") {
  CHECK(bfloatToFloat(floatToBfloat(257.0F)) == 256.0F);
  CHECK(bfloatToFloat(floatToBfloat(259.0F)) == 260.0F);
}
