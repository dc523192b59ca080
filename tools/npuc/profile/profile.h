#pragma once

#include "runtime/session.h"

#include <filesystem>

namespace npuc::cli {

/// Writes op_summary.csv, op_statistic.csv, trace.json, profile.json and report.html. Returns the
/// largest losses, for the terminal.
std::string writeProfile(const Artifact &artifact, const RunResult &result, const std::string &model,
                         const std::filesystem::path &folder);

} // namespace npuc::cli
