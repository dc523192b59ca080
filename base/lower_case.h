#pragma once

#include <algorithm>
#include <cctype>
#include <string>

namespace npuc {

/// Of its ASCII letters.
inline std::string lowerCase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

} // namespace npuc
