#include "runtime/module_parser.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/scanner.h"
#include "base/text.h"
#include "simulator/isa/assembly.h"
#include "simulator/loader.h"
#include "simulator/target_fields.h"

#include <algorithm>
#include <set>

namespace npuc {
namespace {

using Storage = Artifact::Storage;
using Kind = StreamStep::Kind;

/// The buffers or the kernels that the text has declared so far.
class Names {
public:
  explicit Names(const char *noun) : noun_(noun) {}

  std::string declare(Scanner &scanner) {
    std::string given = read(scanner);
    if (std::ranges::count(names_, given) > 0)
      scanner.reject(fmt::format("there is already a {} {}", noun_, quote(given)));
    return names_.emplace_back(std::move(given));
  }

  int find(Scanner &scanner) const {
    const std::string given = read(scanner);
    const auto found = std::ranges::find(names_, given);
    if (found == names_.end())
      scanner.reject(
          fmt::format("no earlier line declares a {} {}{}", noun_, quote(given), suggestion(given, names_)));
    return static_cast<int>(found - names_.begin());
  }

  static std::string read(Scanner &scanner) {
    return scanner.peek() == '"' || scanner.peek() == '\'' ? scanner.quoted() : scanner.word();
  }

private:
  const char *noun_;
  std::vector<std::string> names_;
};

/// Gives the arena's buffers their lifetimes in kernels, and the arena its lower bound.
void deriveLifetimes(Artifact &artifact) {
  std::vector<int64_t> liveBytes(artifact.kernels.size());
  for (int index = 0; index < count(artifact.buffers); ++index) {
    Artifact::Buffer &buffer = artifact.buffers[index];
    std::vector<int> users;
    for (int kernel = 0; kernel < count(artifact.kernels); ++kernel)
      if (std::ranges::count(artifact.kernels[kernel].arguments, index) > 0)
        users.push_back(kernel);
    if (buffer.storage != Storage::Arena || users.empty())
      continue;
    buffer.firstKernel = users.front();
    buffer.lastKernel = users.back();
    for (int kernel = buffer.firstKernel; kernel <= buffer.lastKernel; ++kernel)
      liveBytes[kernel] += roundUp(buffer.bytes(), kGmAlignment);
  }
  artifact.lowerBoundBytes = std::ranges::max(liveBytes);
}

class ModuleParser {
public:
  explicit ModuleParser(std::string_view text) : scanner_(text) {}

  Artifact parse(const std::optional<Target> &target, const std::vector<std::string> &overrides) && {
    const Target own = scanner_.accept("target") ? parseOwnTarget() : loadTarget(kDefaultTarget);
    artifact_.target = parseTarget(target.value_or(own).json, overrides);
    artifact_.precision = "assembly";
    while (!scanner_.atEnd())
      parseStatement();
    if (artifact_.kernels.empty())
      scanner_.reject("the module has no kernel");
    if (artifact_.stream.empty())
      for (int kernel = 0; kernel < count(artifact_.kernels); ++kernel)
        artifact_.stream.push_back({.kernel = kernel});
    for (const int buffer : unplaced_)
      place(artifact_.buffers[buffer], artifact_.arenaBytes);
    deriveLifetimes(artifact_);
    // A module has no AI CPU calls to check.
    verifyArtifact(artifact_, nullptr);
    return std::move(artifact_);
  }

private:
  /// For work that fails without the scanner's help.
  template <typename Body>
  auto onThisLine(Body body) const {
    return withContext([&] { return fmt::format("line {}", scanner_.line()); }, body);
  }

  Target parseOwnTarget() {
    const std::string given = Names::read(scanner_);
    return onThisLine(
        [&] { return parseTarget(trim(given).starts_with('{') ? given : builtInTargetText(given)); });
  }

  void parseStatement() {
    if (scanner_.accept("input"))
      parseBuffer(Storage::Input);
    else if (scanner_.accept("output"))
      parseBuffer(Storage::Output);
    else if (scanner_.accept("constant"))
      parseBuffer(Storage::Constant);
    else if (scanner_.accept("arena"))
      parseBuffer(Storage::Arena);
    else if (scanner_.accept("kernel"))
      parseKernel();
    else if (scanner_.accept("launch"))
      addStep({.kernel = kernels_.find(scanner_)});
    else if (scanner_.accept("record"))
      addStep({.kind = Kind::Record, .event = *recorded_.insert(parseEvent()).first});
    else if (scanner_.accept("wait"))
      parseWait();
    else
      scanner_.reject("expected input, output, constant, arena, kernel, launch, record or wait");
  }

  bool acceptOption(std::string_view key) {
    if (!scanner_.accept(key))
      return false;
    scanner_.expect("=");
    return true;
  }

