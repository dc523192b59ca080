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

  /// By its name if that is given, and otherwise by its position.
  std::string inputName;
  int64_t inputPosition = 0;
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
