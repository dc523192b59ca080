#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace npuc::aipp {

constexpr int64_t kChannels = 3;

/// How a u8 RGB image becomes one input of a model. Pairs are height, then width.
struct Preprocessing {
  using Pair = std::array<int64_t, 2>;

  /// With neither, it is the first.
  std::string inputName;
  std::optional<int64_t> inputPosition;
  /// A size of zero is the model's.
  Pair imageSize{};
  bool crops = false;
  Pair cropStart{};
  Pair cropSize{};
  bool swapsRedAndBlue = false;
  /// For each channel after the swap: (x - offset) * scale.
  std::array<double, kChannels> offsets{};
  std::array<double, kChannels> scales{};
};

/// Reads the `aipp_op` blocks of a text, and refuses by name whatever npuc would not do.
std::vector<Preprocessing> parseConfig(const std::string &text);

} // namespace npuc::aipp
