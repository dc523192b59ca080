#include "compiler/fusion/rule.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler/fusion/rule_reader.h"
#include "compiler/fusion/spelling.h"
#include "compiler/fusion/switches.h"
#include "compiler/onnx/importer.h"

#include <algorithm>
#include <set>

namespace npuc {
std::vector<EmbeddedFile> embeddedRules();
}

namespace npuc::fusion {
namespace {

namespace fs = std::filesystem;

void append(std::vector<Rule> &rules, const std::vector<Rule> &more) {
  rules.insert(rules.end(), more.begin(), more.end());
}

std::string unknownOp(const std::string &given, const std::vector<std::string> &others) {
  std::vector<std::string> known = opSpellings();
  known.insert(known.end(), others.begin(), others.end());
  return fmt::format("unknown op '{}'{}", given, suggestion(given, known));
}

/// A name that is no operator must be what some rule calls its fused node. That rule may come later,
/// or in another file, so this waits until all are read.
void requireKnownOps(const std::vector<Rule> &rules, std::vector<Rule> visible) {
  append(visible, rules);
  std::vector<std::string> kinds = onnx_io::supportedOperators();
  kinds.insert(kinds.end(), kAutomaticFusions.begin(), kAutomaticFusions.end());
  for (const Rule &rule : visible)
    kinds.push_back(rule.replaceWith);
  for (const Rule &rule : rules)
    for (const Pattern &pattern : rule.patterns)
      for (const Entry &entry : pattern.entries)
        for (const std::string &given : entry.opNames)
          if (opsCalled(given).empty() && std::ranges::count(kinds, given) == 0)
            fail(ErrorCode::BadRule, "{}:{}: {}", printable(rule.file), entry.line,
                 printable(unknownOp(given, kinds)));
}

/// Reports and switches know a rule by its name alone.
void requireDistinctNames(const std::vector<Rule> &rules) {
  for (const Rule &rule : rules)
    if (const Rule &first = *std::ranges::find(rules, rule.name, &Rule::name); &first != &rule)
      fail(ErrorCode::BadRule,
           "{}:{}: the rule at {}:{} is also called '{}'; give one of them another 'name'",
           printable(rule.file), rule.line, printable(first.file), first.line, printable(rule.name));
}

std::vector<fs::path> ruleFilesAt(const fs::path &path) {
  std::error_code error;
  if (!fs::is_directory(path, error))
    return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry &entry : fs::directory_iterator(path, error)) {
    const fs::path extension = entry.path().extension();
    const bool isHidden = entry.path().filename().string().starts_with('.');
    if (!isHidden && (extension == ".yaml" || extension == ".yml" || extension == ".json"))
      files.push_back(entry.path());
  }
  if (error)
    fail(ErrorCode::Io, "cannot read the folder {}: {}", quote(path.string()), error.message());
  if (files.empty())
    fail(ErrorCode::BadRule, "the folder {} holds no .yaml, .yml or .json file", quote(path.string()));
  std::ranges::sort(files);
  return files;
}

} // namespace

std::vector<Rule> parseRules(std::string_view text, const std::string &file, const std::vector<Rule> &known) {
  std::vector<Rule> rules = readRules(text, file);
  std::vector<Rule> visible = builtInRules();
  append(visible, known);
  requireKnownOps(rules, std::move(visible));
  requireDistinctNames(rules);
  return rules;
}

const std::vector<Rule> &builtInRules() {
  static const std::vector<Rule> all = [] {
    std::vector<Rule> rules;
    for (const EmbeddedFile &file : embeddedRules())
      append(rules, readRules(file.text, std::string(file.name)));
    for (Rule &rule : rules)
      rule.isBuiltIn = true;
    requireKnownOps(rules, {});
    requireDistinctNames(rules);
    return rules;
  }();
  return all;
}

std::vector<Rule> loadRules(const std::vector<std::string> &paths) {
  std::vector<Rule> rules;
  std::set<fs::path> seen;
  for (const std::string &path : paths)
    for (const fs::path &file : ruleFilesAt(path))
      if (seen.insert(file.lexically_normal()).second)
        append(rules, readRules(readText(file), file.string()));
  requireKnownOps(rules, builtInRules());
  requireDistinctNames(rules);
  for (const Rule &rule : builtInRules())
    if (std::ranges::count(rules, rule.name, &Rule::name) == 0)
      rules.push_back(rule);
  return rules;
}

} // namespace npuc::fusion
