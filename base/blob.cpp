#include "base/blob.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>

namespace npuc {

namespace {

/// Faulting a large tensor in page by page takes longer than filling it.
void preferHugePages(void *start, size_t space) {
  constexpr size_t hugePage = 2 << 20;
  if (std::align(hugePage, hugePage, start, space))
    madvise(start, space - space % hugePage, MADV_HUGEPAGE);
}

/// The system reads them from the file again when they are next touched.
void dropPages(const std::byte *first, int64_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  void *start = const_cast<std::byte *>(first);
  if (auto space = static_cast<size_t>(size); std::align(page, page, start, space))
    madvise(start, space - space % page, MADV_DONTNEED);
}

} // namespace

struct Blob::Recipe {
  std::function<Blob()> make;
  std::optional<Blob> unordered;
  std::once_flag once;
  Blob kept;
  std::atomic<bool> isKept = false;
};

Blob Blob::deferred(int64_t size, std::function<Blob()> make, const Blob *unordered) {
  Blob blob;
  blob.size_ = size;
  blob.recipe_ = std::make_shared<Recipe>();
  blob.recipe_->make = std::move(make);
  if (unordered)
    blob.recipe_->unordered = unordered->inAnyOrder();
  return blob;
}

const Blob &Blob::kept() const {
  std::call_once(recipe_->once, [&] {
    recipe_->kept = momentary();
    recipe_->isKept = true;
  });
  return recipe_->kept;
}

Blob Blob::slice(int64_t offset, int64_t length) const {
  return recipe_ ? kept().slice(offset, length)
                 : Blob(owner_, {start_ + offset, static_cast<size_t>(length)}, isMapped_);
}

Blob Blob::momentary() const {
  if (recipe_ && recipe_->isKept)
    return recipe_->kept;
  if (recipe_) {
    Blob made = recipe_->make();
    ensure(made.size() == size_, "deferred bytes are as many as promised");
    return made;
  }
  if (!isMapped_ || size_ < kLeastDeferredBytes)
    return *this;
  const auto drop = [file = *this](const void *) { dropPages(file.start_, file.size_); };
  return {std::shared_ptr<const void>(start_, drop), {start_, static_cast<size_t>(size_)}, true};
}

Blob Blob::inAnyOrder() const {
  return recipe_ ? recipe_->unordered.value_or(*this) : *this;
}

Blob Blob::copied() const {
  const Blob source = momentary();
  Bytes bytes = Bytes::unfilled(size_);
  std::copy_n(source.data(), size_, bytes.data());
  return std::move(bytes).freeze();
}

Bytes::Bytes(int64_t size, bool isZeroed) : size_(size) {
  requireWithin(Limit::TensorBytes, size);
  constexpr size_t cacheLine = 64;
  size_t space = size + cacheLine;
  void *start = isZeroed ? std::calloc(space, 1) : std::malloc(space);
  if (!start)
    fail(ErrorCode::OutOfMemory, "the host cannot provide {} of memory", humanBytes(size));
  preferHugePages(start, space);
  const std::shared_ptr<void> block(start, std::free);
  data_ = {block, static_cast<std::byte *>(std::align(cacheLine, size, start, space))};
}

} // namespace npuc
