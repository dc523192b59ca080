#include "tools/npuc/model_flags.h"

#include "api/node_list.h"
#include "api/prepare.h"
#include "base/error.h"
#include "base/text.h"
#include "tools/npuc/accuracy/auto_precision.h"
#include "tools/npuc/overwrite.h"

#include <cmath>

namespace npuc::cli {
namespace {

constexpr const char *kAuto = "auto";

void requireCalibrationFlags(const ModelArguments &arguments) {
  if (!std::isfinite(arguments.tolerance) || arguments.tolerance < 0)
    fail(ErrorCode::Usage, "the tolerance must be a finite number, and not negative");
  if (arguments.precision == kAuto && arguments.calibration.empty())
    fail(ErrorCode::Usage,
         "--precision auto needs inputs to measure on: give --calibrate IN.npz, or a folder of samples");
  if (arguments.precision != kAuto && !(arguments.calibration.empty() && arguments.keptOutput.empty()))
    fail(ErrorCode::Usage, "--calibrate and --save-keep-dtype go with --precision auto");
  // The list that it writes starts with the one that it reads, so those two may be one file.
  std::vector<std::string> others = filesReadBy(arguments);
  std::erase(others, arguments.keepDTypeFile);
  refuseToOverwrite(arguments.keptOutput, others);
}

void calibrate(const ModelArguments &arguments, ModelJob &job) {
  const Calibration calibration = calibratePrecision(job.graph, job.options, arguments);
  std::vector<std::string> &kept = job.options.keepDType;
  kept.insert(kept.end(), calibration.kept.begin(), calibration.kept.end());
  job.calibrationReport = calibration.report;
  if (arguments.keptOutput.empty())
    return;
  writeNodeList(arguments.keptOutput, "Nodes to keep in fp32, for --keep-dtype", kept);
  job.calibrationReport += fmt::format("to compile the same without searching: --keep-dtype {}\n",
                                       shellQuote(arguments.keptOutput));
}

} // namespace

std::vector<std::string> filesReadBy(const ModelArguments &arguments) {
  std::vector<std::string> files = {arguments.path,          arguments.target,      arguments.keepDTypeFile,
                                    arguments.switchFile,    arguments.tilingsFile, arguments.calibration,
                                    arguments.preprocessFile};
  files.insert(files.end(), arguments.rules.begin(), arguments.rules.end());
  files.insert(files.end(), arguments.plugins.begin(), arguments.plugins.end());
  return files;
}

CompileOptions optionsOf(const ModelArguments &arguments) {
  requireCalibrationFlags(arguments);
  ModelArguments settled = arguments;
  if (arguments.precision == kAuto)
    settled.precision = "fp16";
  return readOptions(settled);
}

ModelJob prepareModel(const ModelArguments &arguments) {
  ModelJob job{optionsOf(arguments)};
  job.graph = importGraph(arguments.path, arguments, job.options);
  if (arguments.precision == kAuto)
    calibrate(arguments, job);
  return job;
}

std::optional<BucketSet> compileIfBucketed(const ModelArguments &arguments) {
  if (!asksForBuckets(arguments))
    return std::nullopt;
  if (arguments.precision == kAuto)
    fail(ErrorCode::Usage, "--precision auto calibrates one shape; run it without buckets, and give them its "
                           "file with --keep-dtype");
  return importAndCompileBuckets(arguments.path, arguments, optionsOf(arguments));
}

} // namespace npuc::cli
