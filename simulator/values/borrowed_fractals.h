#pragma once

#include "simulator/target.h"
#include "simulator/values/execute.h"

#include <vector>

namespace npuc::sim {

/// Copies of whole fractals that one core has put off. Such a fractal of L1 or L0B still lies in a constant,
/// and one of L0A in L1, and the cube reads it there. The bytes are copied after all before any other
/// instruction touches them or overwrites their source, so no program can tell.
class BorrowedFractals {
public:
  explicit BorrowedFractals(const Target &target);

  /// Either gives the instruction its whole effect and returns true, or makes it ready for `execute`.
  bool intercept(Execution &execution, bool readsConstant);

private:
  /// For each fractal of a memory, null if it holds its own bytes.
  using Lenders = std::vector<const std::byte *>;

  Lenders *lendersIn(isa::Memory memory);
  void prepareProduct(Execution &execution);
  void borrowConstant(const Execution &execution);
  void passOnToL0B(const Execution &execution);
  void borrowRows(const Execution &execution);
  /// Gives the fractals of an operand their own bytes.
  void settle(const Execution &execution, int operand);
  /// Likewise those of L0A that lie where the instruction writes in L1.
  void reclaim(const Execution &execution);

  Lenders inL1_;
  Lenders inL0A_;
  Lenders inL0B_;
  std::byte *startOfL0A_ = nullptr;
  /// All that L0A has borrowed lies between these addresses of L1.
  int64_t firstLent_ = INT64_MAX;
  int64_t endOfLent_ = 0;
};

} // namespace npuc::sim
