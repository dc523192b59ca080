#include "api/pins.h"

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace npuc {
namespace {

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

std::map<std::string, std::vector<tiling::Pin>> readPins(const std::string &path) {
  const Json object = parseJson(readText(path), /*throwsOnSyntax=*/false);
  if (!object.is_object())
    fail(ErrorCode::Syntax, "'{}' is not a JSON object from kernels to their tilings", path);
  std::map<std::string, std::vector<tiling::Pin>> pins;
  for (const auto &entry : object.items())
    pins[entry.key()] =
        withContext([&] { return fmt::format("the pin of {} in '{}'", quote(entry.key()), path); },
                    [&] { return pinsOf(entry.value()); });
  return pins;
}

} // namespace npuc
