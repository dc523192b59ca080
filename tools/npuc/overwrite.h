#pragma once

#include "base/error.h"

#include <filesystem>
#include <vector>

namespace npuc::cli {

/// A slip in `-o` must not cost the user a file that the command reads.
inline void refuseToOverwrite(const std::string &output, const std::vector<std::string> &inputs) {
  for (const std::string &input : inputs)
    if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
      fail(ErrorCode::Usage, "the output '{}' is also an input of this command", output);
}

} // namespace npuc::cli
