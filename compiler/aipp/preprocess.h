#pragma once

#include "compiler/aipp/config.h"
#include "compiler/ops/builder.h"

namespace npuc::aipp {

/// The type of the image that becomes an input of the type `wanted`, and the axis of that input's
/// channels. Fails if the two do not suit each other.
struct Fit {
  ir::Type image;
  int channelAxis;
};
Fit fit(const Preprocessing &steps, const ir::Type &wanted, std::optional<int> channelAxis);

/// Ordinary nodes, which fuse as any do.
ir::ValueId preprocess(ops::Builder &builder, ir::ValueId image, const Preprocessing &steps,
                       const ir::Type &wanted, int channelAxis);

} // namespace npuc::aipp
