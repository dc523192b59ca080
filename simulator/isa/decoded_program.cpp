#include "simulator/isa/decoded_program.h"

#include "simulator/isa/blocks.h"

#include <algorithm>

namespace npuc::isa {
namespace {

bool ordersPipes(Opcode opcode) {
  return opcode == Opcode::SetFlag || opcode == Opcode::WaitFlag || opcode == Opcode::Barrier;
}

void decodeScalar(const Instruction &instruction, DecodedProgram::Operation &operation) {
  for (const Operand &operand : instruction.operands()) {
    const int source = operand.field == Field::A ? 0 : 1;
    if (operand.field == Field::Result)
      operation.result = DecodedProgram::slotOf(operand.value);
    else if (operand.isRegister)
      operation.slots[source] = DecodedProgram::slotOf(operand.value);
    else
      operation.immediates[source] = operand.value;
  }
}

} // namespace

DecodedProgram::DecodedProgram(const Program &program, Steps steps) {
  std::vector<int> openBlocks;
  operations.reserve(program.size() + 1);
  for (int pc = 0; pc < count(program); ++pc) {
    const Instruction &instruction = program[pc];
    if (steps == Steps::ForValues && ordersPipes(instruction.opcode()))
      continue;
    for (const Operand &operand : instruction.operands())
      if (operand.isRegister || operand.field == Field::Result)
        slots = std::max(slots, slotOf(operand.value) + 1);
    const int index = count(operations);
    Operation &operation = append(instruction.opcode(), pc);
    becomesStep(operation.opcode) ? decodeStep(instruction) : decodeScalar(instruction, operation);
    if (opensBlock(operation.opcode)) {
      openBlocks.push_back(index);
    } else if (operation.opcode == Opcode::End) {
      operation.partner = openBlocks.back();
      operations[operation.partner].partner = index;
      openBlocks.pop_back();
    }
  }
  append(Opcode::End, count(program));
}

DecodedProgram::Operation &DecodedProgram::append(Opcode opcode, int pc) {
  return operations.emplace_back(Operation{.opcode = opcode,
                                           .pc = pc,
                                           .firstFixed = count(fixedFields),
                                           .firstFromRegister = count(registerFields)});
}

void DecodedProgram::decodeStep(const Instruction &instruction) {
  const FieldInfo *info = infoOf(instruction.opcode()).fields.data();
  for (const Operand &operand : instruction.operands()) {
    if (operand.isRegister)
      registerFields.push_back({info->least, info->most, slotOf(operand.value), operand.field});
    else
      fixedFields.push_back({operand.value, operand.field});
    // An instruction that converts declares its source's type after its result's.
    if (operand.field == Field::Type)
      fixedFields.push_back({operand.value, Field::SrcType});
    ++info;
  }
}

} // namespace npuc::isa
