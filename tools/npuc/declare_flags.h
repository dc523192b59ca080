#pragma once

#include "tools/npuc/flags.h"

#include <memory>

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
}

namespace npuc::cli {

/// Every command with its flags. Parsing then fills `request`. If the first word of the line is a command,
/// the others are left out, since declaring them takes a quarter of the program's start.
std::unique_ptr<CLI::App> declareFlags(Request &request, std::string_view firstWord = {});

} // namespace npuc::cli
