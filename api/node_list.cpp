#include "api/node_list.h"

#include "base/error.h"
#include "base/files.h"
#include "base/scanner.h"
#include "base/text.h"

namespace npuc {
namespace {

std::string quotedNameIn(const std::string &line) {
  Scanner scanner(line);
  std::string name = scanner.quoted();
  if (!scanner.atEnd())
    fail(ErrorCode::Syntax, "more follows the name {}; put one name on each line", quote(name));
  return name;
}

std::string nameIn(const std::string &line) {
  if (trim(line).starts_with('"'))
    return quotedNameIn(line);
  const std::string name = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
  return name.starts_with('#') ? "" : name;
}

} // namespace

std::vector<std::string> readNodeList(const std::string &path) {
  std::vector<std::string> names;
  for (const std::string &line : split(readText(path), '\n'))
    names.push_back(withContext([&] { return path; }, [&] { return nameIn(line); }));
  std::erase(names, "");
  return names;
}

void writeNodeList(const std::string &path, const std::string &heading,
                   const std::vector<std::string> &names) {
  std::string text = "# " + heading + "\n";
  for (const std::string &name : names) {
    const bool isPlain = quote(name) == '"' + name + '"' && nameIn(name) == name;
    text += (isPlain ? name : quote(name)) + "\n";
  }
  writeFile(path, text);
}

} // namespace npuc
