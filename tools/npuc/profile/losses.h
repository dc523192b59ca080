#pragma once

#include "tools/npuc/json.h"

namespace npuc::cli {

/// Groups a profile's launches by operator and verdict, and gives the few groups that lie furthest
/// above their floors, each with what to try.
Json largestLosses(const Json &kernels);

} // namespace npuc::cli
