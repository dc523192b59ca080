#include "simulator/isa/blocks.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"

#include <algorithm>

namespace npuc::isa {

bool opensBlock(Opcode opcode) {
  return opcode == Opcode::Loop || opcode == Opcode::If || opcode == Opcode::While;
}

std::vector<int> matchBlocks(const Program &program) {
  std::vector<int> partners(program.size());
  std::vector<int> open;
  for (int pc = 0; pc < count(program); ++pc) {
    const Opcode opcode = program[pc].opcode();
    if (opensBlock(opcode)) {
      open.push_back(pc);
    } else if (opcode == Opcode::End) {
      if (open.empty())
        fail(ErrorCode::BadInstruction, "the 'end' at instruction {} closes nothing", pc);
      partners[pc] = open.back();
      partners[open.back()] = pc;
      open.pop_back();
    }
  }
  if (!open.empty())
    fail(ErrorCode::BadInstruction, "the block at instruction {} has no 'end'", open.back());
  return partners;
}

void requireBoundedLoops(const Program &program) {
  constexpr double countless = 1e18;
  // For each open block, how often its body is sure to run.
  std::vector<double> runs = {1};
  double executed = 0;
  for (const Instruction &instruction : program) {
    executed += runs.back();
    if (instruction.opcode() == Opcode::Loop && !instruction.operands()[1].isRegister) {
      const auto trips = static_cast<double>(instruction.operands()[1].value);
      runs.push_back(std::clamp(runs.back() * trips, 0.0, countless));
    } else if (opensBlock(instruction.opcode())) {
      runs.push_back(0);
    } else if (instruction.opcode() == Opcode::End) {
      runs.pop_back();
    }
  }
  requireWithin(Limit::Instructions, static_cast<int64_t>(std::min(executed, countless)));
}

} // namespace npuc::isa
