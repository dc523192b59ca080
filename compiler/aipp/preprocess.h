#pragma once

#include "compiler/aipp/config.h"
#include "compiler/ops/builder.h"

namespace npuc::aipp {

struct Fit {
  ir::Type image;
  /// Of the model's input.
  int channelAxis;
};

/// The image that becomes an input of the type `wanted`. Fails if the steps do not suit that input.
Fit fit(const Preprocessing &steps, const ir::Type &wanted, std::optional<int> channelAxis);

/// Ordinary nodes, which fuse as any do.
ir::ValueId preprocess(ops::Builder &builder, ir::ValueId image, const Preprocessing &steps,
                       const ir::Type &wanted, int channelAxis);

} // namespace npuc::aipp
