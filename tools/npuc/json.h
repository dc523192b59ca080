#pragma once

#include "base/json.h"

namespace npuc::cli {

/// Names come from model files, so bytes that are not UTF-8 are replaced.
inline std::string render(const Json &object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace npuc::cli
