#pragma once

#include "tools/npuc/flags.h"

#include <memory>

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
}

namespace npuc::cli {

/// Every command with its flags. Parsing then fills `request`.
std::unique_ptr<CLI::App> declareFlags(Request &request);

} // namespace npuc::cli
