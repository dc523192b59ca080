#include "tools/npuc/completion.h"

#include "base/text.h"
#include "passes/options.h"

#include <fmt/format.h>

namespace npuc::cli {
namespace {

/// A branch of a shell `case` for each command, with the words that may follow it.
std::string wordsByCommand(const CommandHelp &command, const std::string &path) {
  std::vector<std::string> verbs;
  std::string branches;
  for (const CommandHelp &verb : command.commands) {
    verbs.push_back(verb.name);
    branches += wordsByCommand(verb, path + verb.name + " ");
  }
  std::vector<std::string> flags;
  for (const CommandHelp::Flag &flag : command.flags)
    flags.push_back(flag.names.back());
  return branches +
         fmt::format("  '{}'*) commands='{}' flags='{}' ;;\n", path, join(verbs, " "), join(flags, " "));
}

} // namespace

std::string bashCompletion(const CommandHelp &program) {
  return fmt::format(R"script(_npuc() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} commands flags choices
  case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  case ${{COMP_WORDS[COMP_CWORD-1]}} in
  --target) choices='{}' ;;
  --precision) choices='{} auto' ;;
  --disable) choices='{}' ;;
  *) [[ $word == -* ]] && choices=$flags || choices=$commands ;;
  esac
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _npuc npuc
)script",
                     wordsByCommand(program, ""), join(builtInTargetNames(), " "),
                     join(precisionNames(), " "), join(optimizationNames(), " "));
}

} // namespace npuc::cli
