#pragma once

#include "simulator/isa/decoded_program.h"

#include <optional>

namespace npuc::sim {

/// An executable that a device has verified.
class LoadedCode {
public:
  explicit LoadedCode(const isa::Executable &code) : code_(code) {}

  /// Each is decoded when it is first asked for.
  const isa::DecodedProgram &programOf(int core, isa::DecodedProgram::Steps steps) {
    std::optional<isa::DecodedProgram> &program =
        programs_[code_.isVectorCore(core) ? 1 : 0][isa::indexOf(steps)];
    return program ? *program : program.emplace(code_.programOf(core), steps);
  }

private:
  const isa::Executable &code_;
  std::array<std::array<std::optional<isa::DecodedProgram>, 2>, 2> programs_;
};

} // namespace npuc::sim
