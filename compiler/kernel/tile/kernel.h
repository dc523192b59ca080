#pragma once

#include "compiler/kernel/tile/expr.h"

#include <optional>
#include <utility>
#include <vector>

namespace npuc::tile {

/// Variable 0 is the index of the core. The next hold the lengths that the kernel gets at its launch.
constexpr int kCoreVariable = 0;
constexpr int64_t kMostIterations = INT32_MAX;

struct Buffer {
  isa::Memory memory = isa::Memory::GM;
  DType dtype = DType::F16;
  int64_t elements = 0;
  /// The buffer has this many slots, and each iteration of the block that declares it takes the next.
  /// Zero until it is chosen.
  int64_t depth = 0;
  /// Absent until scratchpads are allocated.
  std::optional<int64_t> address;
  /// Scratch bytes in GM, which each cube core shares with its vector cores alone.
  bool isWorkspace = false;
  /// The contents of a constant in GM that belongs to this tiling.
  std::vector<int32_t> table;
  /// Of an argument: its loads take elements of other tiles along, so no result can take its place.
  bool isReadBeyondTiles = false;

  bool isArgument() const { return memory == isa::Memory::GM && !isWorkspace && table.empty(); }

  int64_t slotBytes() const;
};

/// Counted in elements of the buffer.
struct Dim {
  Expr extent;
  Expr stride;
};

struct View {
  int buffer = 0;
  Expr offset;
  std::vector<Dim> dims;
  /// It sees the slot that the buffer had this many iterations ago, as a later stage of a pipeline does.
  int64_t lag = 0;
  /// It sees the bytes as elements of this type, and counts in those.
  std::optional<DType> as;
};

using Fields = std::vector<std::pair<isa::Field, Expr>>;

/// An instruction widened to views of any size and rank. It lowers to instructions on one pipe
/// that do not depend on each other. The axes of its views are:
///   copies           any, the last contiguous
///   lanewise         any; the last runs along the lanes, where a stride of 0 repeats one block
///   vreduce.*        ..., rows, lanes
///   vtranspose       ..., the source's lane axis, the result's lane axis
///   load2d.*         those that count fractals
///   drain            groups of 16 columns, rows, 16
///   load3d, mmad, read: an offset only, since fields give the sizes
struct Op {
  isa::Opcode opcode = isa::Opcode::End;
  /// The result, then the sources.
  std::vector<View> views;
  Fields fields;
  /// The op is skipped when this is zero.
  Expr condition = 1;
  /// The variable that a `read` defines for the rest of its block.
  std::optional<Expr> result;
  /// Promises that no two iterations of the enclosing loop write the same bytes.
  bool writesApart = false;
  /// Promises that the iterations of the enclosing loop write two sets of bytes in turn.
  bool alternates = false;
};

struct Statement;

struct Block {
  /// The buffers whose lives start and end with each iteration of this block.
  std::vector<int> buffers;
  /// Counts the iterations that the block has completed since the kernel began, over all enclosing
  /// loops. It picks slots and flag ids, and stays readable after the loop.
  std::optional<Expr> iteration;
  std::vector<Statement> statements;
};

struct Statement {
  enum class Kind : uint8_t { Op, Let, Loop };

  Kind kind = Kind::Op;
  Op op;
  /// A let gives `variable` the `value`; a loop runs it from 0 to below `value`.
  Expr variable;
  Expr value;
  Block body;
  /// If a let has one, `value` is an index into it.
  std::vector<int64_t> table;
};

/// Loops over tiles, with buffers in named scratchpads. Addresses and flags are added by passes.
struct Kernel {
  int64_t cores = 1;
  /// The arguments come first, in their order, as buffers in GM.
  std::vector<Buffer> buffers;
  Block body;
  int variableCount = 1;
  /// On a split chip a kernel is first written as for a coupled core, and then divided.
  isa::CoreKind kind = isa::CoreKind::Coupled;
  /// This many of `cores` in a row are the vector cores of one cube core, which counts as their first.
  int64_t subBlocks = 1;
  /// The variables that hold the lengths, and whether the kernel is the one to run for them.
  std::vector<Expr> lengths;
  Expr condition = 1;

  Expr newVariable(int64_t least, int64_t most) { return Expr::variable(variableCount++, least, most); }
  Expr core() const { return cores == 1 ? Expr(0) : Expr::variable(kCoreVariable, 0, cores - 1); }
  /// The block's iteration counter, which is made on first use.
  const Expr &iterationOf(Block &block);
  DType dtypeOf(const View &view) const { return view.as.value_or(buffers[view.buffer].dtype); }
  int argumentCount() const;
  /// For each cube core, once addresses are allocated.
  int64_t workspaceBytes() const;
};

/// Visits every op of the statement, in program order.
template <typename Visit>
void forEachOp(const Statement &statement, Visit &&visit) {
  if (statement.kind == Statement::Kind::Op)
    visit(statement.op);
  for (const Statement &inner : statement.body.statements)
    forEachOp(inner, visit);
}

/// Fails unless variables and buffers are in scope where they are used, each op has the views
/// and fields of its instruction, and no view certainly leaves its buffer.
void verify(const Kernel &kernel);

} // namespace npuc::tile
