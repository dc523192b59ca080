#pragma once

#include "simulator/isa/instruction_set.h"

#include <vector>

namespace npuc::isa {

/// A program in the form that the sequencers of all its cores read. Its blocks pair up.
struct DecodedProgram {
  /// Flags and barriers between the pipes of one core change no value, so a run for values leaves them out.
  enum class Steps : uint8_t { All, ForValues };

  DecodedProgram(const Program &program, Steps steps);

  /// Slot 0 stays zero, and the registers follow it.
  static constexpr uint16_t slotOf(int64_t scalarRegister) {
    return static_cast<uint16_t>(scalarRegister + 1);
  }

  struct FixedField {
    int64_t value;
    Field field;
  };
  struct RegisterField {
    int64_t least;
    int64_t most;
    uint16_t slot;
    Field field;
  };
  struct Operation {
    Opcode opcode;
    /// For the scalar unit's own instructions. A source is a slot plus a number, so that a register and an
    /// immediate are read alike.
    uint16_t result = 0;
    std::array<uint16_t, 2> slots{};
    std::array<int64_t, 2> immediates{};
    /// The instruction's index in the program.
    int pc = 0;
    /// For one that opens or ends a block, the other's among the operations.
    int partner = 0;
    /// For one that becomes a step, where its fields start in the lists below. They end where the next one's
    /// start.
    int firstFixed = 0;
    int firstFromRegister = 0;
  };

  /// After the last is one more, at which every program ends.
  std::vector<Operation> operations;
  std::vector<FixedField> fixedFields;
  std::vector<RegisterField> registerFields;
  int slots = slotOf(kCoreRegister) + 1;

private:
  Operation &append(Opcode opcode, int pc);
  void decodeStep(const Instruction &instruction);
};

/// The scalar and control opcodes that are no steps come first in the enumeration.
inline bool becomesStep(Opcode opcode) {
  return opcode > Opcode::End;
}

} // namespace npuc::isa
