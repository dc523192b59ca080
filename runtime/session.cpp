#include "runtime/session.h"

#include "base/error.h"
#include "base/log.h"
#include "base/parallel.h"
#include "runtime/given_inputs.h"
#include "runtime/loaded_plan.h"
#include "runtime/loss_scale.h"
#include "runtime/module_parser.h"
#include "runtime/range_check.h"
#include "runtime/seeds.h"
#include "runtime/value_dependence.h"

#include <algorithm>

namespace npuc {
namespace {

/// A program that was written by hand has no model whose answer it could miss.
bool isHandWritten(const Artifact &artifact) {
  return std::ranges::all_of(artifact.kernels,
                             [](const Artifact::Kernel &kernel) { return kernel.op == kHandWritten; });
}

NamedTensors replayOn(LoadedPlan &twin, const NamedTensors &inputs, const Probes::Rules &rules) {
  try {
    NamedTensors outputs = twin.run(inputs, {.rangeRules = rules}).outputs;
    outputs.merge(twin.nextStates());
    return outputs;
  } catch (const Error &error) {
    if (error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Internal)
      throw;
    return {};
  }
}

struct Execution {
  RunResult result;
  /// The outputs without limits of range, if a replay was expected and so ran beside it.
  std::optional<NamedTensors> unlimited;
};

Execution execute(LoadedPlan &loaded, const NamedTensors &inputs, const Probes &probes) {
  if (!loaded.expectsReplay)
    return {loaded.run(inputs, probes)};
  Execution execution;
  LoadedPlan &twin = loaded.twin();
  parallelFor(2, [&](int job) {
    if (job == 0)
      execution.result = loaded.run(inputs, probes);
    else
      execution.unlimited = replayOn(twin, inputs, withoutLimits);
  });
  return execution;
}

void checkRanges(LoadedPlan &loaded, const Artifact &artifact, const NamedTensors &inputs,
                 Execution execution) {
  RunResult &result = execution.result;
  const sim::RangeStatus &total = result.total.range;
  logProgress(
      fmt::format("replaying without limits of range, after {} overflows, {} underflows and {} saturations",
                  total.overflows, total.underflows, total.saturations));
  if (!result.isSkipped)
    result.outputs.merge(loaded.nextStates());
  const Replay replay = [&](const Probes::Rules &rules) { return replayOn(loaded.twin(), inputs, rules); };
  requireInRange(artifact, result, loaded.states(LoadedPlan::States::OfFixedShape),
                 execution.unlimited ? *std::move(execution.unlimited) : replay(withoutLimits), replay);
}

RunResult timeWithoutInputs(const Artifact &artifact, const RunOptions &options, const Probes &probes) {
  if (const std::optional<std::string> decision = findDecisionByValues(artifact))
    fail(ErrorCode::NeedsValues, "values decide {}, and so the time; give them with --inputs", *decision);
  return LoadedPlan(artifact, {.values = false, .check = options.check}).time(options.lengths, probes);
}

} // namespace

bool timeDependsOnValues(const Artifact &artifact) {
  return findDecisionByValues(artifact) || addressesByValue(artifact) ||
         !lengthsReadBy(artifact.stream).empty();
}

RunResult runChecked(LoadedPlan &loaded, const Artifact &artifact, const NamedTensors &inputs,
                     const RunOptions &options, const Probes &probes) {
  if (!options.values && !timeDependsOnValues(artifact))
    return loaded.run(inputs, probes);
  requireNothingIgnored(artifact, inputs);
  const NamedTensors seeded = withSeed(artifact, inputs, options.seed);
  auto [result, unlimited] = execute(loaded, seeded, probes);
  if (!artifact.lossScales.empty())
    result.lossScale = seeded.at(kLossScaleInput).values<double>().front();
  result.isSkipped = needsSmallerScale(result);
  if (!options.values)
    result.outputs.clear();
  loaded.expectsReplay =
      options.values && !options.allowsOverflow && !isHandWritten(artifact) && mayBeOutOfRange(result);
  if (loaded.expectsReplay)
    checkRanges(loaded, artifact, seeded, {result, std::move(unlimited)});
  return std::move(result);
}

RunResult runArtifact(const Artifact &artifact, const NamedTensors &inputs, const RunOptions &options,
                      const Probes &probes) {
  if (!options.values && inputs.empty() && !(artifact.inputs.empty() && findDecisionByValues(artifact)))
    return timeWithoutInputs(artifact, options, probes);
  LoadedPlan loaded(artifact,
                    {.values = options.values || timeDependsOnValues(artifact), .check = options.check},
                    probes.rangeRules != nullptr);
  // A single run has no later step to make up for a skipped one.
  DynamicLossScale scale;
  RunResult result;
  do {
    result = runChecked(loaded, artifact, scale.addedTo(artifact, inputs), options, probes);
    scale.adjust(result);
  } while (result.isSkipped && !inputs.contains(kLossScaleInput));
  if (options.values)
    result.outputs.merge(loaded.nextStates());
  return result;
}

} // namespace npuc
