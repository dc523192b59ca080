#include "tools/npuc/flags.h"

#include "base/error.h"
#include "base/text.h"
#include "tools/npuc/atc_flags.h"
#include "tools/npuc/declare_flags.h"

#include <CLI/CLI.hpp>

namespace npuc::cli {
namespace {

CommandHelp describe(const CLI::App &app) {
  CommandHelp command{app.get_name(), app.get_description(), app.get_footer()};
  for (const CLI::Option *option : app.get_options()) {
    CommandHelp::Flag flag{.description = option->get_description(),
                           .group = option->get_group(),
                           .byDefault = option->get_default_str(),
                           .takesValue = option->get_items_expected_max() > 0,
                           .isRepeatable = option->get_items_expected_max() > 1};
    flag.names = option->nonpositional() ? split(option->get_name(false, true), ',')
                                         : std::vector{option->get_name(true)};
    (option->nonpositional() ? command.flags : command.operands).push_back(std::move(flag));
  }
  for (const CLI::App *verb : app.get_subcommands({}))
    command.commands.push_back(describe(*verb));
  return command;
}

/// The innermost command that was named, and the words that name it.
std::pair<const CLI::App *, std::string> chosenCommand(const CLI::App &app) {
  if (app.get_subcommands().empty())
    return {&app, app.get_name()};
  const auto [command, words] = chosenCommand(*app.get_subcommands().front());
  return {command, app.get_name() + " " + words};
}

std::string explainUnexpected(const CLI::App &app) {
  const std::vector<std::string> extras = app.remaining(true);
  const auto flag =
      std::ranges::find_if(extras, [](const std::string &word) { return word.starts_with('-'); });
  const std::string &unexpected = flag == extras.end() ? extras.at(0) : *flag;
  const std::string name = unexpected.substr(0, unexpected.find('='));
  if (const std::optional<std::string> advice = adviceOnAtcFlag(name))
    return fmt::format("atc's {} is not supported: {}", unexpected, *advice);
  const CommandHelp help = describe(*chosenCommand(app).first);
  std::vector<std::string> known;
  for (const CommandHelp::Flag &other : help.flags)
    known.push_back(other.names.back());
  for (const CommandHelp &verb : help.commands)
    known.push_back(verb.name);
  return fmt::format("{} was not expected{}", unexpected, suggestion(name, known));
}

/// An unset variable of a script. CLI11 would read `--flag ""` as no flag, and give `--flag=` the next word.
void refuseEmptyValues(const std::vector<std::string> &arguments) {
  std::string previous = "npuc";
  for (const std::string &word : arguments) {
    if (word.empty())
      fail(ErrorCode::Usage, "the argument after {} is empty", printable(previous));
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      fail(ErrorCode::Usage, "{} has no value: give one, or leave the flag out", printable(word));
    previous = word;
  }
}

} // namespace

std::optional<Request> parseCommandLine(std::vector<std::string> arguments, std::ostream &out) {
  refuseEmptyValues(arguments);
  Request request;
  arguments = asCompileCommand(std::move(arguments));
  const std::unique_ptr<CLI::App> app = declareFlags(request, arguments.empty() ? "" : arguments.front());
  try {
    std::ranges::reverse(arguments);
    app->parse(arguments);
  } catch (const CLI::Success &helpOrVersion) {
    app->exit(helpOrVersion, out);
    return std::nullopt;
  } catch (const CLI::ParseError &error) {
    // An unknown flag is the cause of whatever its value then upsets.
    const bool isUnexpected = !app->remaining(true).empty();
    fail(ErrorCode::Usage, "{}\n  see '{} --help'",
         printable(isUnexpected ? explainUnexpected(*app) : error.what()), chosenCommand(*app).second);
  }
  if (app->get_subcommands().empty())
    fail(ErrorCode::Usage, "no command was given\n\n{}", trim(app->help()));
  const CLI::App &command = *app->get_subcommands().front();
  request.command = command.get_name();
  request.verb = command.get_subcommands().empty() ? "" : command.get_subcommands().front()->get_name();
  applyAtcFlags(request);
  return request;
}

CommandHelp describeCommands() {
  Request unused;
  return describe(*declareFlags(unused));
}

} // namespace npuc::cli
