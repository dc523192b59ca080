#include "runtime/range_check.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "runtime/output_change.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace npuc {
namespace {

using sim::RangeRules;
using sim::RangeStatus;

/// A change to floats up to the first counts as rounding, and one past the second never does.
constexpr double kAlwaysRounding = 0.005;
constexpr double kNeverRounding = 0.05;
/// What rounding does to a deep model varies several times over from one draw to the next. A session asks at
/// every step, so one draw, or no margin, would sooner or later blame the range for it.
constexpr uint32_t kRoundingDraws = 8;
constexpr double kRoundingMargin = 2;
/// If rounding alone moves an output this far, no range would make it right.
constexpr double kUnstable = 0.25;
constexpr double kLostShareOfUpdate = 0.2;

/// One kind of loss in one kernel.
struct Loss {
  /// Each acts on what the one before it leaves.
  enum class Kind : uint8_t { Saturation, Overflow, Underflow };

  int kernel;
  Kind kind;
};

class RangeCheck {
public:
  RangeCheck(const Artifact &artifact, const RunResult &run, const NamedTensors &states, const Replay &replay)
      : artifact_(artifact), run_(run), replay_(replay) {
    for (const Artifact::State &state : artifact.states)
      if (const Artifact::Port &input = artifact.inputs[state.input];
          input.lengths.empty() && artifact.buffers[input.buffer].dtype == DType::F32)
        starts_[artifact.outputs[state.output].name] = states.at(input.name);
    for (const KernelRun &launch : run.kernels)
      statuses_[launch.kernel].add(launch.statistics.range);
  }

  void run(NamedTensors unlimited) {
    requireStatesInRange();
    right_ = std::move(unlimited);
    std::optional<std::string> output = changedOutput(run_.outputs);
    for (uint32_t draw = 0; output && draw < kRoundingDraws && (draw == 0 || mayBeRounding(*output));
         ++draw) {
      measureRounding(draw);
      output = changedOutput(run_.outputs);
    }
    if (output) {
      refuseIfUnstable(*output);
      refuse(*output, firstHarmfulLoss());
    }
  }

private:
  /// A replay cannot tell, since what a state has lost shows only in later steps.
  void requireStatesInRange() const {
    constexpr double kLargestHalf = 65504;
    const auto isAtEnd = [](double value) { return std::abs(value) >= kLargestHalf; };
    for (const Artifact::Port &port : artifact_.outputs) {
      if (run_.isSkipped || run_.total.range.overflows == 0 ||
          artifact_.buffers[port.buffer].dtype != DType::F16 || artifact_.dtypeOf(port) == DType::F16 ||
          std::ranges::none_of(run_.outputs.at(port.name).values<double>(), isAtEnd))
        continue;
      const std::vector<Loss> all = losses();
      refuse(port.name, *std::ranges::find(all, Loss::Kind::Overflow, &Loss::kind));
    }
  }

  /// Then any loss would seem to be the first that does harm.
  void refuseIfUnstable(const std::string &output) const {
    if (!unstable_.contains(output))
      return;
    const std::string cause =
        fmt::format("rounding the other way in fp16 moves it by {:.0f}%", 100 * unstable_.at(output));
    RangeError error(
        fmt::format("the output {} would be wrong: {}\n  compile with --precision origin, as a run of the "
                    ".onnx file does by itself\n  --allow-overflow gives the device's own result",
                    quote(output), cause),
        cause, {});
    error.isEverywhere = true;
    throw RangeError(error);
  }

  std::optional<std::string> changedOutput(const NamedTensors &outputs) {
    for (const Artifact::Port &port : artifact_.outputs) {
      if (run_.isSkipped && port.isState())
        continue;
      if (!outputs.contains(port.name) || !right_.contains(port.name))
        return port.name;
      const Tensor &right = right_.at(port.name);
      const double allowed = std::max(rounding_[port.name], isFloat(right.dtype()) ? kAlwaysRounding : 0);
      if (changeBetween(outputs.at(port.name), right) > allowed ||
          losesUpdate(port.name, outputs.at(port.name)))
        return port.name;
    }
    return std::nullopt;
  }

  /// A weight hides the loss of its update, which is far smaller than itself.
  bool losesUpdate(const std::string &output, const Tensor &got) const {
    if (!starts_.contains(output) || starts_.at(output).shape() != got.shape())
      return false;
    const std::vector<double> start = starts_.at(output).values<double>();
    const std::vector<double> right = right_.at(output).values<double>();
    const std::vector<double> values = got.values<double>();
    double wrong = 0;
    double moved = 0;
    for (size_t index = 0; index < start.size(); ++index) {
      wrong += std::pow(values[index] - right[index], 2);
      moved += std::pow(right[index] - start[index], 2);
    }
    return wrong > kLostShareOfUpdate * kLostShareOfUpdate * moved;
  }

  /// Whether another draw could explain the change.
  bool mayBeRounding(const std::string &output) const {
    return right_.contains(output) && !losesUpdate(output, run_.outputs.at(output)) &&
           (!isFloat(right_.at(output).dtype()) ||
            changeBetween(run_.outputs.at(output), right_.at(output)) <= kNeverRounding);
  }

