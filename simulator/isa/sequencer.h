#pragma once

#include "simulator/isa/decoded_program.h"

#include <vector>

namespace npuc::isa {

/// One core's scalar unit: runs loops, branches and arithmetic, and hands out every other
/// instruction as a step, in program order. Each test of a `while` is a step too.
class Sequencer {
public:
  Sequencer(const DecodedProgram &program, int core, const std::vector<int64_t> &scalars);

  /// The next step, or null at the end of the program. It is valid until the next call.
  const Step *next();
  /// Completes a `read` step with the value that it found.
  void deliver(int64_t value) { slots_[DecodedProgram::slotOf(step_[Field::Result])] = value; }
  /// The index of the instruction being executed.
  int position() const { return step_.pc; }
  /// At the end of the program: the scalar instructions executed since the last step.
  int64_t trailingInstructions() const { return step_.scalarInstructions; }

private:
  using Operation = DecodedProgram::Operation;

  int64_t read(const Operation &operation, int source) const {
    return slots_[operation.slots[source]] + operation.immediates[source];
  }
  // Both return the operation that follows.
  const Operation *runControl(const Operation *operation);
  const Operation *resolve(const Operation *operation);
  const Operation *partnerOf(const Operation *operation) const {
    return &program_.operations[operation->partner];
  }

  struct ActiveLoop {
    int64_t iteration;
    int64_t trips;
  };

  const DecodedProgram &program_;
  std::vector<int64_t> slots_;
  std::vector<ActiveLoop> loops_;
  const Operation *next_;
  int64_t executed_ = 0;
  int64_t mostExecuted_;
  Step step_;
};

} // namespace npuc::isa
