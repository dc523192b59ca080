#pragma once

#include "compiler/kernel/tiling/pin.h"

#include <map>
#include <string>
#include <vector>

namespace npuc {

/// A JSON object from the name of a kernel to its pin, or to one pin for each of its parts.
std::map<std::string, std::vector<tiling::Pin>> readPins(const std::string &path);

} // namespace npuc
