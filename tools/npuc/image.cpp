#include "tools/npuc/image.h"

#include "base/error.h"
#include "base/limits.h"

#include <stb_image.h>

#include <algorithm>

namespace npuc::cli {

Tensor decodeImage(const Blob &file, const Shape &wanted) {
  constexpr int channels = 3;
  const auto *bytes = reinterpret_cast<const stbi_uc *>(file.data());
  const int size = static_cast<int>(std::min<int64_t>(file.size(), INT32_MAX));
  int width = 0;
  int height = 0;
  int stored = 0;
  // The library has readers for older formats too, which are less hardened.
  const bool isPngOrJpeg = file.text().starts_with("\x89PNG") || file.text().starts_with("\xFF\xD8");
  if (!isPngOrJpeg || stbi_info_from_memory(bytes, size, &width, &height, &stored) == 0)
    fail(ErrorCode::BadTensorFile, "this is not a PNG or JPEG image");
  const Shape shape = {1, height, width, channels};
  if (!std::ranges::equal(shape, wanted,
                          [](int64_t has, int64_t takes) { return has == takes || takes == -1; }))
    fail(ErrorCode::ShapeMismatch,
         "the image is {} wide and {} high, which is {}, and the input takes {}; npuc does not resize", width,
         height, toString(shape), toString(wanted));
  requireWithin(Limit::TensorBytes, elementCount(shape));
  const std::shared_ptr<stbi_uc> pixels(
      stbi_load_from_memory(bytes, size, &width, &height, &stored, channels), stbi_image_free);
  if (!pixels)
    fail(ErrorCode::BadTensorFile, "the image is damaged or cut short");
  return {DType::U8, shape, Blob(pixels, std::as_bytes(std::span(pixels.get(), elementCount(shape))))};
}

} // namespace npuc::cli
