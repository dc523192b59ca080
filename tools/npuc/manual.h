#pragma once

#include "tools/npuc/flags.h"

namespace npuc::cli {

/// In roff. It comes from the declarations of the flags, so it cannot fall behind.
std::string manualPage(const CommandHelp &program);

} // namespace npuc::cli
