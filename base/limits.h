#pragma once

#include "base/shape.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace npuc {

/// Bounds on what an untrusted file can make npuc do.
enum class Limit : uint8_t { TensorBytes, TextBytes, PipedBytes, Nodes, Nesting, Instructions, LoopPasses };

struct LimitInfo {
  Limit limit;
  std::string_view flag;
  std::string_view bounds;
  int64_t byDefault;
  int64_t highest = INT64_MAX;

  bool isInBytes() const { return flag.ends_with("-bytes"); }
};

/// Indexed by `Limit`.
constexpr std::array<LimitInfo, 7> kLimits = {{
    {Limit::TensorBytes, "--max-tensor-bytes", "one tensor or arena on the host", int64_t{16} << 30},
    {Limit::TextBytes, "--max-text-bytes", "one text file", int64_t{64} << 20},
    {Limit::PipedBytes, "--max-piped-bytes", "any other file that comes through a pipe", int64_t{512} << 20},
    {Limit::Nodes, "--max-nodes", "a graph's nodes, with calls, loops and steps unrolled", 500'000},
    // The stack has room for readers that recurse 500 deep.
    {Limit::Nesting, "--max-nesting", "the depth of graphs, calls and brackets", 64, 500},
    // A 16384-cubed matrix product on one core takes a tenth of this.
    {Limit::Instructions, "--max-instructions", "what one core executes in one task", 1'000'000'000},
    {Limit::LoopPasses, "--max-loop-passes", "the passes of all Loop and Scan nodes in one run", 200'000},
}};

constexpr const LimitInfo &infoOn(Limit limit) {
  return kLimits[static_cast<int>(limit)];
}

/// Limits hold for the whole process. Set them before any work starts.
void setLimit(Limit limit, int64_t most);
int64_t limitOn(Limit limit);

/// Fails, naming the flag that raises the limit, if `amount` exceeds it.
void requireWithin(Limit limit, int64_t amount);

/// The elements of `shape`, for a host table of doubles or integers whose size a file dictates. Fails
/// if that table would be past the limit on tensors.
int64_t tableSize(const Shape &shape);

} // namespace npuc
