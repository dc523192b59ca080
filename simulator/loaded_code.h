#pragma once

#include "simulator/isa/decoded_program.h"

namespace npuc::sim {

/// An executable that a device has verified.
struct LoadedCode {
  explicit LoadedCode(const isa::Executable &whole)
      : code(whole), cores(whole.program), vectorCores(whole.vectorProgram) {}

  const isa::DecodedProgram &programOf(int core) const {
    return code.isVectorCore(core) ? vectorCores : cores;
  }

  const isa::Executable &code;
  isa::DecodedProgram cores;
  isa::DecodedProgram vectorCores;
};

} // namespace npuc::sim
