#pragma once

#include <string_view>

namespace npuc {

/// Each shows what those before it do.
enum class LogLevel { Silent, Notes, Progress };

/// Logs go to standard error. At first, notes are shown.
void setLogLevel(LogLevel level);
void logProgress(std::string_view message);
/// Many nodes or samples may give cause for the same note, so each is shown once until `forgetNotes`.
void logNote(std::string_view message);
void forgetNotes();

} // namespace npuc
