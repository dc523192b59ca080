#include "tools/npuc/profile/tables.h"

#include "base/text.h"
#include "tools/npuc/csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace npuc::cli {
namespace {

using Columns = std::vector<std::pair<std::string, Json>>;

std::string cellOf(const Json &value) {
  if (value.is_number_float())
    return fmt::format("{:.6f}", value.get<double>());
  if (!value.is_string())
    return value.is_null() ? "" : value.dump();
  // A spreadsheet would run a cell that starts like a formula.
  const std::string text = printable(value.get<std::string>());
  return trim(text).find_first_of("=+-@") == 0 ? "'" + text : text;
}

std::string csvOf(const Columns &headings, const std::vector<Columns> &rows) {
  std::vector<CsvRow> lines(rows.size() + 1);
  for (const auto &column : headings)
    lines.front().cells.push_back(column.first);
  for (size_t row = 0; row < rows.size(); ++row)
    for (const auto &column : rows[row])
      lines[row + 1].cells.push_back(cellOf(column.second));
  return formatCsv(lines);
}

std::string taskTypeOf(Json &kernel) {
  if (kernel["engine"] == "aicpu")
    return "AI_CPU";
  return kernel["vector_cores"] == 0                 ? "AI_CORE"
         : kernel["vector_cores"] == kernel["cores"] ? "AI_VECTOR_CORE"
                                                     : "MIX_AIC";
}

std::string listOf(const Json &items, const char *key = nullptr) {
  std::vector<std::string> parts;
  for (const Json &item : items) {
    const Json &value = key ? item[key] : item;
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    parts.push_back(value.is_array() ? text.substr(1, text.size() - 2) : text);
  }
  return join(parts, ";");
}

/// Of a null kernel, only the headings have a meaning.
Columns summaryOf(Json kernel, int64_t task) {
  Json &ratios = kernel["ratios"];
  const bool readsL2 = kernel["l2_read_bytes"] > 0;
  const bool isMixed = taskTypeOf(kernel) == "MIX_AIC" && !kernel["cores"].is_null();
  return {
      {"Op Name", kernel["name"]},
      {"OP Type", kernel["op"]},
      {"Task Type", taskTypeOf(kernel)},
      {"Task ID", task},
      {"Stream ID", kernel["stream"]},
      {"Task Start Time(us)", kernel["start_us"]},
      {"Task Duration(us)", kernel["time_us"]},
      {"Block Num",
       isMixed ? Json(kernel["cores"].get<int>() - kernel["vector_cores"].get<int>()) : kernel["cores"]},
      {"Input Shapes", listOf(kernel["inputs"], "shape")},
      {"Input Data Types", listOf(kernel["inputs"], "dtype")},
      {"Input Formats", listOf(kernel["inputs"], "format")},
      {"Output Shapes", listOf(kernel["outputs"], "shape")},
      {"Output Data Types", listOf(kernel["outputs"], "dtype")},
      {"Output Formats", listOf(kernel["outputs"], "format")},
      {"mac_ratio", ratios["cube"]},
      {"vec_ratio", ratios["vector"]},
      {"scalar_ratio", ratios["scalar"]},
      {"mte1_ratio", ratios["mte1"]},
      {"mte2_ratio", ratios["mte2"]},
      {"mte3_ratio", ratios["mte3"]},
      {"fixpipe_ratio", ratios["fix"]},
      {"useful_macs", kernel["useful_macs"]},
      {"issued_macs", kernel["issued_macs"]},
      {"dma_stall_time(us)", kernel["dma_stall_us"]},
      {"buffer_stall_time(us)", kernel["buffer_stall_us"]},
      {"gm_read_bytes", kernel["gm_read_bytes"]},
      {"gm_write_bytes", kernel["gm_write_bytes"]},
      {"dram_bytes", kernel["dram_bytes"]},
      {"l2_hit_bytes", kernel["l2_hit_bytes"]},
      {"l2_hit_ratio",
       readsL2 ? Json(kernel["l2_hit_bytes"].get<double>() / kernel["l2_read_bytes"].get<double>()) : Json()},
      {"core_imbalance", kernel["imbalance"]},
      {"workspace_bytes", kernel["workspace_bytes"]},
      {"floor_time(us)", kernel["floor_us"]},
      {"verdict", kernel["verdict"]},
      {"onnx_nodes", listOf(kernel["nodes"])},
      {"conversions", listOf(kernel["conversions"])}};
}

struct Statistic {
  std::pair<std::string, std::string> type;
  std::vector<double> times = {0};

  double total() const { return std::reduce(times.begin(), times.end()); }
};

Columns statisticOf(const Statistic &statistic, double all) {
  return {{"OP Type", statistic.type.first},
          {"Core Type", statistic.type.second},
          {"Count", statistic.times.size()},
          {"Total Time(us)", statistic.total()},
          {"Min Time(us)", std::ranges::min(statistic.times)},
          {"Avg Time(us)", statistic.total() / static_cast<double>(statistic.times.size())},
          {"Max Time(us)", std::ranges::max(statistic.times)},
          {"Ratio(%)", 100 * statistic.total() / all}};
}

} // namespace

std::string summaryCsv(const Json &profile) {
  std::vector<Columns> rows;
  for (const Json &kernel : profile["kernels"])
    rows.push_back(summaryOf(kernel, std::ssize(rows)));
  return csvOf(summaryOf({}, 0), rows);
}

std::string statisticCsv(const Json &profile) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> times;
  double all = 0;
  for (Json kernel : profile["kernels"])
    all += times[{kernel["op"], taskTypeOf(kernel)}].emplace_back(kernel["time_us"].get<double>());
  std::vector<Statistic> statistics;
  statistics.reserve(times.size());
  for (const auto &entry : times)
    statistics.push_back({entry.first, entry.second});
  std::ranges::stable_sort(statistics, std::greater(), &Statistic::total);
  std::vector<Columns> rows;
  rows.reserve(statistics.size());
  for (const Statistic &statistic : statistics)
    rows.push_back(statisticOf(statistic, all));
  return csvOf(statisticOf({}, 1), rows);
}

} // namespace npuc::cli