  int64_t parseBelow(int64_t limit, const char *what) {
    const int64_t value = scanner_.integer();
    if (value < 0 || value >= limit)
      scanner_.reject(fmt::format("{} is from 0 to {}, not {}", what, limit - 1, value));
    return value;
  }

  void parseType(Artifact::Buffer &buffer) {
    const std::string word = scanner_.word();
    const std::optional<DType> dtype = parseDType(word);
    if (!dtype)
      scanner_.reject(fmt::format("'{}' is not a type; the types are {}", word, join(dtypeNames())));
    buffer.dtype = *dtype;
    buffer.shape = scanner_.integers();
    onThisLine([&] { elementCount(buffer.shape); });
    if (!acceptOption("format"))
      return;
    const std::string format = scanner_.word();
    onThisLine([&] {
      buffer.format = parseFormat(format);
      buffer.bytes();
    });
  }

  void parseBuffer(Storage storage) {
    const int index = count(artifact_.buffers);
    Artifact::Buffer buffer{buffers_.declare(scanner_), storage};
    parseType(buffer);
    const Shape stored = storageShape(buffer.shape, buffer.format);
    if (storage == Storage::Constant)
      buffer.data = parseValues(buffer.dtype, stored).data();
    else if (storage != Storage::Arena)
      (storage == Storage::Input ? artifact_.inputs : artifact_.outputs)
          .push_back({buffer.name, index, stored});
    else if (acceptOption("offset"))
      place(buffer, parseBelow(artifact_.target.dram.bytes, "an offset"));
    else
      unplaced_.push_back(index);
    artifact_.buffers.push_back(std::move(buffer));
  }

  void place(Artifact::Buffer &buffer, int64_t offset) {
    if (offset % kGmAlignment != 0)
      scanner_.reject(fmt::format("an offset is a multiple of {}", kGmAlignment));
    buffer.offset = offset;
    artifact_.arenaBytes = std::max(artifact_.arenaBytes, roundUp(offset + buffer.bytes(), kGmAlignment));
  }

  Tensor parseValues(DType dtype, const Shape &shape) {
    scanner_.expect("=");
    std::vector<double> reals;
    std::vector<int64_t> integers;
    scanner_.expect("[");
    scanner_.list("]", [&] {
      if (isFloat(dtype))
        reals.push_back(scanner_.number());
      else
        integers.push_back(scanner_.integer());
    });
    if (const int64_t given = count(reals) + count(integers); given != elementCount(shape))
      scanner_.reject(fmt::format("the constant needs {} values, and has {}", elementCount(shape), given));
    if (isFloat(dtype))
      return Tensor::from(dtype, shape, reals);
    Tensor tensor = Tensor::from(dtype, shape, integers);
    if (tensor.values<int64_t>() != integers)
      scanner_.reject(fmt::format("a value of the constant does not fit in {}", name(dtype)));
    return tensor;
  }

  void parseKernel() {
    const int line = scanner_.line();
    Artifact::Kernel kernel{.name = kernels_.declare(scanner_), .program = count(artifact_.programs)};
    scanner_.expect("(");
    scanner_.list(")", [&] { kernel.arguments.push_back(buffers_.find(scanner_)); });
    kernel.op = acceptOption("op") ? Names::read(scanner_) : std::string(kHandWritten);
    if (acceptOption("nodes")) {
      scanner_.expect("[");
      scanner_.list("]", [&] { kernel.nodes.push_back(Names::read(scanner_)); });
    }
    const isa::Executable &code = artifact_.programs.emplace_back(isa::parseExecutable(scanner_));
    withContext([&] { return fmt::format("kernel {}, which starts on line {}", quote(kernel.name), line); },
                [&] { sim::verifyExecutable(code, artifact_.target, count(kernel.arguments)); });
    artifact_.kernels.push_back(std::move(kernel));
  }

  int parseEvent() { return static_cast<int>(parseBelow(INT32_MAX, "an event")); }

  void parseWait() {
    const int event = parseEvent();
    if (!recorded_.contains(event))
      scanner_.reject(fmt::format("no earlier line records event {}", event));
    addStep({.kind = Kind::Wait, .event = event});
  }

  void addStep(StreamStep step) {
    if (acceptOption("stream"))
      step.stream = static_cast<int>(parseBelow(kMostStreams, "a stream"));
    artifact_.streamCount = std::max(artifact_.streamCount, step.stream + 1);
    artifact_.stream.push_back(std::move(step));
  }

  Scanner scanner_;
  Artifact artifact_;
  Names buffers_{"buffer"};
  Names kernels_{"kernel"};
  std::set<int> recorded_;
  /// Arena buffers without an offset, which go after all that have one.
  std::vector<int> unplaced_;
};

} // namespace

Artifact parseModule(std::string_view text, const std::optional<Target> &target,
                     const std::vector<std::string> &overrides) {
  return ModuleParser(text).parse(target, overrides);
}

} // namespace npuc
