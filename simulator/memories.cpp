#include "simulator/memories.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

namespace npuc::sim {
namespace {

using isa::Memory;

void requireInArgument(const isa::Range &range, const Argument &argument) {
  if (range.end() > argument.bytes)
    fail(ErrorCode::OutOfBounds, "bytes {} to {} lie beyond the end of {}, which has {} bytes", range.start,
         range.end(), quote(argument.name), argument.bytes);
  if (range.writes && !argument.writable)
    fail(ErrorCode::OutOfBounds, "{} is read-only", quote(argument.name));
}

void requireInScratchpad(const isa::Step &step, const isa::Range &range, const Target &target) {
  if (range.end() > target.capacity(range.memory))
    fail(ErrorCode::OutOfBounds, "bytes {} to {} lie beyond the end of {}, which has {} bytes", range.start,
         range.end(), name(range.memory), target.capacity(range.memory));
  const int64_t alignment = step.opcode == isa::Opcode::Read ? range.bytes : isa::alignmentOf(range.memory);
  const int64_t stride = range.inner.count > 1 ? range.inner.stride : 0;
  if (((range.start | stride) & (alignment - 1)) != 0)
    fail(ErrorCode::Misaligned, "in {}, the address {} and the stride {} must be multiples of {}",
         name(range.memory), range.start, stride, alignment);
}

} // namespace

void requireInBounds(const isa::Step &step, const isa::Ranges &ranges, const Target &target,
                     const Task &task) {
  for (const isa::Range &range : ranges) {
    if (range.isEmpty())
      continue;
    if (range.memory == Memory::GM)
      requireInArgument(range, task.arguments[step[isa::Field::Argument]]);
    else
      requireInScratchpad(step, range, target);
  }
}

inline std::byte *Scratchpads::startOf(Memory memory) {
  Bytes &bytes = memories_[isa::indexOf(memory)];
  if (!bytes.data())
    bytes = Bytes(roundUp(target_.capacity(memory), isa::alignmentOf(memory)));
  return bytes.data();
}

Operands Scratchpads::locate(const isa::Step &step, const isa::Ranges &ranges, const Task &task,
                             std::byte *Argument::*inGm) {
  Operands operands{};
  for (int index = 0; index < count(ranges); ++index) {
    const isa::Range &range = ranges[index];
    if (range.isEmpty())
      continue;
    std::byte *base =
        range.memory == Memory::GM ? task.arguments[step[isa::Field::Argument]].*inGm : startOf(range.memory);
    operands[index] = base + range.start;
  }
  return operands;
}

} // namespace npuc::sim
