#pragma once

#include "runtime/artifact.h"
#include "simulator/task.h"

namespace npuc {

/// The host's side of GM: where each of an artifact's buffers lies, and its bytes.
class HostMemory {
public:
  /// Without values there are only addresses. Shadows keep what fp16 cannot hold.
  HostMemory(const Artifact &artifact, bool hasValues, bool hasShadows);

  int64_t gmBytes() const { return layout_.bytes; }
  /// One for each buffer.
  std::vector<sim::Argument> arguments() const;
  const Blob &contents(int buffer) const { return contents_[buffer]; }

  /// Pads the value to its buffer, and gives a state the device's type and format.
  void write(const Artifact::Port &input, const Tensor &value);
  /// The first part of each axis, as the model has it.
  Tensor read(const Artifact::Port &port, const Shape &real) const;
  /// Gives the buffer the bytes that it has in the memory of another run, and no shadows.
  void copyFrom(const HostMemory &other, int buffer);
  /// New bytes for the outputs, so that those which have been read stay as they are.
  void renewOutputs();

  /// Whether the two buffers can change places.
  bool areAlike(const Artifact::Port &input, const Artifact::Port &output) const;
  void exchange(int buffer, int other);

  /// The extents at which a port's elements lie in its buffer.
  Shape roomOf(const Artifact::Port &port) const;

private:
  const Artifact &artifact_;
  GmLayout layout_;
  bool hasValues_;
  std::vector<Blob> contents_;
  Bytes shadows_;
};

} // namespace npuc
