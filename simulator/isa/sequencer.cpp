#include "simulator/isa/sequencer.h"

#include "base/limits.h"

#include <algorithm>
#include <span>

namespace npuc::isa {

Sequencer::Sequencer(const DecodedProgram &program, int core, const std::vector<int64_t> &scalars)
    : program_(program), next_(program.operations.data()), mostExecuted_(limitOn(Limit::Instructions)) {
  ensure(std::ssize(scalars) < kMaxRegisters, "the scalars of a launch fit in registers");
  constexpr int coreSlot = DecodedProgram::slotOf(kCoreRegister);
  slots_.resize(std::max(program.slots, coreSlot + 1 + count(scalars)));
  slots_[coreSlot] = core;
  std::ranges::copy(scalars, slots_.begin() + coreSlot + 1);
}

inline const Sequencer::Operation *Sequencer::runControl(const Operation *operation) {
  const Operation *partner = partnerOf(operation);
  if (operation->opcode == Opcode::If)
    return read(*operation, 0) == 0 ? partner + 1 : operation + 1;
  if (operation->opcode == Opcode::Loop) {
    const int64_t trips = read(*operation, 0);
    if (trips > mostExecuted_)
      requireWithin(Limit::Instructions, trips);
    slots_[operation->result] = 0;
    if (trips <= 0)
      return partner + 1;
    loops_.push_back({0, trips});
    return operation + 1;
  }
  if (partner->opcode != Opcode::Loop)
    return partner->opcode == Opcode::While ? partner : operation + 1;
  ActiveLoop &loop = loops_.back();
  slots_[partner->result] = ++loop.iteration;
  if (loop.iteration < loop.trips)
    return partner + 1;
  loops_.pop_back();
  return operation + 1;
}

inline const Sequencer::Operation *Sequencer::resolve(const Operation *operation) {
  const Operation *following = operation + 1;
  step_.opcode = operation->opcode;
  const DecodedProgram::FixedField *fixed = program_.fixedFields.data();
  for (const auto &[value, field] : std::span(fixed + operation->firstFixed, fixed + following->firstFixed))
    step_.fields[indexOf(field)] = value;
  const DecodedProgram::RegisterField *varying = program_.registerFields.data();
  const int64_t *slots = slots_.data();
  for (const auto &[least, most, slot, field] :
       std::span(varying + operation->firstFromRegister, varying + following->firstFromRegister)) {
    const int64_t value = slots[slot];
    if (value < least || value > most) [[unlikely]]
      requireInRange(infoOf(step_.opcode), *infoOf(step_.opcode).find(field), value);
    step_.fields[indexOf(field)] = value;
  }
  return step_.opcode == Opcode::While && step_[Field::A] == 0 ? partnerOf(operation) + 1 : following;
}

const Step *Sequencer::next() {
  const Operation *end = &program_.operations.back();
  const Operation *operation = next_;
  int64_t scalars = 0;
  for (;; ++scalars) {
    for (int64_t *slots = slots_.data(); operation->opcode < Opcode::Loop; ++operation, ++scalars) {
      step_.pc = operation->pc;
      slots[operation->result] =
          evaluateScalar(operation->opcode, slots[operation->slots[0]] + operation->immediates[0],
                         slots[operation->slots[1]] + operation->immediates[1]);
    }
    const bool hasEnded = operation == end;
    step_.pc = hasEnded ? step_.pc : operation->pc;
    if (const int64_t executed = executed_ + scalars + (hasEnded ? 0 : 1); executed > mostExecuted_)
      requireWithin(Limit::Instructions, executed);
    if (hasEnded || becomesStep(operation->opcode))
      break;
    operation = runControl(operation);
  }
  step_.scalarInstructions = scalars;
  executed_ += scalars + 1;
  next_ = operation == end ? end : resolve(operation);
  return operation == end ? nullptr : &step_;
}

} // namespace npuc::isa
