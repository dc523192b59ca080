#pragma once

#include <map>
#include <random>
#include <string>

namespace npuc::fuzz {

struct Reader {
  /// Does with the file what a user's command would. It may throw `Error`, and nothing else.
  void (*read)(const std::string &path);
  /// Changes a file in a way that knows its structure.
  std::string (*mutate)(const std::string &file, std::mt19937_64 &random);
};

const std::map<std::string, Reader> &readers();

} // namespace npuc::fuzz
