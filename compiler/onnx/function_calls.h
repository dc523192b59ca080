#pragma once

#include "compiler/onnx/model.h"

namespace npuc::onnx_io {

/// Fails if a function that the outputs need calls itself, or if the calls multiply past the limit on
/// nodes. It takes time for each function, not for each call.
void requireBoundedCalls(const OnnxModel &model);

} // namespace npuc::onnx_io
