#include "simulator/isa/sequencer.h"

#include "base/limits.h"

#include <algorithm>

namespace npuc::isa {

Sequencer::Sequencer(const DecodedProgram &program, int core, const std::vector<int64_t> &scalars,
                     Steps steps)
    : program_(program), steps_(steps), mostExecuted_(limitOn(Limit::Instructions)) {
  ensure(std::ssize(scalars) < kMaxRegisters, "the scalars of a launch fit in registers");
  constexpr int coreSlot = DecodedProgram::slotOf(kCoreRegister);
  slots_.resize(std::max(program.slots, coreSlot + 1 + count(scalars)));
  slots_[coreSlot] = core;
  std::ranges::copy(scalars, slots_.begin() + coreSlot + 1);
}

inline int Sequencer::runControl(const Operation &operation, int pc) {
  if (operation.opcode == Opcode::If)
    return read(operation.a) == 0 ? operation.partner + 1 : pc + 1;
  if (operation.opcode == Opcode::Loop) {
    const int64_t trips = read(operation.a);
    if (trips > mostExecuted_)
      requireWithin(Limit::Instructions, trips);
    slots_[operation.result] = 0;
    if (trips <= 0)
      return operation.partner + 1;
    loops_.push_back({0, trips});
    return pc + 1;
  }
  const Operation &opening = program_.operations[operation.partner];
  if (opening.opcode != Opcode::Loop)
    return opening.opcode == Opcode::While ? operation.partner : pc + 1;
  ActiveLoop &loop = loops_.back();
  slots_[opening.result] = ++loop.iteration;
  if (loop.iteration < loop.trips)
    return operation.partner + 1;
  loops_.pop_back();
  return pc + 1;
}

inline int Sequencer::resolve(const Operation &operation, int pc) {
  step_.opcode = operation.opcode;
  const DecodedProgram::FixedField *fixed = program_.fixedFields.data();
  for (auto [place, end] = operation.fixed; place < end; ++place)
    step_.fields[indexOf(fixed[place].field)] = fixed[place].value;
  for (auto [place, end] = operation.fromRegisters; place < end; ++place) {
    const auto &[field, slot] = program_.registerFields[place];
    const int64_t value = slots_[slot];
    if (value < field->least || value > field->most)
      requireInRange(infoOf(operation.opcode), *field, value);
    step_.fields[indexOf(field->field)] = value;
  }
  return operation.opcode == Opcode::While && step_[Field::A] == 0 ? operation.partner + 1 : pc + 1;
}

const Step *Sequencer::next() {
  const Operation *operations = program_.operations.data();
  const int end = count(program_.operations) - 1;
  const bool skipsFlags = steps_ == Steps::ForValues;
  const int64_t before = executed_;
  const int64_t allowed = mostExecuted_ - before;
  int64_t scalars = 0;
  int pc = next_;
  for (; (pc = skipsFlags ? operations[pc].nextForValues : pc) != end; ++scalars) {
    const Operation &operation = operations[pc];
    step_.pc = pc;
    if (scalars >= allowed)
      requireWithin(Limit::Instructions, before + scalars + 1);
    if (becomesStep(operation.opcode))
      break;
    if (operation.opcode >= Opcode::Loop) {
      pc = runControl(operation, pc);
    } else {
      slots_[operation.result] = evaluateScalar(operation.opcode, read(operation.a), read(operation.b));
      ++pc;
    }
  }
  step_.scalarInstructions = scalars;
  executed_ = before + scalars + 1;
  next_ = pc == end ? end : resolve(operations[pc], pc);
  return pc == end ? nullptr : &step_;
}

} // namespace npuc::isa
