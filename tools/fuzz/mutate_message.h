#pragma once

#include <random>
#include <string>

namespace npuc::fuzz {

/// One of libFuzzer's own mutations.
std::string mutateBytes(std::string bytes);

/// Changes a few fields of a serialised protobuf message of the named type. Mutated bytes would
/// seldom get past the parser, which is not npuc's. What does not parse comes back as it is.
std::string mutateMessage(const std::string &type, const std::string &bytes, std::mt19937_64 &random);

} // namespace npuc::fuzz
