#include "tools/npuc/atc_flags.h"

#include "base/error.h"
#include "base/text.h"
#include "simulator/target.h"

#include <algorithm>

namespace npuc::cli {
namespace {

using Value = const std::string &;

template <typename Meaning>
Meaning oneOf(Value value, const std::map<std::string, Meaning> &meanings) {
  if (meanings.contains(value))
    return meanings.at(value);
  std::vector<std::string> known;
  for (const auto &entry : meanings)
    known.push_back(entry.first);
  fail(ErrorCode::Usage, "npuc takes {}", join(known));
}

std::vector<std::string> entriesOf(Value list) {
  std::vector<std::string> entries = split(list, ';');
  std::ranges::transform(entries, entries.begin(), trim);
  std::erase(entries, "");
  return entries;
}

void setModel(Value path, Request &request) {
  request.compile.model.path = path;
  // atc adds the extension itself.
  if (!request.compile.output.ends_with(".npu"))
    request.compile.output += ".npu";
}

void checkFramework(Value framework, Request & /*request*/) {
  if (framework != "5")
    fail(ErrorCode::Usage, "npuc reads only ONNX, which is 5");
}

void setChip(Value chip, Request &request) {
  std::map<std::string, std::string> targets = {{"ascend910", "ascend910a"}};
  for (const std::string &name : builtInTargetNames())
    targets[name] = name;
  request.compile.model.target = oneOf(lowerCase(chip), targets);
}

void setInputFormat(Value format, Request &request) {
  // A model's axes are taken as they stand, so only preprocessing needs to know which is which.
  request.compile.model.inputFormat =
      oneOf<std::string>(format, {{"NCHW", "NCHW"}, {"NHWC", "NHWC"}, {"NCDHW", ""}, {"ND", ""}});
}

void setPrecision(Value mode, Request &request) {
  request.compile.model.precision = oneOf<std::string>(mode, {{"force_fp16", "fp16"},
                                                              {"allow_fp32_to_fp16", "mixed"},
                                                              {"allow_mix_precision", "fp16"},
                                                              {"must_keep_origin_dtype", "origin"}});
}

void setOutNodes(Value nodes, Request &request) {
  request.compile.model.outputs = entriesOf(nodes);
}

void setFp16Inputs(Value inputs, Request &request) {
  for (const std::string &input : entriesOf(inputs))
    request.compile.model.inputTypes.push_back(input + "=f16");
}

/// "FP16", or "Conv_5:0:FP16;Conv_9:0:FP32".
void setOutputTypes(Value types, Request &request) {
  for (const std::string &entry : entriesOf(types)) {
    const size_t colon = entry.rfind(':');
    const std::string output = colon == std::string::npos ? "" : entry.substr(0, colon) + "=";
    request.compile.model.outputTypes.push_back(
        output + oneOf<std::string>(entry.substr(output.size()),
                                    {{"FP32", "f32"}, {"FP16", "f16"}, {"UINT8", "u8"}, {"INT8", "i8"}}));
  }
}

void setSmallChannel(Value isOn, Request &request) {
  if (!oneOf<bool>(isOn, {{"0", false}, {"1", true}}))
    request.compile.model.disabled.emplace_back("small-channel");
}

void setLog(Value level, Request &request) {
  request.logLevel = oneOf<LogLevel>(level, {{"debug", LogLevel::Progress},
                                             {"info", LogLevel::Progress},
                                             {"warning", LogLevel::Notes},
                                             {"error", LogLevel::Silent},
                                             {"null", LogLevel::Silent}});
}

AtcFlag synonym(std::string name, const std::string &own, std::string Settings::*field) {
  return {std::move(name), "As " + own, own,
          [field](Value value, Request &request) { request.compile.model.*field = value; }};
}

} // namespace

const std::vector<AtcFlag> &atcFlags() {
  static const std::vector<AtcFlag> all = {
      {"--model", "The .onnx file; --output then gets the extension .npu", "file", setModel},
      {"--framework", "5, for ONNX", "", checkFramework},
      {"--soc_version", "As --target, such as Ascend310P3", "--target", setChip},
      synonym("--input_shape", "--input-shape", &Settings::inputShapes),
      {"--input_format", "NCHW, NHWC, NCDHW or ND", "--input-format", setInputFormat},
      synonym("--dynamic_batch_size", "--dynamic-batch-size", &Settings::batchSizes),
      synonym("--dynamic_image_size", "--dynamic-image-size", &Settings::imageSizes),
      synonym("--dynamic_dims", "--dynamic-dims", &Settings::dynamicDims),
      {"--precision_mode", "force_fp16, allow_fp32_to_fp16, allow_mix_precision or must_keep_origin_dtype",
       "--precision", setPrecision},
      synonym("--keep_dtype", "--keep-dtype", &Settings::keepDTypeFile),
      {"--out_nodes", "As --outputs, such as \"Conv_5:0;Conv_9:0\"", "--outputs", setOutNodes},
      {"--input_fp16_nodes", "The inputs to take in fp16, such as \"a;b\"", "--input-type", setFp16Inputs},
      {"--output_type", "FP32, FP16, UINT8 or INT8; or for some outputs, such as \"Conv_5:0:FP16\"",
       "--output-type", setOutputTypes},
      synonym("--fusion_switch_file", "--fusion-switch", &Settings::switchFile),
      {"--enable_small_channel", "1 lets the cost model try it, as it does by default; 0 forbids it", "",
       setSmallChannel},
      synonym("--insert_op_conf", "--preprocess", &Settings::preprocessFile),
      {"--log", "debug, info, warning, error or null", "--verbose", setLog}};
  return all;
}

std::optional<std::string> adviceOnAtcFlag(const std::string &flag) {
  static const std::map<std::string, std::string> advice = {
      {"--mode", "npuc always compiles; 'npuc inspect --json' describes an artifact"},
      {"--weight", "an ONNX model holds its weights"},
      {"--op_select_implmode", "each operator has one implementation"},
      {"--optypelist_for_implmode", "each operator has one implementation"},
      {"--precision_mode_v2", "use --precision_mode"},
      {"--modify_mixlist", "use --keep_dtype"},
      {"--buffer_optimize", "see --disable and --fusion_switch_file"},
      {"--disable_reuse_memory", "use --disable memory-reuse"},
      {"--enable_single_stream", "use --disable streams"},
      {"--aicore_num", "use --set cores=N"},
      {"--input_shape_range", "give ranges in --input_shape, as in \"x:1~64,128\""}};
  return advice.contains(flag) ? std::optional(advice.at(flag)) : std::nullopt;
}

bool isAtcCommandLine(const std::vector<std::string> &arguments) {
  const auto namesModel = [](Value argument) {
    return argument == "--model" || argument.starts_with("--model=");
  };
  return std::ranges::any_of(arguments, namesModel) && arguments.front().starts_with('-');
}

void applyAtcFlags(Request &request) {
  for (const AtcFlag &flag : atcFlags()) {
    const auto given = request.atc.find(flag.name);
    try {
      if (given != request.atc.end())
        flag.apply(given->second, request);
    } catch (const Error &refusal) {
      fail(ErrorCode::Usage, "{}={} is not supported: {}", flag.name, printable(given->second),
           refusal.message());
    }
  }
}

} // namespace npuc::cli
