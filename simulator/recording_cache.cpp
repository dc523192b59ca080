#include "simulator/recording_cache.h"

#include <algorithm>

namespace npuc::sim {
namespace {

/// About 100 MB of the host's memory.
constexpr int64_t kMostEvents = 2'000'000;

std::vector<int64_t> conditionsOf(const Task &task) {
  std::vector<int64_t> conditions = task.scalars;
  for (const Argument &argument : task.arguments)
    conditions.insert(conditions.end(), {argument.bytes, argument.writable ? 1 : 0});
  return conditions;
}

bool readsValues(const isa::Program &program) {
  return std::ranges::count(program, isa::Opcode::Read, &isa::Instruction::opcode) > 0;
}

} // namespace

Recordings RecordingCache::find(const Task &task) const {
  const auto entry = entries_.find(task.code);
  return entry != entries_.end() && entry->second.conditions == conditionsOf(task) ? entry->second.recordings
                                                                                   : nullptr;
}

void RecordingCache::keep(const Task &task, const Recordings &recordings) {
  if (hasValues_ && (readsValues(task.code->program) || readsValues(task.code->vectorProgram)))
    return;
  Entry entry{conditionsOf(task), recordings};
  for (const CoreRecording &recording : *recordings)
    entry.events += std::ssize(recording.events());
  if (const auto earlier = entries_.extract(task.code))
    events_ -= earlier.mapped().events;
  if (events_ + entry.events > kMostEvents)
    return;
  events_ += entry.events;
  entries_.emplace(task.code, std::move(entry));
}

} // namespace npuc::sim
