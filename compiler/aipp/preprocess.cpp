#include "compiler/aipp/preprocess.h"

#include "base/error.h"
#include "compiler/ops/term.h"

#include <algorithm>

namespace npuc::aipp {
namespace {

using Pair = Preprocessing::Pair;
constexpr int kRank = 4;

Pair sizeOf(const ir::Type &input, int channelAxis) {
  const int rows = channelAxis == 1 ? 2 : 1;
  return {input.shape[rows], input.shape[rows + 1]};
}

/// The one that is given, or else the one that holds three channels.
int channelAxisOf(const ir::Type &input, std::optional<int> given) {
  for (const int axis : {1, 3})
    if (given.value_or(axis) == axis && input.rank() == kRank && input.shape[axis] == kChannels &&
        isFloat(input.dtype))
      return axis;
  const char *format = given == 1 ? "NCHW" : "NHWC";
  fail(ErrorCode::BadPreprocessing, "the input is {}, which is not floats in {} with 3 channels",
       toString(input), given ? format : "NCHW or NHWC");
}

} // namespace

Fit fit(const Preprocessing &steps, const ir::Type &wanted, std::optional<int> channelAxis) {
  const int axis = channelAxisOf(wanted, channelAxis);
  const Pair size = sizeOf(wanted, axis);
  Pair image = steps.imageSize;
  for (const int side : {0, 1}) {
    const char letter = side == 0 ? 'h' : 'w';
    image[side] = image[side] == 0 ? size[side] : image[side];
    if (steps.cropSize[side] != 0 && steps.cropSize[side] != size[side])
      fail(ErrorCode::BadPreprocessing, "crop_size_{} is {}, and the model takes {}", letter,
           steps.cropSize[side], size[side]);
    if (!steps.crops && image[side] != size[side])
      fail(ErrorCode::BadPreprocessing, "src_image_size_{} is {}, and with no crop the model takes {}",
           letter, image[side], size[side]);
    if (steps.cropStart[side] + size[side] > image[side])
      fail(ErrorCode::BadPreprocessing, "a crop of {} from load_start_pos_{} {} leaves an image of {}",
           size[side], letter, steps.cropStart[side], image[side]);
  }
  return {{DType::U8, {wanted.shape[0], image[0], image[1], kChannels}}, axis};
}

ir::ValueId preprocess(ops::Builder &builder, ir::ValueId image, const Preprocessing &steps,
                       const ir::Type &wanted, int channelAxis) {
  const Pair size = sizeOf(wanted, channelAxis);
  const int64_t firstChannel = steps.swapsRedAndBlue ? kChannels - 1 : 0;
  ops::Term pixels = ops::Term(builder, image)
                         .apply("slice", {},
                                {{"starts", Shape{0, steps.cropStart[0], steps.cropStart[1], firstChannel}},
                                 {"steps", Shape{1, 1, 1, steps.swapsRedAndBlue ? -1 : 1}},
                                 {"shape", Shape{wanted.shape[0], size[0], size[1], kChannels}}});
  if (channelAxis == 1)
    pixels = pixels.apply("transpose", {}, {{"perm", Shape{0, 3, 1, 2}}});

  const auto byChannel = [&](const std::array<double, kChannels> &values) {
    Shape shape(kRank, 1);
    shape[channelAxis] = kChannels;
    return ops::Term(
        builder, builder.constant(Tensor::from<double>(wanted.dtype, shape, {values.begin(), values.end()})));
  };
  return ((pixels.cast(wanted.dtype) - byChannel(steps.offsets)) * byChannel(steps.scales)).id();
}

} // namespace npuc::aipp
