#pragma once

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

  bool isInBytes() const { return flag.ends_with("-bytes"); }
};

/// Indexed by `Limit`.
constexpr std::array<LimitInfo, 7> kLimits = {{
    {Limit::TensorBytes, "--max-tensor-bytes", "one tensor or arena on the host", int64_t{16} << 30},
    {Limit::TextBytes, "--max-text-bytes", "one text file", int64_t{64} << 20},
    {Limit::PipedBytes, "--max-piped-bytes", "any other file that comes through a pipe", int64_t{512} << 20},
    {Limit::Nodes, "--max-nodes", "a model's nodes, with calls and loops unrolled", 500'000},
    {Limit::Nesting, "--max-nesting", "the depth of graphs, calls and brackets", 64},
    // A 16384-cubed matrix product on one core takes a tenth of this.
    {Limit::Instructions, "--max-instructions", "what one core executes in one task", 1'000'000'000},
    {Limit::LoopPasses, "--max-loop-passes", "the passes of all Loop and Scan nodes in one run", 200'000},
}};

/// The stack has room for readers that recurse this deep, so the limit on nesting cannot go higher.
constexpr int64_t kDeepestNesting = 500;

/// Limits hold for the whole process. Set them before any work starts.
void setLimit(Limit limit, int64_t most);
int64_t limitOn(Limit limit);

/// Fails, naming the flag that raises the limit, if `amount` exceeds it.
void requireWithin(Limit limit, int64_t amount);

} // namespace npuc
