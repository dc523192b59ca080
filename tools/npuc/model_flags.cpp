#include "tools/npuc/model_flags.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler/fusion/onnx_nodes.h"
#include "compiler/onnx/importer.h"
#include "compiler/onnx/ranges/ports.h"
#include "passes/compile_buckets.h"
#include "tools/npuc/accuracy/auto_precision.h"
#include "tools/npuc/node_list.h"
#include "tools/npuc/overwrite.h"
#include "tools/npuc/tilings.h"

#include <algorithm>
#include <cmath>

namespace npuc::cli {
namespace {

std::vector<std::string> valueNames(const onnx_io::OnnxModel &model) {
  std::vector<std::string> names;
  names.reserve(model.nodes.size());
  for (const onnx_io::OnnxInput &input : model.inputs)
    names.push_back(input.name);
  for (const auto &initializer : model.initializers)
    names.push_back(initializer.first);
  for (const onnx_io::OnnxNode &node : model.nodes)
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

void cutAt(const std::vector<std::string> &outputs, onnx_io::OnnxModel &model) {
  const std::vector<std::string> known = valueNames(model);
  model.outputs.clear();
  for (const std::string &output : outputs) {
    if (std::ranges::count(known, output) == 0)
      fail(ErrorCode::UnknownName, "the model has no value {} to cut at{}", quote(output),
           suggestion(output, known));
    if (std::ranges::count(model.outputs, output) == 0)
      model.outputs.push_back(output);
  }
}

constexpr const char *kAuto = "auto";

void requireCalibrationFlags(const ModelArguments &arguments) {
  if (!std::isfinite(arguments.tolerance) || arguments.tolerance < 0)
    fail(ErrorCode::Usage, "the tolerance must be a finite number, and not negative");
  if (arguments.precision == kAuto && arguments.calibration.empty())
    fail(ErrorCode::Usage,
         "--precision auto needs inputs to measure on: give --calibrate IN.npz, or a folder of samples");
  if (arguments.precision != kAuto && !(arguments.calibration.empty() && arguments.keptOutput.empty()))
    fail(ErrorCode::Usage, "--calibrate and --save-keep-dtype go with --precision auto");
  refuseToOverwrite(arguments.keptOutput, {arguments.path, arguments.calibration, arguments.target});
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

/// Also tells the rules where their ONNX nodes are.
onnx_io::OnnxModel readCutModel(const ModelArguments &arguments, CompileOptions &options) {
  onnx_io::OnnxModel model = onnx_io::readModel(arguments.path);
  fusion::findOnnxNodes(model, options.rules);
  if (!arguments.outputs.empty())
    cutAt(arguments.outputs, model);
  return model;
}

} // namespace

CompileOptions optionsOf(const ModelArguments &arguments) {
  requireCalibrationFlags(arguments);
  CompileOptions options{.target = loadTarget(arguments.target, arguments.overrides),
                         .precision = arguments.precision == kAuto ? Precision::Fp16
                                                                   : parsePrecision(arguments.precision),
                         .rules = fusion::loadRules(arguments.rules),
                         .dumpFolder = arguments.dumpFolder};
  options.memoryBudget = arguments.memoryBudget;
  options.tiling.level = static_cast<tiling::Level>(arguments.level);
  if (!arguments.tilingsFile.empty())
    options.pins = readPins(arguments.tilingsFile);
  for (const std::string &optimization : arguments.disabled)
    options.disable(optimization);
  if (!arguments.keepDTypeFile.empty())
    options.keepDType = readNodeList(arguments.keepDTypeFile);
  if (const std::string &file = arguments.switchFile; !file.empty())
    options.switches = fusion::Switches::parse(readFile(file).text(), file, options.rules);
  return options;
}

ModelJob prepareModel(const ModelArguments &arguments) {
  const onnx_io::InputShapes shapes = onnx_io::parseInputShapes(arguments.inputShapes);
  CompileOptions options = optionsOf(arguments);
  const onnx_io::OnnxModel model = readCutModel(arguments, options);
  ModelJob job{std::move(options),
               onnx_io::importModel(model, shapes, onnx_io::parseLeastShapes(arguments.inputShapes))};
  if (arguments.precision == kAuto)
    calibrate(arguments, job);
  return job;
}

std::optional<BucketSet> compileIfBucketed(const ModelArguments &arguments) {
  const onnx_io::BucketFlags flags{arguments.inputShapes, arguments.batchSizes, arguments.imageSizes,
                                   arguments.dynamicDims, arguments.namedDims};
  if (!flags.asksForBuckets())
    return std::nullopt;
  if (arguments.precision == kAuto)
    fail(ErrorCode::Usage, "--precision auto calibrates one shape; run it without buckets, and give them its "
                           "file with --keep-dtype");
  CompileOptions options = optionsOf(arguments);
  const onnx_io::OnnxModel model = readCutModel(arguments, options);
  return compileBuckets(model, onnx_io::expandBuckets(model.inputs, flags), options);
}

} // namespace npuc::cli
