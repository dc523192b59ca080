#include "base/files.h"
#include "base/limits.h"
#include "support/checks.h"
#include "support/commands.h"
#include "tools/npuc/flags.h"

using namespace npuc;
using namespace npuc::test;

TEST_CASE("the docs list the error codes as the table has them", "[docs]") {
  checkContains(readText(NPUC_SOURCE_DIR "/docs/errors.md"), succeeds({"errors", "--markdown"}));
  checkContains(succeeds({"errors", "E500002"}), "Race");
  checkRefused({"errors", "E123456"}, 1, "error[E200004]", "E123456");
}

TEST_CASE("every flag is in the docs, the completion and the man page", "[docs]") {
  std::string docs;
  for (const std::filesystem::path &page : std::filesystem::directory_iterator(NPUC_SOURCE_DIR "/docs"))
    docs += page.extension() == ".md" ? readText(page) : "";
  const std::string completion = succeeds({"completion"});
  std::string manual = succeeds({"manual"});
  std::erase(manual, '\\');
  for (const cli::CommandHelp &command : cli::describeCommands().commands) {
    for (const cli::CommandHelp::Flag &flag : command.flags) {
      const std::string &spelling = flag.names.back();
      INFO(command.name << " " << spelling);
      CHECK(completion.find(spelling) != std::string::npos);
      const auto isIn = [&](const std::string &text) {
        return spelling == "--help" || text.find(spelling) != std::string::npos ||
               text.find(flag.names.front() + " ") != std::string::npos;
      };
      CHECK(isIn(manual));
      CHECK(isIn(docs));
    }
  }
}
