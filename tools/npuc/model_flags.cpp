#include "tools/npuc/model_flags.h"

#include "base/byte_order_mark.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler/fusion/onnx_nodes.h"
#include "compiler/onnx/importer.h"
#include "compiler/onnx/ranges/ports.h"
#include "passes/compile_buckets.h"
#include "tools/npuc/tilings.h"

#include <algorithm>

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

/// One name on each line. A comment starts at a '#' that begins the line or follows a space,
/// since names may hold one too.
std::vector<std::string> readNodeNames(const std::string &path) {
  const Blob file = readFile(path);
  const std::string_view text = withoutByteOrderMark(file.text());
  std::vector<std::string> names;
  for (const std::string &line : split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n')) {
    const std::string nodeName = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (!nodeName.empty() && !nodeName.starts_with('#'))
      names.push_back(nodeName);
  }
  return names;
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
  CompileOptions options{.target = loadTarget(arguments.target, arguments.overrides),
                         .precision = parsePrecision(arguments.precision),
                         .rules = fusion::loadRules(arguments.rules),
                         .dumpFolder = arguments.dumpFolder};
  options.memoryBudget = arguments.memoryBudget;
  options.tiling.level = static_cast<tiling::Level>(arguments.level);
  if (!arguments.tilingsFile.empty())
    options.pins = readPins(arguments.tilingsFile);
  for (const std::string &optimization : arguments.disabled)
    options.disable(optimization);
  if (!arguments.keepDTypeFile.empty())
    options.keepDType = readNodeNames(arguments.keepDTypeFile);
  if (const std::string &file = arguments.switchFile; !file.empty())
    options.switches = fusion::Switches::parse(readFile(file).text(), file, options.rules);
  return options;
}

ModelJob prepareModel(const ModelArguments &arguments) {
  const onnx_io::InputShapes shapes = onnx_io::parseInputShapes(arguments.inputShapes);
  CompileOptions options = optionsOf(arguments);
  const onnx_io::OnnxModel model = readCutModel(arguments, options);
  return {std::move(options),
          onnx_io::importModel(model, shapes, onnx_io::parseLeastShapes(arguments.inputShapes))};
}

std::optional<BucketSet> compileIfBucketed(const ModelArguments &arguments) {
  const onnx_io::BucketFlags flags{arguments.inputShapes, arguments.batchSizes, arguments.imageSizes,
                                   arguments.dynamicDims, arguments.namedDims};
  if (!flags.asksForBuckets())
    return std::nullopt;
  CompileOptions options = optionsOf(arguments);
  const onnx_io::OnnxModel model = readCutModel(arguments, options);
  return compileBuckets(model, onnx_io::expandBuckets(model.inputs, flags), options);
}

} // namespace npuc::cli
