#pragma once

// Whether an overflow, an underflow or a saturated NaN has changed an output. That is answered by
// replaying the same instructions on a device whose fp16 has no limits of range, and only if the
// run's status gives cause to.

#include "base/error.h"
#include "runtime/session.h"

namespace npuc {

class RangeError : public Error {
public:
  RangeError(std::string message, std::string where, std::vector<std::string> blamed)
      : Error(ErrorCode::OutOfRange, std::move(message)), cause(std::move(where)), nodes(std::move(blamed)) {}

  /// The first loss that reaches an output, and the ONNX nodes of its kernel.
  std::string cause;
  std::vector<std::string> nodes;
  /// No node is to blame: rounding anywhere moves the output as far.
  bool isEverywhere = false;
};

/// Runs again on the same inputs under other rules, and gives the outputs. With other values a run may fail,
/// and then has none.
using Replay = std::function<NamedTensors(const Probes::Rules &)>;

inline sim::RangeRules withoutLimits(int /*kernel*/) {
  return {.keepsLarge = true, .keepsSmall = true};
}

/// Whether the status of the run gives cause for a replay.
bool mayBeOutOfRange(const RunResult &run);

/// Throws a `RangeError` if the range of a type has changed an output by more than rounding does.
/// `unlimited` are the outputs of a replay `withoutLimits`.
/// `states` are those of fixed shape that the run started from. The new states of a skipped run do not count.
void requireInRange(const Artifact &artifact, const RunResult &run, const NamedTensors &states,
                    NamedTensors unlimited, const Replay &replay);

} // namespace npuc
