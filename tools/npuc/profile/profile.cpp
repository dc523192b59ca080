#include "tools/npuc/profile/profile.h"

#include "base/files.h"
#include "base/text.h"
#include "tools/npuc/profile/profile_json.h"
#include "tools/npuc/profile/tables.h"
#include "tools/npuc/profile/trace.h"

#include <fmt/format.h>

#include <algorithm>

namespace npuc {
std::vector<EmbeddedFile> embeddedReportFiles();
}

namespace npuc::cli {
namespace {

/// One file that needs no other: the page with its styles, its data and its scripts.
std::string reportOf(const Json &profile) {
  std::string page;
  std::string styles;
  std::string scripts;
  for (const EmbeddedFile &file : embeddedReportFiles())
    (file.name.ends_with(".html") ? page : file.name.ends_with(".css") ? styles : scripts) += file.text;
  // No name can then end the script that holds the data.
  const std::string data =
      join(split(profile.dump(-1, ' ', false, Json::error_handler_t::replace), '<'), "\\u003c");
  return fmt::format(fmt::runtime(page), fmt::arg("styles", styles), fmt::arg("data", data),
                     fmt::arg("scripts", scripts));
}

std::string lossesAsText(const Json &profile) {
  std::string text = fmt::format("\nthe roofline floor is {:.2f} us; the largest losses against it:\n",
                                 profile["floor_us"].get<double>());
  for (const Json &loss : profile["losses"])
    text += fmt::format("{:10.2f} us  {}\n{:15}{}\n", loss["lost_us"].get<double>(),
                        printable(loss["what"].get<std::string>()), "",
                        printable(loss["advice"].get<std::string>()));
  return text;
}

} // namespace

std::string writeProfile(const Artifact &artifact, const RunResult &result, const std::string &model,
                         const std::filesystem::path &folder) {
  Json profile = profileAsJson(artifact, result);
  profile["model"] = std::filesystem::path(model).filename().string();
  createFolder(folder);
  writeFile(folder / "op_summary.csv", summaryCsv(profile));
  writeFile(folder / "op_statistic.csv", statisticCsv(profile));
  writeFile(folder / "trace.json", traceAsJson(artifact, result));
  writeFile(folder / "profile.json", render(profile));
  writeFile(folder / "report.html", reportOf(profile));
  return lossesAsText(profile) + fmt::format("report: {}\n", printable((folder / "report.html").string()));
}

} // namespace npuc::cli
