#include "tools/npuc/tilings.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "tools/npuc/json.h"

#include <fmt/format.h>

namespace npuc::cli {
namespace {

constexpr std::array kShown = {isa::Memory::L1, isa::Memory::L0A, isa::Memory::L0B, isa::Memory::L0C,
                               isa::Memory::UB};

std::string tableOf(const std::vector<Artifact::Tiling> &tilings, const Target &target) {
  std::vector<std::string> headings = {"", ">simulated cycles"};
  for (const isa::Memory memory : kShown)
    headings.push_back(">" + name(memory));
  headings.emplace_back("pin");
  Table table(headings);
  for (const Artifact::Tiling &tiling : tilings) {
    std::vector<std::string> cells = {&tiling == tilings.data() ? "*" : "",
                                      fmt::format("{:.0f}", tiling.cycles)};
    for (const isa::Memory memory : kShown) {
      const auto bytes = static_cast<double>(tiling.bytes[isa::indexOf(memory)]);
      cells.push_back(
          bytes == 0 ? ""
                     : fmt::format("{:.0f}%", 100 * bytes / static_cast<double>(target.capacity(memory))));
    }
    cells.push_back(tiling.pin);
    table.addRow(cells);
  }
  return table.str();
}

std::vector<tiling::Pin> pinsOf(const Json &entry) {
  std::vector<tiling::Pin> pins;
  for (const Json &text : entry.is_array() && !entry.empty() ? entry : Json::array({entry})) {
    if (!text.is_string())
      fail(ErrorCode::Syntax, "a pin is a string such as \"tile=[8,64]\", or a list of them");
    pins.push_back(tiling::Pin::parse(text.get<std::string>()));
  }
  return pins;
}

} // namespace

std::string tilingReport(const Artifact &artifact) {
  std::string text;
  for (int index = 0; index < count(artifact.kernels); ++index) {
    const Artifact::Kernel &kernel = artifact.kernels[index];
    for (int part = 0; part < count(kernel.tilings); ++part) {
      if (kernel.tilings[part].empty())
        continue;
      const std::string which = kernel.tilings.size() > 1 ? fmt::format(", part {}", part + 1) : "";
      text += fmt::format("kernel {} {}{}: {}\n{}\n", index, printable(quote(kernel.name)), which,
                          printable(kernel.tilings[part].front().description),
                          tableOf(kernel.tilings[part], artifact.target));
    }
  }
  return text;
}

std::map<std::string, std::vector<tiling::Pin>> readPins(const std::string &path) {
  const Blob file = readFile(path);
  const Json object = Json::parse(file.text(), nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  if (!object.is_object())
    fail(ErrorCode::Syntax, "'{}' is not a JSON object from kernels to their tilings", path);
  std::map<std::string, std::vector<tiling::Pin>> pins;
  for (const auto &entry : object.items())
    pins[entry.key()] =
        withContext([&] { return fmt::format("the pin of {} in '{}'", quote(entry.key()), path); },
                    [&] { return pinsOf(entry.value()); });
  return pins;
}

} // namespace npuc::cli
