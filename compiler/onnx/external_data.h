#pragma once

#include <filesystem>
#include <string>

namespace npuc::onnx_io {

/// The file that a model names as holding its weights. After links are followed, it must lie in the folder of
/// the model, or of the file that the model links to, as in a Hugging Face cache. Otherwise a model from a
/// stranger could put any of the user's files into an artifact.
std::filesystem::path locateExternalData(const std::filesystem::path &model, const std::string &location);

} // namespace npuc::onnx_io
