#pragma once

#include "simulator/target.h"
#include "simulator/values/execute.h"

#include <vector>

namespace npuc::sim {

/// The fractals of one core's L1 and L0B whose bytes are still where a copy found them, in a constant. So
/// weights reach the cube without passing twice through the host's memory. Before any other instruction
/// touches such a fractal, its bytes are copied after all.
class BorrowedFractals {
public:
  explicit BorrowedFractals(const Target &target);

  /// Either gives the instruction its whole effect and returns true, or makes it ready for `execute`.
  bool intercept(Execution &execution, bool readsConstant);

private:
  /// For each fractal of a memory, null if it holds its own bytes.
  using Lenders = std::vector<const std::byte *>;

  Lenders *lendersIn(isa::Memory memory);
  void borrow(const Execution &execution);
  void passOn(const Execution &execution);
  void settle(const Execution &execution, int operand);

  Lenders inL1_;
  Lenders inL0B_;
};

} // namespace npuc::sim