  /// A harmless loss can still tip later roundings the other way, and a near tie with them.
  void measureRounding(uint32_t draw) {
    RangeRules rules = withoutLimits(0);
    rules.roundsFar = true;
    rules.roundingSeed = draw;
    const bool onlyUnderflows = run_.total.range.overflows == 0 && run_.total.range.saturations == 0;
    for (const auto &[name, output] : replay_([&](int) { return rules; })) {
      if (!right_.contains(name))
        continue;
      const double change = changeBetween(output, right_.at(name));
      // A near tie moves an index or a count by any amount.
      const bool isTie = !isFloat(output.dtype()) || output.shape() != right_.at(name).shape();
      const double allowed =
          isTie && onlyUnderflows ? change : std::min(change * (isTie ? 1 : kRoundingMargin), kNeverRounding);
      rounding_[name] = std::max(rounding_[name], allowed);
      if (!isTie && change > kUnstable && std::isfinite(change))
        unstable_[name] = change;
    }
  }

  std::vector<Loss> losses() const {
    std::vector<Loss> found;
    for (const auto &[kernel, status] : statuses_) {
      if (status.saturations > 0)
        found.push_back({kernel, Loss::Kind::Saturation});
      if (status.overflows > 0)
        found.push_back({kernel, Loss::Kind::Overflow});
      if (status.underflows > 0)
        found.push_back({kernel, Loss::Kind::Underflow});
    }
    return found;
  }

  /// The chip's own rules up to and including this loss, and no limits from there on.
  RangeRules rulesUpTo(const Loss &last, int kernel) const {
    if (kernel > last.kernel)
      return withoutLimits(kernel);
    const Loss::Kind kind = kernel < last.kernel ? Loss::Kind::Underflow : last.kind;
    return {artifact_.target.saturates, kind < Loss::Kind::Overflow, kind < Loss::Kind::Underflow};
  }

  Loss firstHarmfulLoss() {
    const std::vector<Loss> all = losses();
    return *std::partition_point(all.begin(), all.end() - 1, [&](const Loss &last) {
      return !changedOutput(replay_([&](int kernel) { return rulesUpTo(last, kernel); }));
    });
  }

  std::string describe(const Loss &loss) const {
    const RangeStatus &status = statuses_.at(loss.kernel);
    if (loss.kind == Loss::Kind::Overflow)
      return fmt::format("values of up to {:.3g} overflow fp16, which ends at 65504, in {} operation(s)",
                         status.largestOverflow, status.overflows);
    if (loss.kind == Loss::Kind::Underflow)
      return fmt::format(
          "values of up to {:.3g} underflow fp16, whose least step is 6e-08, in {} operation(s)",
          status.largestUnderflow, status.underflows);
    return fmt::format(
        "the results of {} operation(s) are infinite or NaN, and {} saturates those to finite numbers",
        status.saturations, printable(artifact_.target.name));
  }

  std::string remedyFor(const Loss &loss) const {
    const char *cure = loss.kind == Loss::Kind::Saturation
                           ? "a --target that does not saturate keeps them"
                           : "keep the nodes in fp32 with --keep-dtype; a run of the .onnx file finds which";
    const bool mayTrain =
        !starts_.empty() && artifact_.lossScales.empty() && loss.kind != Loss::Kind::Saturation;
    return fmt::format("{}{}\n  --allow-overflow gives the device's own result", cure,
                       mayTrain ? "\n  in a training step, --loss-scale dynamic keeps the gradients in range"
                                : "");
  }

  /// An inserted conversion works for the kernel that reads its result.
  int kernelWithNodes(int kernel) const {
    for (int later = kernel + 1; artifact_.kernels[kernel].nodes.empty() && later < count(artifact_.kernels);
         ++later)
      if (reads(artifact_.kernels[later], artifact_.kernels[kernel]))
        kernel = later;
    return kernel;
  }

  bool reads(const Artifact::Kernel &reader, const Artifact::Kernel &writer) const {
    const auto whole = [&](int buffer) { return artifact_.wholeOf(buffer); };
    const auto operands = std::span(reader.arguments).first(reader.operandCount);
    const auto results = std::span(writer.arguments).subspan(writer.operandCount, writer.resultCount);
    return std::ranges::find_first_of(operands, results, {}, whole, whole) != operands.end();
  }

  [[noreturn]] void refuse(const std::string &output, const Loss &loss) const {
    const int blamed = kernelWithNodes(loss.kernel);
    const std::string cause = fmt::format("{} {}, {}", blamed == loss.kernel ? "in" : "on the way into",
                                          describeKernel(artifact_, blamed), describe(loss));
    throw RangeError(
        fmt::format("the output {} would be wrong: {}\n  {}", quote(output), cause, remedyFor(loss)), cause,
        artifact_.kernels[blamed].nodes);
  }

  const Artifact &artifact_;
  const RunResult &run_;
  const Replay &replay_;
  /// By kernel, over all of its launches.
  std::map<int, RangeStatus> statuses_;
  /// The outputs without limits of range, and how far rounding alone moves each.
  NamedTensors right_;
  /// By the name of its output, what each state of fixed shape in fp32 was before the run.
  NamedTensors starts_;
  std::map<std::string, double> rounding_;
  std::map<std::string, double> unstable_;
};

} // namespace

/// An underflow errs by at most 3e-8. That matters only where tiny numbers are what the model works with.
bool mayBeOutOfRange(const RunResult &run) {
  const RangeStatus &total = run.total.range;
  const auto worksWithTiny = [](const KernelRun &launch) {
    const RangeStatus &status = launch.statistics.range;
    return status.underflows * sim::kChanceOfUnderflow > status.results;
  };
  return total.overflows > 0 || total.saturations > 0 || (total.underflows > 0 && total.magnifiesTiny) ||
         std::ranges::any_of(run.kernels, worksWithTiny);
}

void requireInRange(const Artifact &artifact, const RunResult &run, const NamedTensors &states,
                    NamedTensors unlimited, const Replay &replay) {
  RangeCheck(artifact, run, states, replay).run(std::move(unlimited));
}

} // namespace npuc
