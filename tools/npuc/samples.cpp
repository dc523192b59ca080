#include "tools/npuc/samples.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"
#include "base/npy.h"
#include "base/npz.h"
#include "base/text.h"
#include "compiler/onnx/model.h"
#include "tools/npuc/image.h"

#include <algorithm>
#include <set>

namespace npuc::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTensorExtensions = {".npy", ".pb", ".bin", ".png", ".jpg", ".jpeg"};

/// Cameras write theirs in capitals.
std::string extensionOf(const fs::path &path) {
  return lowerCase(path.extension().string());
}

bool isTensorFile(const fs::path &path) {
  return std::ranges::count(kTensorExtensions, extensionOf(path)) > 0;
}

bool isFolderPath(const fs::path &path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

/// Raw bytes say nothing of themselves, so they are taken to have the input's type and shape.
Tensor readRaw(const fs::path &path, DType dtype, const Shape &shape) {
  if (std::ranges::count(shape, -1) > 0)
    fail(ErrorCode::Usage, "raw bytes do not tell their shape, so choose one with --bucket");
  const Blob file = readFile(path);
  const int64_t wanted = elementCount(shape) * byteSize(dtype);
  if (file.size() != wanted)
    fail(ErrorCode::BadTensorFile, "the file has {} bytes, and {} takes {}", file.size(),
         toString(dtype, shape), wanted);
  return {dtype, shape, file};
}

Tensor readInput(const Artifact &artifact, const Artifact::Port &port, const fs::path &path) {
  if (!isTensorFile(path))
    fail(ErrorCode::Usage, "the file '{}' for the input {} must end in .npy, .pb, .bin, .png, .jpg or .jpeg",
         path.string(), quote(port.name));
  const auto describe = [&] { return fmt::format("{}, for the input {}", path.string(), quote(port.name)); };
  return withContext(describe, [&] {
    const DType dtype = artifact.buffers[port.buffer].dtype;
    const std::string extension = extensionOf(path);
    if (extension == ".bin")
      return readRaw(path, dtype, port.shape);
    if (extension == ".pb")
      return onnx_io::readTensor(path);
    if (extension == ".npy")
      return decodeNpy(readFile(path));
    if (dtype != DType::U8)
      fail(ErrorCode::TypeMismatch, "an image is u8, and the input takes {}; compile with --preprocess",
           toString(dtype, port.shape));
    return decodeImage(readFile(path), port.shape);
  });
}

/// In the order of their names.
std::vector<fs::path> entriesOf(const fs::path &folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), fs::directory_iterator{});
  if (error)
    fail(ErrorCode::Io, "cannot list '{}': {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

/// The file that is called after the input, or after its position as in ONNX's test data.
std::optional<fs::path> findInput(const fs::path &folder, const std::string &inputName, int position) {
  std::string flatName = inputName;
  std::ranges::replace(flatName, '/', '_');
  const std::vector<fs::path> files = entriesOf(folder);
  for (const std::string &stem : {flatName, fmt::format("input_{}", position)})
    for (const char *extension : kTensorExtensions)
      for (const fs::path &file : files)
        if (file.stem() == stem && extensionOf(file) == extension)
          return file;
  return std::nullopt;
}

} // namespace

std::pair<const Artifact::Port &, std::string> splitAssignment(const Artifact &artifact,
                                                               const std::string &text) {
  if (text.find('=') == std::string::npos)
    fail(ErrorCode::Usage, "{} must start with an input's name and '='", quote(text));
  const Artifact::Port *longest = nullptr;
  std::vector<std::string> names;
  for (const Artifact::Port &port : artifact.inputs) {
    names.push_back(quote(port.name));
    if (text.starts_with(port.name + "=") && (!longest || port.name.size() > longest->name.size()))
      longest = &port;
  }
  if (!longest)
    fail(ErrorCode::UnknownName, "the model has no input {}; its inputs are: {}",
         quote(text.substr(0, text.find('='))), names.empty() ? "none" : join(names));
  return {*longest, text.substr(longest->name.size() + 1)};
}

Samples::Samples(const Artifact &artifact, const InputArguments &arguments)
    : artifact_(artifact), isFolder_(isFolderPath(arguments.samples)) {
  for (const std::string &assignment : arguments.files) {
    const auto [port, file] = splitAssignment(artifact, assignment);
    if (!named_.emplace(port.name, readInput(artifact, port, file)).second)
      fail(ErrorCode::Usage, "the input {} is given twice", quote(port.name));
    namedFiles_.push_back(file);
  }
  if (isFolder_)
    listFolder(arguments.samples);
  else if (!arguments.samples.empty())
    paths_.emplace_back(arguments.samples);
}

void Samples::listFolder(const fs::path &folder) {
  for (const fs::path &path : entriesOf(folder)) {
    const bool isHidden = path.filename().string().starts_with('.');
    if (!isHidden && (isFolderPath(path) || isTensorFile(path) || extensionOf(path) == ".npz"))
      paths_.push_back(path);
  }
  if (paths_.empty())
    fail(ErrorCode::BadTensorFile, "'{}' holds no .npz, .npy, .pb, .bin or image file, and no folder",
         folder.string());
  std::set<std::string> names;
  for (int index = 0; index < count(paths_); ++index)
    if (!names.insert(name(index)).second)
      fail(ErrorCode::BadTensorFile, "'{}' holds two samples called {}", folder.string(), quote(name(index)));
}

int Samples::size() const {
  return paths_.empty() && !named_.empty() ? 1 : count(paths_);
}

std::string Samples::name(int index) const {
  if (!isFolder_)
    return "given";
  return isFolderPath(paths_[index]) ? paths_[index].filename() : paths_[index].stem();
}

NamedTensors Samples::read(int index) const {
  NamedTensors inputs = named_;
  if (!paths_.empty())
    inputs.merge(readSample(paths_[index]));
  return inputs;
}

NamedTensors Samples::readSample(const fs::path &path) const {
  if (isFolderPath(path))
    return readSampleFolder(path);
  if (!isTensorFile(path))
    return readNpz(path);
  std::vector<Artifact::Port> open = artifact_.inputs;
  std::erase_if(open, [&](const Artifact::Port &port) { return named_.contains(port.name); });
  if (open.size() != 1)
    fail(ErrorCode::BadTensorFile,
         "'{}' holds one array, and the model needs {}; use a .npz file or --input NAME=FILE", path.string(),
         open.size());
  return {{open.front().name, readInput(artifact_, open.front(), path)}};
}

NamedTensors Samples::readSampleFolder(const fs::path &folder) const {
  NamedTensors inputs;
  for (int position = 0; position < count(artifact_.inputs); ++position) {
    const Artifact::Port &port = artifact_.inputs[position];
    if (const std::optional<fs::path> file = findInput(folder, port.name, position))
      inputs[port.name] = readInput(artifact_, port, *file);
  }
  return inputs;
}

} // namespace npuc::cli
