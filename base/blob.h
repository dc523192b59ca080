#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace npuc {

/// Fewer bytes are not worth deferring, or dropping after a reading.
constexpr int64_t kLeastDeferredBytes = 1 << 20;

/// Immutable shared bytes: a heap block, a mapped file, a part of either, or a recipe for them.
class Blob {
public:
  Blob() = default;
  Blob(std::shared_ptr<const void> owner, std::span<const std::byte> bytes, bool isMapped = false)
      : owner_(std::move(owner)), start_(bytes.data()), size_(std::ssize(bytes)), isMapped_(isMapped) {}
  /// The text must outlive it.
  static Blob viewOf(std::string_view text) { return {nullptr, std::as_bytes(std::span(text))}; }
  /// The first call of `data` makes the bytes, and keeps them. `unordered` may hold the same elements in
  /// another order.
  static Blob deferred(int64_t size, std::function<Blob()> make, const Blob *unordered = nullptr);

  const std::byte *data() const { return recipe_ ? kept().data() : start_; }
  int64_t size() const { return size_; }
  std::string_view text() const {
    return {reinterpret_cast<const char *>(data()), static_cast<size_t>(size_)};
  }
  bool isDeferred() const { return recipe_ != nullptr; }
  bool isMapped() const { return isMapped_; }
  /// Equal for two that share all their bytes.
  using Identity = std::pair<const void *, int64_t>;
  Identity identity() const { return {recipe_ ? static_cast<const void *>(recipe_.get()) : start_, size_}; }

  /// The caller has checked the bounds.
  Blob slice(int64_t offset, int64_t length) const;
  /// The same bytes, for one reading. Mapped or deferred ones take memory only while the result lives.
  Blob momentary() const;
  /// For a reader that does not mind the order of the elements, and so need not wait for a recipe to put them
  /// in it.
  Blob inAnyOrder() const;
  /// The same bytes in a block of their own, which depends on no file.
  Blob copied() const;

private:
  struct Recipe;
  const Blob &kept() const;

  std::shared_ptr<const void> owner_;
  std::shared_ptr<Recipe> recipe_;
  const std::byte *start_ = nullptr;
  int64_t size_ = 0;
  bool isMapped_ = false;
};

/// Zeroed, writable bytes. Pages that are never touched cost nothing.
class Bytes {
public:
  Bytes() = default;
  explicit Bytes(int64_t size) : Bytes(size, true) {}
  /// Not zeroed, for a caller that writes every byte.
  static Bytes unfilled(int64_t size) { return {size, false}; }

  std::byte *data() const { return data_.get(); }
  int64_t size() const { return size_; }
  template <typename T>
  T *as() const {
    return reinterpret_cast<T *>(data());
  }

  Blob freeze() && { return {data_, {data_.get(), static_cast<size_t>(size_)}}; }

private:
  Bytes(int64_t size, bool isZeroed);

  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

} // namespace npuc
