#include "tools/npuc/input_generator.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "compiler/ir/op_def.h"
#include "tools/npuc/samples.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace npuc::cli {
namespace {

using Range = InputGenerator::Range;

/// Floats span a normalised signal, and bytes a picture. Wider integers are usually masks or ids.
Range rangeOfType(DType dtype) {
  if (isFloat(dtype))
    return {-3, 3};
  if (dtype == DType::I8)
    return {INT8_MIN, INT8_MAX};
  return dtype == DType::U8 ? Range{0, UINT8_MAX} : Range{0, 1};
}

bool keepsValues(const ir::Node &node) {
  return node.op->pattern == ir::Pattern::View || node.op->pattern == ir::Pattern::Movement ||
         node.op->name == "cast" || node.op->name == "to_index";
}

/// The valid indices of the shortest axis that the input's values select from.
std::optional<Range> rangeOfIndices(const ir::Graph &graph, ir::ValueId input) {
  std::set<ir::ValueId> copies = {input};
  int64_t shortest = INT64_MAX;
  for (const ir::Node &node : graph.nodes) {
    if (keepsValues(node) && copies.contains(node.inputs[0]))
      copies.insert(node.outputs[0]);
    if (node.op->name == "gather" && copies.contains(node.inputs[1]))
      shortest = std::min(shortest, graph.typeOf(node.inputs[0]).shape[node.attributes.integer("axis")]);
  }
  if (shortest == INT64_MAX || shortest == 0)
    return std::nullopt;
  return Range{0, static_cast<double>(shortest - 1)};
}

std::optional<Range> rangeOfValues(const Tensor &tensor) {
  std::vector<double> values = tensor.values<double>();
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty())
    return std::nullopt;
  return Range{std::ranges::min(values), std::ranges::max(values)};
}

std::optional<double> parseNumber(const std::string &text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool isWhole = error == std::errc() && end == text.data() + text.size();
  return isWhole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Range parseRange(const std::string &text, DType dtype) {
  const std::vector<std::string> ends = split(text, ':');
  const std::optional<double> least = ends.size() == 2 ? parseNumber(ends[0]) : std::nullopt;
  const std::optional<double> most = ends.size() == 2 ? parseNumber(ends[1]) : std::nullopt;
  if (!least || !most || *least > *most)
    fail(ErrorCode::Usage, "the range {} must be LEAST:MOST, two numbers in order", quote(text));
  if (!isFloat(dtype) &&
      Tensor::from(dtype, {2}, std::vector{*least, *most}).values<double>() != std::vector{*least, *most})
    fail(ErrorCode::Usage, "the ends of the range {} must be values of {}", quote(text), name(dtype));
  return {*least, *most};
}

} // namespace

InputGenerator::InputGenerator(const Artifact &artifact, const ir::Graph &graph,
                               const InputArguments &arguments, const NamedTensors &example)
    : artifact_(artifact), engine_(arguments.seed) {
  for (const Artifact::Port &port : artifact.inputs)
    ranges_[port.name] = rangeOfType(artifact.buffers[port.buffer].dtype);
  for (const ir::ValueId input : graph.inputs)
    if (const std::optional<Range> range = rangeOfIndices(graph, input))
      ranges_[graph.values[input].name] = *range;
  for (const auto &[inputName, tensor] : example)
    if (const std::optional<Range> range = rangeOfValues(tensor))
      ranges_[inputName] = *range;
  for (const std::string &assignment : arguments.ranges) {
    const auto [port, text] = splitAssignment(artifact, assignment);
    ranges_[port.name] = parseRange(text, artifact.buffers[port.buffer].dtype);
  }
}

double InputGenerator::draw(const std::string &kind, const Range &range, DType dtype) {
  if (kind == "zero")
    return std::clamp(0.0, range.least, range.most);
  // The standard distributions differ between libraries.
  constexpr int kSpareBits = 64 - std::numeric_limits<double>::digits;
  const double share = std::ldexp(static_cast<double>(engine_() >> kSpareBits), kSpareBits - 64);
  if (kind == "extreme")
    return share < 0.5 ? range.least : range.most;
  if (isFloat(dtype))
    return std::lerp(range.least, range.most, share);
  return range.least + std::floor(share * (range.most - range.least + 1));
}

NamedTensors InputGenerator::generate(const std::string &kind) {
  NamedTensors inputs;
  for (const Artifact::Port &port : artifact_.inputs) {
    const DType dtype = artifact_.buffers[port.buffer].dtype;
    const Range range = ranges_.at(port.name);
    std::vector<double> values(tableSize(port.shape));
    std::ranges::generate(values, [&] { return draw(kind, range, dtype); });
    inputs[port.name] = Tensor::from(dtype, port.shape, values);
  }
  return inputs;
}

} // namespace npuc::cli
