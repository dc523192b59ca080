#include "simulator/isa/decoded_program.h"

#include "simulator/isa/blocks.h"

#include <algorithm>

namespace npuc::isa {
namespace {

bool ordersPipes(Opcode opcode) {
  return opcode == Opcode::SetFlag || opcode == Opcode::WaitFlag || opcode == Opcode::Barrier;
}

} // namespace

DecodedProgram::DecodedProgram(const Program &program) {
  const std::vector<int> partners = matchBlocks(program);
  operations.reserve(program.size() + 1);
  for (int pc = 0; pc < count(program); ++pc) {
    const Instruction &instruction = program[pc];
    for (const Operand &operand : instruction.operands())
      if (operand.isRegister || operand.field == Field::Result)
        slots = std::max(slots, slotOf(operand.value) + 1);
    Operation &operation = operations.emplace_back(Operation{instruction.opcode(), partners[pc], pc});
    becomesStep(operation.opcode) ? decodeStep(instruction, operation) : decodeScalar(instruction, operation);
  }
  operations.push_back({Opcode::End, 0, count(program)});
  for (int pc = count(program) - 1; pc >= 0; --pc)
    if (ordersPipes(operations[pc].opcode))
      operations[pc].nextForValues = operations[pc + 1].nextForValues;
}

void DecodedProgram::decodeScalar(const Instruction &instruction, Operation &operation) {
  for (const Operand &operand : instruction.operands()) {
    if (operand.field == Field::Result)
      operation.result = slotOf(operand.value);
    else
      (operand.field == Field::A ? operation.a : operation.b) =
          operand.isRegister ? Source{0, slotOf(operand.value)} : Source{operand.value};
  }
}

void DecodedProgram::decodeStep(const Instruction &instruction, Operation &operation) {
  operation.fixed.first = count(fixedFields);
  operation.fromRegisters.first = count(registerFields);
  const FieldInfo *info = infoOf(operation.opcode).fields.data();
  for (const Operand &operand : instruction.operands()) {
    if (operand.isRegister)
      registerFields.push_back({info, slotOf(operand.value)});
    else
      fixedFields.push_back({operand.value, operand.field});
    // An instruction that converts declares its source's type after its result's.
    if (operand.field == Field::Type)
      fixedFields.push_back({operand.value, Field::SrcType});
    ++info;
  }
  operation.fixed.end = count(fixedFields);
  operation.fromRegisters.end = count(registerFields);
}

} // namespace npuc::isa
