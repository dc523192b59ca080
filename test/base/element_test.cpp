#include "base/element.h"
#include "base/element_vectors.h"
#include "support/checks.h"
#include "support/host_targets.h"
#include "support/random.h"

#include <bit>
#include <cmath>

using namespace npuc;
using namespace npuc::test;

namespace {

/// Ties, the ends of each type and their neighbours, and then any bits.
std::vector<float> awkwardFloats() {
  std::vector<float> values = {NAN, INFINITY, -INFINITY, -0.0F, 0x1p-140F, 0x1.01p0F, 0x1.03p0F, 0x1.ffp127F};
  for (const float edge :
       {0.5F, 1.5F, 2.5F, 127.5F, 128.0F, 129.0F, 255.5F, 256.0F, 65520.0F, 0x1p23F, 0x1p31F})
    for (const float near : {edge, std::nextafter(edge, 0.0F), std::nextafter(edge, INFINITY)})
      values.insert(values.end(), {near, -near});
  Random random(3);
  while (values.size() < 1003)
    if (const auto value = std::bit_cast<float>(static_cast<uint32_t>(random.between(0, UINT32_MAX)));
        !std::isnan(value))
      values.insert(values.end(), {value, static_cast<float>(random.between(-1200, 1200)) / 4});
  return values;
}

bool isSame(float one, float other) {
  return std::isnan(one) ? std::isnan(other) : std::bit_cast<uint32_t>(one) == std::bit_cast<uint32_t>(other);
}

} // namespace

TEST_CASE("floats convert in vectors as they do one by one, with every instruction set", "[element]") {
  const OnlyTarget only(GENERATE(from_range(hwy::SupportedAndGeneratedTargets())));
  const DType dtype = GENERATE(DType::F16, DType::BF16, DType::I8, DType::U8, DType::I32);
  const std::vector<float> floats = awkwardFloats();
  const int64_t size = std::ssize(floats);
  // Doubles go one by one.
  std::vector<double> doubles(floats.begin(), floats.end());
  std::vector<std::byte> stored(size * byteSize(dtype));
  std::vector<std::byte> wanted = stored;
  writeElements(dtype, floats.data(), stored.data(), size);
  writeElements(dtype, doubles.data(), wanted.data(), size);
  CHECK((stored == wanted));

  std::vector<float> read(size);
  readElements(dtype, stored.data(), read.data(), size);
  readElements(dtype, stored.data(), doubles.data(), size);
  CHECK(std::ranges::equal(read, std::vector<float>(doubles.begin(), doubles.end()), isSame));
}

TEST_CASE("rounding in vectors takes ties to even", "[element]") {
  const OnlyTarget only(GENERATE(from_range(hwy::SupportedAndGeneratedTargets())));
  const std::vector<float> floats = awkwardFloats();
  std::vector<float> rounded = floats;
  roundToIntegers(rounded);
  CHECK(std::ranges::equal(rounded, floats, isSame, {}, [](float value) { return std::nearbyint(value); }));
}
