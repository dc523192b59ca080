#pragma once

#include "compiler/kernel/tile/kernel.h"

#include <functional>
#include <map>

namespace npuc::tile {

/// Builds a kernel from the outside in. Statements can be added to any loop that is still open,
/// ahead of the loops within it, which is how invariant work is hoisted.
class Builder {
public:
  Builder(int64_t cores, std::vector<Buffer> arguments, int64_t subBlocks = 1);

  Expr core() const { return kernel_.core(); }

  /// The next length that the kernel gets at its launch. These come before any other variable.
  Expr addLength(int64_t least, int64_t most);
  /// The kernel does nothing unless this holds.
  void require(const Expr &condition) { kernel_.condition = kernel_.condition * condition; }

  /// Declares a buffer in the current block. A depth of zero is chosen later. One in GM is workspace.
  int addBuffer(isa::Memory memory, DType dtype, int64_t elements, int64_t depth = 0);
  void noteReadBeyondTiles(int argument) { kernel_.buffers[argument].isReadBeyondTiles = true; }
  int bufferCount() const { return static_cast<int>(kernel_.buffers.size()); }
  int64_t elementsOf(int buffer) const { return kernel_.buffers[buffer].elements; }
  /// A buffer in UB that holds these numbers from the start of the kernel.
  int loadTable(const std::vector<int32_t> &table);
  void emit(isa::Opcode opcode, std::vector<View> views, Fields fields = {}, const Expr &condition = 1);

  void emit(Op op);
  /// The integer at the start of `view`, in a scalar register.
  Expr read(const View &view);

  /// A loop of one trip is just its body, with 0 for the variable.
  void loop(const Expr &trips, const std::function<void(const Expr &)> &body);
  /// Runs `body` if `condition`, which is 0 or 1, holds. It gets `value` as a variable of its own
  /// block, with tighter bounds, so that nothing which depends on that is hoisted out.
  void when(const Expr &condition, const Expr &value, int64_t most,
            const std::function<void(const Expr &)> &body);
  /// Names `value`, in the outermost block that can compute it, and promises tighter bounds.
  Expr bind(const Expr &value, int64_t least, int64_t most);

  /// Likewise in the current block, so that nothing which depends on it is hoisted out.
  Expr bindHere(const Expr &value, int64_t least, int64_t most);

  /// An entry of a table that the program holds.
  Expr lookUp(const std::vector<int64_t> &table, const Expr &index);

  /// The number of open loops.
  int level() const { return static_cast<int>(scopes_.size()) - 1; }
  /// How many of the open loops `expr` depends on, counted to the innermost such.
  int levelOf(const Expr &expr) const;
  /// Runs `body` with only the outer `level` loops open. What it binds or looks up from the others gets no
  /// definition, and serves only for its bounds, as to size a buffer.
  void at(int level, const std::function<void()> &body);
  /// The variable of the innermost open loop.
  const Expr &loopVariable() const { return scopes_.back().variable; }

  /// Tells the current block from every other.
  int scope() const { return scopes_.back().id; }
  bool isOpen(int scope) const;

  /// Runs `body` as the work of `lag` iterations ago, with the slots that the buffers of `level` had then.
  void lagging(int level, int64_t lag, const std::function<void()> &body);
  /// Takes back the statements that `body` adds to the current block, to be added later.
  std::vector<Statement> detached(const std::function<void()> &body);
  void append(std::vector<Statement> statements);

  Kernel finish() &&;

private:
  struct Scope {
    int id;
    Expr variable;
    Block block;
    int64_t lag = 0;
  };

  Expr newVariable(int64_t least, int64_t most, int level);

  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::vector<int> variableLevels_;
  std::vector<int> bufferLevels_;
  std::map<std::vector<int32_t>, int> tables_;
  int nextScope_ = 1;
};

} // namespace npuc::tile
