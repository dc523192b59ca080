#include "tools/npuc/profile/losses.h"

#include "base/arithmetic.h"
#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace npuc::cli {
namespace {

constexpr int kMostLosses = 5;

double lossOf(const Json &kernel) {
  return kernel["time_us"].get<double>() - kernel["floor_us"].get<double>();
}

std::string askWhy(const Json &kernel) {
  if (kernel["nodes"].empty())
    return "npuc inspect --fusion says why it is not part of a neighbour";
  return fmt::format("npuc inspect --why={} says why it is not part of a neighbour",
                     shellQuote(kernel["nodes"][0].get<std::string>()));
}

/// Later operands may be small tables, such as scales.
bool readsFp32(const Json &kernel) {
  return !kernel["inputs"].empty() && kernel["inputs"][0]["dtype"] == "f32";
}

std::string adviceOnCopies(const Json &kernel) {
  const bool waitsForDram = kernel["dram_share"] > 0.6;
  if (waitsForDram && kernel["maps_crowd_l2"].get<bool>())
    return "its maps spill from L2 to DRAM; try a smaller batch or image, or narrower types";
  if (waitsForDram)
    return "it waits for weights or inputs from DRAM; try a larger batch, which shares the weights";
  if (kernel["useful_macs"] > 0)
    return "its tiles are too small to hide their loads from L2; try a larger batch, or see npuc inspect "
           "--tiling";
  return "it only streams through GM; " + askWhy(kernel);
}

std::string adviceFor(const Json &kernel) {
  const auto verdict = kernel["verdict"].get<std::string>();
  if (verdict == "aicpu")
    return "it runs " + join(kernel["reasons"].get<std::vector<std::string>>()) +
           "; try another type or operator there, or cut it off with --outputs";
  if (kernel["useful_macs"] == 0 && !kernel["conversions"].empty() &&
      (kernel["nodes"].empty() || kernel["op"] == "Convert"))
    return kernel["conversions"][0].get<std::string>() +
           "; try fewer transposes there, or fp16 for the model's own inputs and outputs";
  if (verdict == "launch")
    return "it is over about as soon as it starts; try a larger batch; " + askWhy(kernel);
  if (verdict == "padding")
    return fmt::format(
        "{:.0f}% of the cube's work is padding; try rows, channels and group widths that are multiples of 16",
        100 * (1 - kernel["useful_macs"].get<double>() / kernel["issued_macs"].get<double>()));
  if (verdict == "imbalance")
    return fmt::format("the cores idle for {:.0f}% of the time; try a larger batch, or pin a smaller tile "
                       "from npuc inspect --tiling",
                       100 * kernel["imbalance"].get<double>());
  if (verdict == "dma")
    return adviceOnCopies(kernel);
  if (verdict == "scalar")
    return "its copies or vector instructions are too short; try a last axis that is longer, and a multiple "
           "of 32 bytes";
  if (verdict == "vector")
    return readsFp32(kernel)
               ? "the vector pipe reads fp32, at half the rate of fp16; try --precision fp16 or auto"
               : "the vector pipe is the limit; try a cheaper activation, norm or pool";
  return "the cube is the limit, and the rest is filling and draining it; try a larger batch, or -O2";
}

std::string describeGroup(const Json &worst, int launches) {
  const auto verdict = worst["verdict"].get<std::string>();
  const std::string name = quote(worst["name"].get<std::string>());
  return fmt::format("{} {}, {}: {}{}", launches, worst["op"].get<std::string>(),
                     verdict == "aicpu" ? "on the AI CPU" : "bound by " + verdict,
                     launches > 1 ? "above all " : "", name);
}

} // namespace

Json largestLosses(const Json &kernels) {
  struct Group {
    double lost = 0;
    std::vector<int> launches;
  };
  std::map<std::pair<std::string, std::string>, Group> byCause;
  for (int launch = 0; launch < count(kernels); ++launch) {
    Group &group = byCause[{kernels[launch]["op"], kernels[launch]["verdict"]}];
    group.lost += lossOf(kernels[launch]);
    group.launches.push_back(launch);
  }
  std::vector<Group> groups;
  groups.reserve(byCause.size());
  for (auto &entry : byCause)
    groups.push_back(std::move(entry.second));
  std::ranges::stable_sort(groups, std::greater(), &Group::lost);
  groups.resize(std::min(count(groups), kMostLosses));

  Json losses = Json::array();
  for (const Group &group : groups) {
    const int worst =
        std::ranges::max(group.launches, {}, [&](int launch) { return lossOf(kernels[launch]); });
    losses.push_back({{"lost_us", group.lost},
                      {"verdict", kernels[worst]["verdict"]},
                      {"worst", worst},
                      {"what", describeGroup(kernels[worst], count(group.launches))},
                      {"advice", adviceFor(kernels[worst])}});
  }
  return losses;
}

} // namespace npuc::cli
