#pragma once

#include "simulator/isa/instruction_set.h"

#include <vector>

namespace npuc::isa {

/// A program in the form that the sequencers of all its cores read. Its blocks pair up.
struct DecodedProgram {
  explicit DecodedProgram(const Program &program);

  /// Slot 0 stays zero, and the registers follow it.
  static constexpr int slotOf(int64_t scalarRegister) { return static_cast<int>(scalarRegister) + 1; }

  /// A slot plus a number, so that a register and an immediate are read alike.
  struct Source {
    int64_t immediate = 0;
    int slot = 0;
  };
  struct FixedField {
    int64_t value;
    Field field;
  };
  struct RegisterField {
    const FieldInfo *info;
    int slot;
  };
  /// The places from `first` to `end` in one of the lists below.
  struct Places {
    int first = 0;
    int end = 0;
  };
  struct Operation {
    Opcode opcode;
    /// For an instruction that opens or ends a block.
    int partner;
    /// The first instruction from this one on that is no flag or barrier between pipes.
    int nextForValues;
    /// For the scalar unit's own instructions.
    int result = 0;
    Source a = {};
    Source b = {};
    /// For those that become steps.
    Places fixed = {};
    Places fromRegisters = {};
  };

  /// After the last is one more, at which every program ends.
  std::vector<Operation> operations;
  std::vector<FixedField> fixedFields;
  std::vector<RegisterField> registerFields;
  int slots = slotOf(kCoreRegister) + 1;

private:
  void decodeScalar(const Instruction &instruction, Operation &operation);
  void decodeStep(const Instruction &instruction, Operation &operation);
};

/// The scalar and control opcodes that are no steps come first in the enumeration.
inline bool becomesStep(Opcode opcode) {
  return opcode > Opcode::End;
}

} // namespace npuc::isa
