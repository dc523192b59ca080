#pragma once

#include "tools/npuc/flags.h"

namespace npuc::cli {

// Both come from the declarations of the flags, so neither can fall behind.

/// In roff.
std::string manualPage(const CommandHelp &program);
std::string bashCompletion(const CommandHelp &program);

} // namespace npuc::cli
