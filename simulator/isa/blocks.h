#pragma once

#include "simulator/isa/instruction.h"

#include <vector>

namespace npuc::isa {

bool opensBlock(Opcode opcode);

/// For each `loop`, `if`, `while` and `end`, the index of its partner. Fails unless they pair up.
std::vector<int> matchBlocks(const Program &program);

/// Fails if loops with fixed trips alone take the program past the limit on executed instructions.
/// Its blocks pair up.
void requireBoundedLoops(const Program &program);

} // namespace npuc::isa
