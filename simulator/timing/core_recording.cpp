#include "simulator/timing/core_recording.h"

#include "base/arithmetic.h"
#include "simulator/timing/energy.h"

#include <utility>

namespace npuc::sim {

using isa::Field;
using isa::Opcode;
using isa::Pipe;

inline CoreRecording::Event &CoreRecording::record(const isa::Step &step, Pipe pipe, const Cost &cost) {
  Event &event = events_->emplace_back();
  event.pipe = pipe;
  event.pc = step.pc;
  event.issueCycles = static_cast<float>(step.scalarInstructions + 1);
  event.busy = static_cast<float>(cost.busy);
  event.latency = static_cast<float>(cost.latency);
  totals.busyCycles[isa::indexOf(Pipe::Scalar)] += event.issueCycles;
  ++totals.instructions;
  return event;
}

void CoreRecording::recordSync(const isa::Step &step) {
  Event &event = record(step, pipeOf(step), costOfSync(step, target));
  if (step.opcode == Opcode::SetFlag || step.opcode == Opcode::WaitFlag) {
    event.kind = step.opcode == Opcode::SetFlag ? Kind::SetFlag : Kind::WaitFlag;
    placesOfFlags_.resize(isa::kFlagCount);
    uint16_t &place = placesOfFlags_[isa::flagNumber(step)];
    if (place == 0)
      place = static_cast<uint16_t>(++flagCount);
    event.subject = place - 1;
    event.from = static_cast<Pipe>(step[Field::From]);
    event.to = static_cast<Pipe>(step[Field::To]);
  } else if (step.opcode == Opcode::Barrier) {
    event.kind = Kind::Barrier;
  } else {
    event.kind = step.opcode == Opcode::SetCoreFlag ? Kind::SetCoreFlag : Kind::WaitCoreFlag;
    event.subject = static_cast<int>(step[Field::Id]);
    event.scope = static_cast<isa::Scope>(step[Field::Scope]);
  }
}

void CoreRecording::recordPass(const isa::Step &step) {
  if (passStart_)
    return events_->resize(*passStart_);
  record(step, Pipe::Scalar, {});
  passStart_ = count(*events_);
}

void CoreRecording::recordExit(const isa::Step &step, StoreCounts awaited) {
  Event &event = record(step, Pipe::Scalar, {});
  if (!passStart_)
    return;
  event.kind = Kind::Poll;
  event.subject = count(polls);
  polls.push_back({*std::exchange(passStart_, std::nullopt), std::move(awaited)});
}

void CoreRecording::recordEnd(int64_t scalarInstructions) {
  trailingCycles = static_cast<double>(scalarInstructions);
  totals.busyCycles[isa::indexOf(Pipe::Scalar)] += trailingCycles;
  placesOfFlags_ = std::vector<uint16_t>();
}

void CoreRecording::shareEventsWith(const CoreRecording &other) {
  if (*events_ == *other.events_)
    events_ = other.events_;
}

void CoreRecording::recordWork(const isa::Step &step, const isa::Ranges &ranges) {
  const isa::InstructionInfo &info = infoOf(step.opcode);
  const Cost cost = costOf(step, ranges, target);
  Event &event = record(step, info.pipe, cost);
  addActivity(step, ranges, target, totals.activity);
  if (const int64_t unitFlag = isa::unitFlagOf(step); unitFlag != 0 && !ranges[0].isEmpty())
    event.unit = unitFlags.record(info.pipe, ranges[info.pipe == Pipe::Cube ? 0 : 1],
                                  unitFlag == isa::kHandsBlocksOver);
  const isa::Range &range = ranges[ranges[1].memory == isa::Memory::GM && !ranges[1].isEmpty() ? 1 : 0];
  if (range.memory != isa::Memory::GM || range.isEmpty()) {
    totals.busyCycles[isa::indexOf(event.pipe)] += cost.busy;
    totals.issuedMacs += issuedMacs(step);
    return;
  }
  event.kind = Kind::Transfer;
  event.subject = count(transfers);
  transfers.push_back({{range, &target.path(info.path.value())}, static_cast<int>(step[Field::Argument])});
  (range.writes ? totals.gmWriteBytes : totals.gmReadBytes) += range.totalBytes();
}

} // namespace npuc::sim
