#include "base/blob.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

#include <sys/mman.h>

#include <cstdlib>

namespace npuc {

namespace {

/// Faulting a large tensor in page by page takes longer than filling it.
void preferHugePages(void *start, size_t space) {
  constexpr size_t hugePage = 2 << 20;
  if (std::align(hugePage, hugePage, start, space))
    madvise(start, space - space % hugePage, MADV_HUGEPAGE);
}

} // namespace

Bytes::Bytes(int64_t size) : size_(size) {
  requireWithin(Limit::TensorBytes, size);
  constexpr size_t cacheLine = 64;
  size_t space = size + cacheLine;
  void *start = std::calloc(space, 1);
  if (!start)
    fail(ErrorCode::OutOfMemory, "the host cannot provide {} of memory", humanBytes(size));
  preferHugePages(start, space);
  const std::shared_ptr<void> block(start, std::free);
  data_ = {block, static_cast<std::byte *>(std::align(cacheLine, size, start, space))};
}

} // namespace npuc
