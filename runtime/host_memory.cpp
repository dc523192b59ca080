#include "runtime/host_memory.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "runtime/lengths.h"
#include "runtime/output_change.h"

#include <algorithm>

namespace npuc {
namespace {

using Storage = Artifact::Storage;

Tensor narrowedState(const std::string &state, const Tensor &value, DType dtype) {
  Tensor narrow = value.convertedTo(dtype);
  if (dtype != value.dtype() && changeBetween(narrow.convertedTo(value.dtype()), value) > kMostRounding)
    fail(ErrorCode::OutOfRange,
         "the device keeps the state {} as {}, and its values lie beyond the range of that", quote(state),
         name(dtype));
  return narrow;
}

} // namespace

HostMemory::HostMemory(const Artifact &artifact, bool hasValues, bool hasShadows)
    : artifact_(artifact), layout_(layOutGm(artifact)), hasValues_(hasValues),
      contents_(artifact.buffers.size()), shadows_(hasShadows ? layout_.bytes : 0) {
  const Blob arena = Bytes(hasValues ? artifact.arenaBytes : 0).freeze();
  for (int index = 0; hasValues && index < count(contents_); ++index) {
    const Artifact::Buffer &buffer = artifact.buffers[index];
    if (buffer.storage == Storage::Constant)
      contents_[index] = buffer.data;
    else if (buffer.storage == Storage::Arena)
      contents_[index] = arena.slice(buffer.offset, buffer.bytes());
  }
}

std::vector<sim::Argument> HostMemory::arguments() const {
  std::vector<sim::Argument> bound;
  for (int index = 0; index < count(artifact_.buffers); ++index) {
    const Artifact::Buffer &buffer = artifact_.buffers[index];
    const int whole = artifact_.wholeOf(index);
    const int64_t offset = whole == index ? 0 : buffer.offset;
    const int64_t address = layout_.addresses[whole] + offset;
    // The device writes only to arguments marked writable, whose bytes this class allocated.
    auto *bytes = const_cast<std::byte *>(contents_[whole].data());
    bound.push_back({.name = buffer.name,
                     .buffer = whole,
                     .address = address,
                     .bytes = buffer.bytes(),
                     .writable = artifact_.buffers[whole].isWritable(),
                     .data = hasValues_ ? bytes + offset : nullptr,
                     .shadow = shadows_.size() > 0 ? shadows_.data() + address : nullptr,
                     .isConstant = artifact_.buffers[whole].storage == Storage::Constant});
  }
  return bound;
}

Shape HostMemory::roomOf(const Artifact::Port &port) const {
  const Shape &stored = artifact_.buffers[port.buffer].shape;
  return port.isState() && std::ranges::equal(port.shape, stored, std::less_equal()) ? stored : port.shape;
}

void HostMemory::write(const Artifact::Port &input, const Tensor &value) {
  const Artifact::Buffer &buffer = artifact_.buffers[input.buffer];
  if (!input.isState())
    contents_[input.buffer] = paddedTo(value, input.shape).data();
  else if (value.size() == 0)
    contents_[input.buffer] = Bytes(buffer.bytes()).freeze();
  else
    contents_[input.buffer] =
        pack(paddedTo(narrowedState(input.name, value, buffer.dtype), roomOf(input)), buffer.format)
            .data()
            .copied();
}

Tensor HostMemory::read(const Artifact::Port &port, const Shape &real) const {
  const Artifact::Buffer &buffer = artifact_.buffers[port.buffer];
  if (!port.isState())
    return croppedTo({buffer.dtype, port.shape, contents_[port.buffer]}, real);
  const Tensor stored(buffer.dtype, storageShape(roomOf(port), buffer.format), contents_[port.buffer]);
  // In an activation's format, the first part of each axis is a first part of the stored ones too.
  const Shape unpacked = buffer.format.layout == Layout::FractalZ ? roomOf(port) : real;
  const Tensor value =
      croppedTo(unpack(croppedTo(stored, storageShape(unpacked, buffer.format)), unpacked, buffer.format),
                real)
          .convertedTo(*port.dtype);
  return {value.dtype(), real, value.data().copied()};
}

void HostMemory::copyFrom(const HostMemory &other, int buffer) {
  const Blob &given = other.contents_[buffer];
  if (!artifact_.buffers[buffer].isWritable()) {
    contents_[buffer] = given;
    return;
  }
  if (contents_[buffer].size() == given.size())
    std::copy_n(given.data(), given.size(), const_cast<std::byte *>(contents_[buffer].data()));
  else
    contents_[buffer] = given.copied();
  if (shadows_.size() > 0)
    std::fill_n(shadows_.data() + layout_.addresses[buffer], given.size(), std::byte{0});
}

void HostMemory::renewOutputs() {
  for (int index = 0; hasValues_ && index < count(contents_); ++index)
    if (artifact_.buffers[index].storage == Storage::Output)
      contents_[index] = Bytes(artifact_.buffers[index].bytes()).freeze();
}

bool HostMemory::areAlike(const Artifact::Port &input, const Artifact::Port &output) const {
  const Artifact::Buffer &old = artifact_.buffers[input.buffer];
  const Artifact::Buffer &next = artifact_.buffers[output.buffer];
  const auto replacesFromIt = [&](const Artifact::State &state) {
    return artifact_.outputs[state.output].buffer == output.buffer;
  };
  return old.storage == Storage::Input && next.storage == Storage::Output && old.dtype == next.dtype &&
         old.format == next.format && roomOf(input) == roomOf(output) &&
         std::ranges::count_if(artifact_.states, replacesFromIt) == 1;
}

void HostMemory::exchange(int buffer, int other) {
  std::swap(contents_[buffer], contents_[other]);
  std::swap(layout_.addresses[buffer], layout_.addresses[other]);
}

} // namespace npuc
