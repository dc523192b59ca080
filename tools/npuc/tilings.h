#pragma once

#include "compiler/kernel/tiling/pin.h"
#include "runtime/artifact.h"

#include <map>
#include <string>

namespace npuc::cli {

/// Each kernel's chosen tiling and its runners-up, with their cycles and their use of scratchpads.
std::string tilingReport(const Artifact &artifact);

/// A JSON object from the name of a kernel to its pin, or to one pin for each of its parts.
std::map<std::string, std::vector<tiling::Pin>> readPins(const std::string &path);

} // namespace npuc::cli
