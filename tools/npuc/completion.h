#pragma once

#include "tools/npuc/flags.h"

namespace npuc::cli {

std::string bashCompletion(const CommandHelp &program);

} // namespace npuc::cli
