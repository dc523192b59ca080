#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "compiler/kernel/cpu_kernel.h"
#include "runtime/artifact_file.h"
#include "runtime/model_values.h"
#include "tools/npuc/commands.h"
#include "tools/npuc/json.h"
#include "tools/npuc/json_reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace npuc::cli {
namespace {

struct Launch {
  std::string name;
  std::vector<std::string> nodes;
  std::string verdict;
  double microseconds;
  uint64_t dramBytes;
};

struct Run {
  std::string target;
  double microseconds;
  std::vector<Launch> launches;
};

Json jsonOfRun(const std::filesystem::path &path) {
  if (!isArtifactFile(path)) {
    // Not `readText`, whose advice on encodings would mislead whoever gave a model.
    const Blob file = readFile(std::filesystem::is_directory(path) ? path / "profile.json" : path);
    requireWithin(Limit::TextBytes, file.size());
    return parseJson(file.text());
  }
  const Artifact artifact = loadArtifact(path, checkCpuCall);
  return Json::parse(runAsJson(artifact, runArtifact(artifact, {}, {.values = false})));
}

/// A time or a count of bytes. The bound is far above any run's, and leaves room for sums.
double amountOf(const Json &object, const std::string &key, const std::string &path) {
  constexpr double kMost = 1e14;
  const double amount = object.at(key);
  if (amount < 0 || amount > kMost)
    fail(ErrorCode::Syntax, "'{}' has a {} of {}, which no run gives", path, key, amount);
  return amount;
}

Run readRun(const std::string &path) {
  try {
    const Json profile = jsonOfRun(path);
    Run run{profile.at("target"), amountOf(profile, "time_us", path)};
    for (const Json &kernel : profile.at("kernels"))
      run.launches.push_back({kernel.at("name"), kernel.at("nodes"), kernel.at("verdict"),
                              amountOf(kernel, "time_us", path),
                              static_cast<uint64_t>(amountOf(kernel, "dram_bytes", path))});
    return run;
  } catch (const Json::exception &error) {
    fail(ErrorCode::Syntax, "'{}' is neither an artifact nor a profile: {}", path, printable(error.what()));
  }
}

/// What one run spends on the nodes of a match.
struct Side {
  int kernels = 0;
  double microseconds = 0;
  uint64_t dramBytes = 0;
  std::set<std::string> verdicts;
};

/// The fewest kernels of both runs that implement the same nodes.
struct Match {
  std::vector<std::string> nodes;
  std::array<Side, 2> sides;

  double change() const { return sides[1].microseconds - sides[0].microseconds; }
};

class Matcher {
public:
  explicit Matcher(const std::array<Run, 2> &runs) : runs_(runs) {
    for (const Run &run : runs) {
      for (const Launch &launch : run.launches) {
        const std::vector<std::string> keys = keysOf(launch);
        for (const std::string &key : keys)
          parents_[rootOf(key)] = rootOf(keys.front());
      }
    }
  }

  /// The largest changes first.
  std::vector<Match> matches() {
    std::map<std::string, Match> byRoot;
    std::set<std::string> listed;
    for (int side = 0; side < count(runs_); ++side) {
      for (const Launch &launch : runs_[side].launches) {
        const std::vector<std::string> keys = keysOf(launch);
        Match &match = byRoot[rootOf(keys.front())];
        std::ranges::copy_if(keys, std::back_inserter(match.nodes),
                             [&](const std::string &key) { return listed.insert(key).second; });
        Side &own = match.sides[side];
        ++own.kernels;
        own.microseconds += launch.microseconds;
        own.dramBytes += launch.dramBytes;
        own.verdicts.insert(launch.verdict);
      }
    }
    std::vector<Match> all;
    all.reserve(byRoot.size());
    for (auto &entry : byRoot)
      all.push_back(std::move(entry.second));
    std::ranges::stable_sort(all, std::greater(),
                             [](const Match &match) { return std::abs(match.change()); });
    return all;
  }

private:
  /// An inserted conversion has no nodes, and goes by what it converts.
  static std::vector<std::string> keysOf(const Launch &launch) {
    if (!launch.nodes.empty())
      return launch.nodes;
    return {parseSliceName(launch.name.substr(0, launch.name.rfind('#'))).value};
  }

  std::string rootOf(std::string key) {
    while (parents_.try_emplace(key, key).first->second != key)
      key = parents_[key] = parents_[parents_[key]];
    return key;
  }

  const std::array<Run, 2> &runs_;
  std::map<std::string, std::string> parents_;
};

std::string asJson(const std::array<Run, 2> &runs, const std::vector<Match> &matches) {
  const auto sideOf = [](const Side &side) {
    return Json{{"kernels", side.kernels},
                {"time_us", side.microseconds},
                {"dram_bytes", side.dramBytes},
                {"verdicts", side.verdicts}};
  };
  const auto totalOf = [](const Run &run) {
    return Json{{"target", run.target}, {"kernels", run.launches.size()}, {"time_us", run.microseconds}};
  };
  Json entries = Json::array();
  for (const Match &match : matches)
    entries.push_back({{"nodes", match.nodes},
                       {"before", sideOf(match.sides[0])},
                       {"after", sideOf(match.sides[1])},
                       {"change_us", match.change()}});
  return render({{"before", totalOf(runs[0])}, {"after", totalOf(runs[1])}, {"matches", entries}});
}

std::string verdictsOf(const Side &side) {
  return side.kernels == 0 ? "none" : join({side.verdicts.begin(), side.verdicts.end()}, "+");
}

std::string asText(const std::array<Run, 2> &runs, std::vector<Match> matches, int limit) {
  const int all = count(matches);
  std::erase_if(matches, [](const Match &match) {
    return std::abs(match.change()) < 0.005 && match.sides[0].kernels == match.sides[1].kernels;
  });
  Table table({">change us", ">before", ">after", "kernels", "verdict", "ONNX nodes"});
  for (int index = 0; index < std::min(count(matches), limit); ++index) {
    const auto &[nodes, sides] = matches[index];
    table.addRow({fmt::format("{:+.2f}", matches[index].change()),
                  fmt::format("{:.2f}", sides[0].microseconds), fmt::format("{:.2f}", sides[1].microseconds),
                  fmt::format("{} -> {}", sides[0].kernels, sides[1].kernels),
                  verdictsOf(sides[0]) + " -> " + verdictsOf(sides[1]),
                  nodes.front() + (nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "")});
  }
  return (matches.empty() ? "" : table.str() + "\n") +
         fmt::format("{} of {} groups of nodes changed\nsimulated: {:.2f} us in {} kernels on {}, then "
                     "{:.2f} us in {} kernels on {}\n",
                     matches.size(), all, runs[0].microseconds, runs[0].launches.size(),
                     printable(runs[0].target), runs[1].microseconds, runs[1].launches.size(),
                     printable(runs[1].target));
}

} // namespace

std::string diffCommand(const DiffArguments &arguments) {
  const std::array<Run, 2> runs = {readRun(arguments.before), readRun(arguments.after)};
  const std::vector<Match> matches = Matcher(runs).matches();
  return arguments.json ? asJson(runs, matches) : asText(runs, matches, arguments.limit);
}

} // namespace npuc::cli
