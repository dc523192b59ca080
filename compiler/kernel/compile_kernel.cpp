#include "compiler/kernel/compile_kernel.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "compiler/kernel/compute/lengths.h"
#include "compiler/kernel/compute/overwrite.h"
#include "compiler/kernel/hand_written/compile.h"
#include "compiler/kernel/lower/lower.h"
#include "compiler/kernel/tiling/tuner.h"
#include "compiler/kernel/tiling/variants.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/rewriter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace npuc {
namespace {

/// How many tilings the simulator tries.
struct Effort {
  int cube;
  int layers;
  int vector;
  /// A large kernel gets fewer, so that it too compiles in seconds.
  int64_t mostEvents;

  int forDag(const compute::Dag &dag) const {
    return !dag.contraction() ? vector : hasSeveralLayers(dag) ? layers : cube;
  }
};
/// By level.
constexpr std::array<Effort, 3> kToCompile = {{{1, 1, 1, 1}, {8, 6, 3, 1'000'000}, {32, 32, 6, 20'000'000}}};
constexpr std::array<Effort, 3> kToEstimate = {{{1, 1, 1, 1}, {2, 2, 1, 250'000}, {4, 6, 2, 2'000'000}}};
constexpr std::array<Effort, 3> kForVariants = {{{1, 1, 1, 1}, {4, 3, 3, 200'000}, {16, 16, 6, 4'000'000}}};
constexpr Effort kWithoutSearch{1, 1, 3, 1'000'000};

const Effort &effortFor(const tiling::Options &options, const std::array<Effort, 3> &byLevel) {
  return options.search ? byLevel[static_cast<int>(options.level)] : kWithoutSearch;
}

std::vector<Artifact::Tiling> recordsOf(const std::vector<Candidate> &ranked) {
  constexpr int mostRecords = 6;
  std::vector<Artifact::Tiling> records;
  for (const Candidate &candidate : ranked)
    if (count(records) < mostRecords)
      records.push_back({tiling::Pin::of(candidate.schedule).str(), describe(candidate.schedule),
                         candidate.statistics.cycles, candidate.footprint.bytes});
  return records;
}

Dim usefulMacsOf(const ir::Graph &region) {
  const ir::Graph primitives = ops::decomposeAll(region);
  Dim macs;
  for (const ir::Node &node : primitives.nodes)
    macs = macs + ops::multiplyAddsOf(primitives, node);
  return macs;
}

/// The formula counts no launch and no DRAM, so it is seldom this far above the truth.
constexpr double kHopelessRatio = 1.6;

std::string explain(const std::vector<Candidate> &ranked) {
  const Candidate &best = ranked.front();
  std::vector<std::string> uses;
  for (const isa::Memory memory : isa::kScratchpads)
    if (const int64_t bytes = best.footprint.bytes[isa::indexOf(memory)]; bytes > 0)
      uses.push_back(fmt::format("{} {}", name(memory), humanBytes(bytes)));
  const std::string rivals = ranked.size() > 1 ? fmt::format(", against {:.0f} for the next of {} tried",
                                                             ranked[1].statistics.cycles, ranked.size())
                                               : "";
  return fmt::format("{}: {:.0f} simulated cycles{}; uses {}", describe(best.schedule),
                     best.statistics.cycles, rivals, join(uses));
}

std::string explain(const tiling::Variant &variant) {
  std::vector<std::string> limits;
  for (const auto &[name, range] : variant.ranges)
    limits.push_back(fmt::format("{} up to {}", name, range.most));
  return fmt::format("; with {}, {}: {:.0f} simulated cycles", join(limits, " and "),
                     describe(variant.candidate.schedule), variant.candidate.statistics.cycles);
}

compute::Work workOf(const ir::Graph &region, const std::vector<bool> &inL2, const Target &target) {
  compute::Work work = compute::workOf(region, target);
  const auto isInL2 = [&](int argument) { return argument >= 0 && argument < count(inL2) && inL2[argument]; };
  for (compute::Dag &dag : work.dags)
    for (compute::Step &step : dag.steps)
      for (compute::Operand *operand : {&step.contraction.left, &step.contraction.right})
        operand->isInL2 = isInL2(operand->access.argument);
  return work;
}

/// The share of the runs that have the DAG's lengths.
struct WeighedDag {
  compute::Dag dag;
  double weight;
};

/// A longest prompt is taken to come with this many steps of the common lengths.
constexpr double kStepsPerPrompt = 63;

std::vector<WeighedDag> weighedDagsOf(const compute::Work &work, const Intervals &commonLengths) {
  const Intervals common = tiling::endingAt(work.ranges, commonLengths);
  std::vector<WeighedDag> dags;
  for (const compute::Dag &dag : work.dags) {
    dags.push_back({dag, common == work.ranges ? 1 : 1 / (kStepsPerPrompt + 1)});
    if (common != work.ranges)
      dags.push_back({compute::narrowed(dag, common), 1 - dags.back().weight});
  }
  return dags;
}

/// Tunes the DAGs of one kernel in turn.
class KernelBuilder {
public:
  KernelBuilder(const ir::Graph &region, const std::vector<bool> &inL2, const Target &target,
                Rankings &rankings)
      : work(workOf(region, inL2, target)), rankings_(rankings), inL2_(inL2),
        target_(target), compiled_{.constants = work.constants,
                                   .cycles = target.launchCycles(),
                                   .leastCycles = target.launchCycles(),
                                   .usefulMacs = usefulMacsOf(region)} {
    for (const auto &entry : work.ranges)
      compiled_.lengths.push_back(entry.first);
  }

  void add(const compute::Dag &dag, const tiling::Options &options) {
    std::vector<Candidate> ranked = rank(dag, options, effortFor(options, kToCompile));
    std::string &reason = reasons_.emplace_back((options.pin ? "pinned to " : "") + explain(ranked));
    compiled_.tilings.push_back(recordsOf(ranked));
    compiled_.work.addWork(ranked.front().statistics);
    compiled_.cycles += ranked.front().statistics.cycles - target_.launchCycles();
    // The vector cores of one cube core may both read a tile that only one of them writes.
    const tile::Kernel &best = ranked.front().kernel;
    for (const auto &[read, written] : compute::overwritableArguments(work.dags, dag))
      if (best.subBlocks == 1 && !best.buffers[read].isReadBeyondTiles)
        compiled_.overwritable.emplace_back(read, written);
    std::vector<tiling::Variant> variants = variantsOf(dag, std::move(ranked.front()), options);
    *compiled_.leastCycles += variants.front().candidate.statistics.cycles - target_.launchCycles();
    const tiling::Variant &common =
        *variantFor(variants, tiling::endingAt(dag.ranges, options.commonLengths));
    compiled_.isMostlyShort |= &common != &variants.back();
    compiled_.commonL1Bytes =
        std::max(compiled_.commonL1Bytes, common.candidate.footprint.bytes[isa::indexOf(isa::Memory::L1)]);
    for (tiling::Variant &variant : variants) {
      if (&variant != &variants.back())
        reason += explain(variant);
      for (tile::Kernel &part : variant.candidate.parts) {
        if (&variant != &common)
          compiled_.rareParts.insert(count(compiled_.parts));
        compiled_.parts.push_back(std::move(part));
      }
    }
  }

  CompiledKernel finish() && {
    compiled_.program = lower::lowerKernels(compiled_.parts, target_);
    compiled_.workspaceBytes = lower::workspaceBytesOf(compiled_.parts);
    compiled_.reason = join(reasons_, "; then ");
    return std::move(compiled_);
  }

  const compute::Work work;

private:
  std::vector<Candidate> rank(const compute::Dag &dag, const tiling::Options &options, const Effort &effort) {
    const Tuner tuner(work, dag, target_);
    if (searches_ < rankings_.size())
      return recalled(tuner, rankings_[searches_++]);
    std::vector<Candidate> candidates = tuner.shortlist(options, effort.forDag(dag));
    tuner.rankBySimulation(candidates, inL2_, effort.mostEvents);
    tuner.offerLoadsAhead(candidates, inL2_);
    if (!options.pin)
      tuner.offerExtraCores(candidates, inL2_);
    std::vector<RankedTiling> &ranking = rankings_.emplace_back();
    for (const Candidate &candidate : candidates)
      ranking.push_back({candidate.schedule, candidate.statistics.cycles, candidate.footprint.bytes});
    ++searches_;
    return candidates;
  }

  /// Only the best gets its kernel.
  std::vector<Candidate> recalled(const Tuner &tuner, const std::vector<RankedTiling> &ranking) const {
    std::vector<Candidate> candidates = {tuner.allocated(ranking.front().schedule)};
    tuner.rankBySimulation(candidates, inL2_, 1);
    for (const RankedTiling &other : std::span(ranking).subspan(1))
      candidates.push_back(
          {.schedule = other.schedule, .footprint = {other.bytes}, .statistics = {.cycles = other.cycles}});
    return candidates;
  }

  std::vector<tiling::Variant> variantsOf(const compute::Dag &dag, Candidate widest,
                                          const tiling::Options &options) {
    if (options.pin || options.level == tiling::Level::Quick)
      return {{dag.ranges, std::move(widest)}};
    const auto tune = [&](const compute::Dag &narrow, bool isCommon) {
      return rank(narrow, options, effortFor(options, isCommon ? kToCompile : kForVariants)).front();
    };
    const auto cyclesAt = [&](Candidate candidate, const Intervals &lengths) {
      timeCandidate(candidate, work.arguments, inL2_, target_, lengths);
      return candidate.statistics.cycles;
    };
    return tiling::findVariants(dag, std::move(widest), options.commonLengths, tune, cyclesAt);
  }

  Rankings &rankings_;
  size_t searches_ = 0;
  const std::vector<bool> &inL2_;
  const Target &target_;
  CompiledKernel compiled_;
  std::vector<std::string> reasons_;
};

} // namespace

CompiledKernel compileKernel(const ir::Graph &region, const std::vector<bool> &inL2, const Target &target,
                             tiling::Options options, const std::vector<tiling::Pin> &pins,
                             Rankings *rankings) {
  if (custom::holdsHandWritten(region) && !pins.empty())
    fail(ErrorCode::BadParameter, "a hand-written kernel has no tiling to pin");
  if (custom::holdsHandWritten(region))
    return custom::compileHandWritten(region, inL2, target, options);
  Rankings unkept;
  KernelBuilder builder(region, inL2, target, rankings ? *rankings : unkept);
  const std::vector<compute::Dag> &dags = builder.work.dags;
  if (!pins.empty() && pins.size() != dags.size())
    fail(ErrorCode::BadParameter, "the kernel has {} part(s), and {} tiling(s) are pinned", dags.size(),
         pins.size());
  for (int index = 0; index < count(dags); ++index) {
    if (!pins.empty())
      options.pin = pins[index];
    builder.add(dags[index], options);
  }
  return std::move(builder).finish();
}

bool KernelEstimate::isHopeless(double cyclesToBeat) const {
  return byFormula.cycles > kHopelessRatio * cyclesToBeat;
}

KernelEstimate estimateKernel(const ir::Graph &region, const std::vector<bool> &inL2, const Target &target,
                              const tiling::Options &options, double cyclesToBeat) {
  if (custom::holdsHandWritten(region)) {
    const CompiledKernel compiled = custom::compileHandWritten(region, inL2, target, options);
    return {{},
            FusionDecision::Cost{compiled.cycles, compiled.work.gmReadBytes + compiled.work.gmWriteBytes}};
  }
  const compute::Work work = workOf(region, inL2, target);
  const Effort &effort = effortFor(options, kToEstimate);
  KernelEstimate estimate{{.cycles = target.launchCycles(), .isByFormula = true}};
  for (const ir::Type &argument : work.arguments)
    estimate.byFormula.gmBytes += argument.storedBytes();
  const std::vector<WeighedDag> dags = weighedDagsOf(work, options.commonLengths);
  std::vector<std::pair<Tuner, std::vector<Candidate>>> shortlists;
  for (const auto &[dag, weight] : dags) {
    const Tuner tuner(work, dag, target);
    shortlists.emplace_back(tuner, tuner.shortlist(options, effort.forDag(dag)));
    estimate.byFormula.cycles += weight * shortlists.back().second.front().schedule.estimatedCycles;
  }
  if (estimate.isHopeless(cyclesToBeat))
    return estimate;
  FusionDecision::Cost &cost = estimate.simulated.emplace(FusionDecision::Cost{target.launchCycles()});
  for (int index = 0; index < count(dags); ++index) {
    auto &[tuner, candidates] = shortlists[index];
    tuner.rankBySimulation(candidates, inL2, effort.mostEvents);
    tuner.offerLoadsAhead(candidates, inL2);
    tuner.offerExtraCores(candidates, inL2);
    const sim::TaskStatistics &best = candidates.front().statistics;
    cost.cycles += dags[index].weight * (best.cycles - target.launchCycles());
    cost.gmBytes +=
        std::llround(dags[index].weight * static_cast<double>(best.gmReadBytes + best.gmWriteBytes));
  }
  return estimate;
}

} // namespace npuc
