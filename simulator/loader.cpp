#include "simulator/loader.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/format.h"
#include "simulator/isa/assembly.h"
#include "simulator/isa/blocks.h"

#include <algorithm>

namespace npuc::sim {
namespace {

using isa::Field;
using isa::Opcode;

bool isOneOf(DType dtype, std::initializer_list<DType> choices) {
  return std::ranges::count(choices, dtype) > 0;
}

bool needsFloats(Opcode opcode) {
  const isa::InstructionInfo &info = infoOf(opcode);
  return (info.cost != isa::VectorCost::Unary && info.cost != isa::VectorCost::Binary) ||
         opcode == Opcode::VReciprocal || opcode == Opcode::VAxpy || opcode == Opcode::VAddRelu;
}

bool lacks(const Target &target, Opcode opcode, std::optional<DType> dtype) {
  return std::ranges::any_of(target.lacks, [&](const Target::Lack &lack) {
    return lack.opcode == opcode && (!lack.dtype || lack.dtype == dtype);
  });
}

/// For the instructions that a target has only if it says so.
bool hasFeatureFor(const Target &target, Opcode opcode) {
  switch (opcode) {
  case Opcode::DrainScaled:
    return target.scaledDrain;
  case Opcode::Load2dSparse:
    return target.sparseCube;
  case Opcode::Load2dBytes:
    return target.transposesBytes;
  case Opcode::VAddRelu:
    return target.addRelu;
  case Opcode::VSort:
  case Opcode::VMerge:
    return target.sort.has_value();
  default:
    return true;
  }
}

/// Whether the target has the instruction in any type.
bool hasInstruction(const Target &target, const isa::InstructionInfo &info) {
  const bool isCoreFlag = info.opcode == Opcode::SetCoreFlag || info.opcode == Opcode::WaitCoreFlag;
  const bool needsTable = std::ranges::count(info.memories, isa::Memory::BT) > 0;
  return hasFeatureFor(target, info.opcode) && !lacks(target, info.opcode, std::nullopt) &&
         (!info.path || target.has(*info.path)) && (!isCoreFlag || target.coreFlags.ids > 0) &&
         (!needsTable || target.capacity(isa::Memory::BT) > 0);
}

bool suitsInstruction(const Target &target, Opcode opcode, DType dtype) {
  if (opcode == Opcode::DrainScaled)
    return isOneOf(dtype, {DType::F16, DType::I8});
  switch (infoOf(opcode).family) {
  case isa::Family::Mmad:
    return target.cubeTakes(dtype);
  case isa::Family::Copy:
  case isa::Family::Load2d:
  case isa::Family::LoadSparse:
  case isa::Family::Load3d:
  case isa::Family::Sort:
  case isa::Family::Merge:
    return true;
  case isa::Family::CopyToNz:
  case isa::Family::Transpose:
    return byteSize(dtype) <= 4;
  case isa::Family::Spread:
  case isa::Family::Gather:
    return byteSize(dtype) == 2 || byteSize(dtype) == 4;
  case isa::Family::Fixpipe:
    return isOneOf(dtype, {DType::F16, DType::BF16, DType::F32, DType::I32, DType::I8});
  case isa::Family::Read:
    return isOneOf(dtype, {DType::I32, DType::I64});
  default:
    break;
  }
  switch (opcode) {
  case Opcode::VConvert:
    return convertsDirectly(dtype, DType::F32) || convertsDirectly(dtype, DType::I32);
  case Opcode::VConvertNearest:
    return isOneOf(dtype, {DType::I8, DType::U8});
  case Opcode::VCopy:
  case Opcode::VFill:
    return byteSize(dtype) <= 4;
  case Opcode::VAnd:
  case Opcode::VOr:
  case Opcode::VXor:
    return dtype == DType::I32;
  case Opcode::VFloor:
  case Opcode::VCeil:
  case Opcode::VRound:
    return dtype == DType::F32;
  default:
    return isOneOf(dtype, {DType::F16, DType::F32}) || (dtype == DType::I32 && !needsFloats(opcode));
  }
}

bool converts(const isa::InstructionInfo &info, DType from, DType to) {
  if (info.opcode == Opcode::VConvertNearest)
    return from == DType::F16;
  if (info.opcode == Opcode::DrainScaled)
    return from == DType::I32;
  if (info.family != isa::Family::Fixpipe)
    return convertsDirectly(from, to);
  return from == DType::F32 ? to != DType::I32
                            : from == DType::I32 && isOneOf(to, {DType::I32, DType::F16, DType::I8});
}

void verifyTypes(const isa::Instruction &instruction, const Target &target) {
  const isa::InstructionInfo &info = infoOf(instruction.opcode());
  if (!info.find(Field::Type))
    return;
  const auto to = static_cast<DType>(instruction.operand(Field::Type).value);
  if (info.find(Field::SrcType)) {
    const auto from = static_cast<DType>(instruction.operand(Field::SrcType).value);
    if (!converts(info, from, to))
      fail(ErrorCode::UnsupportedOnTarget, "no one {} converts {} to {}", info.name, name(from), name(to));
  }
  if (!supports(target, info.opcode, to))
    fail(ErrorCode::UnsupportedOnTarget, "{} has no {} for {}", target.name, info.name, name(to));
  if (info.find(Field::Combine) &&
      instruction.operand(Field::Combine).value != isa::indexOf(isa::Combine::Add) && !target.atomicExtremes)
    fail(ErrorCode::UnsupportedOnTarget, "the atomic copies of {} only add", target.name);
  if (info.family == isa::Family::Mmad && instruction.operand(Field::Sparse).value != 0 &&
      (!target.sparseCube || to != DType::I8))
    fail(ErrorCode::UnsupportedOnTarget, "{} has no sparse {} for {}", target.name, info.name, name(to));
}

bool hasPipe(const Target &target, isa::CoreKind kind, isa::Pipe pipe) {
  if (pipe == isa::Pipe::Fix)
    return kind != isa::CoreKind::Vector &&
           (target.has(isa::Path::L0CToGm) || target.has(isa::Path::L0CToL1));
  if (pipe == isa::Pipe::Vector)
    return kind != isa::CoreKind::Cube;
  return kind != isa::CoreKind::Vector || (pipe != isa::Pipe::MTE1 && pipe != isa::Pipe::Cube);
}

void verifySync(const isa::Instruction &instruction, const Target &target, isa::CoreKind kind) {
  for (const isa::Operand &operand : instruction.operands()) {
    const bool namesPipe =
        isa::symbolsOf(operand.field) == &isa::pipeNames() && operand.value != isa::kAllPipes;
    if (namesPipe && !hasPipe(target, kind, static_cast<isa::Pipe>(operand.value)))
      fail(ErrorCode::UnsupportedOnTarget, "this core of {} has no {} pipe", target.name,
           isa::pipeNames()[operand.value]);
    if (operand.field == Field::To && operand.value == instruction.operand(Field::From).value)
      fail(ErrorCode::BadInstruction, "a flag joins two different pipes; within one, use a barrier");
  }
}

void verifyScope(const isa::Instruction &instruction, const isa::Executable &code, isa::CoreKind kind) {
  const auto scope = static_cast<isa::Scope>(instruction.operand(Field::Scope).value);
  if (scope == isa::Scope::Group &&
      (code.cores == 0 || code.vectorCores == 0 || kind == isa::CoreKind::Coupled))
    fail(ErrorCode::BadInstruction, "the scope 'group' needs programs for both cube and vector cores");
  if (scope == isa::Scope::Siblings && kind != isa::CoreKind::Vector)
    fail(ErrorCode::BadInstruction, "only vector cores have siblings");
}

void verifyCores(const isa::Executable &code, const Target &target) {
  const int64_t vectorCores = target.vectorCores();
  if (code.cores < 0 || code.cores > target.cores || (code.cores == 0 && code.vectorCores == 0))
    fail(ErrorCode::UnsupportedOnTarget, "the task asks for {} cores, and {} has {}", code.cores, target.name,
         target.cores);
  if (code.vectorCores < 0 || code.vectorCores > vectorCores)
    fail(ErrorCode::UnsupportedOnTarget, "the task asks for {} vector cores, and {} has {}", code.vectorCores,
         target.name, vectorCores);
  if (target.isSplit() && code.cores > 0 && code.vectorCores > 0 &&
      code.vectorCores != code.cores * target.vectorCoresPerCube)
    fail(ErrorCode::UnsupportedOnTarget, "on {}, {} cube cores come with {} vector cores, not {}",
         target.name, code.cores, code.cores * target.vectorCoresPerCube, code.vectorCores);
}

struct ProgramVerifier {
  const isa::Executable &code;
  const Target &target;
  int argumentCount;
  bool isPrelude;

  void verify() const {
    verifyCores(code, target);
    verify(code.program, target.isSplit() ? isa::CoreKind::Cube : isa::CoreKind::Coupled);
    ProgramVerifier{code, target.ofCore(true), argumentCount, isPrelude}.verify(code.vectorProgram,
                                                                                isa::CoreKind::Vector);
  }

  void verify(const isa::Program &program, isa::CoreKind kind) const {
    isa::matchBlocks(program);
    isa::requireBoundedLoops(program);
    const char *where = kind == isa::CoreKind::Vector ? "the vector program, " : "";
    for (int pc = 0; pc < count(program); ++pc)
      withContext([&] { return where + describeInstruction(program, pc); },
                  [&] { verify(program[pc], kind); });
  }

  void verify(const isa::Instruction &instruction, isa::CoreKind kind) const {
    const isa::InstructionInfo &info = infoOf(instruction.opcode());
    if (!hasInstruction(target, info))
      fail(ErrorCode::UnsupportedOnTarget, "{} has no {}", target.name, info.name);
    if (kind != isa::CoreKind::Coupled && splitCoreOf(info).value_or(kind) != kind)
      fail(ErrorCode::UnsupportedOnTarget, "the {} cores of {} have no {}",
           kind == isa::CoreKind::Cube ? "cube" : "vector", target.name, info.name);
    if (info.opcode == Opcode::While && !isPrelude)
      fail(ErrorCode::BadInstruction, "only a prelude may poll; a kernel's loops have a count");
    verifyTypes(instruction, target);
    if (info.family == isa::Family::Sync)
      verifySync(instruction, target, kind);
    if (info.opcode == Opcode::SetCoreFlag)
      verifyScope(instruction, code, kind);
    if (info.find(Field::Argument) && instruction.operand(Field::Argument).value >= argumentCount)
      fail(ErrorCode::BadInstruction, "the task has only {} arguments", argumentCount);
  }
};

/// The timing model repeats a pass as often as it must, so a pass may do nothing that other cores see.
void verifyPolling(const isa::Program &program) {
  const std::vector<int> partners = isa::matchBlocks(program);
  int endOfPolling = 0;
  for (int pc = 0; pc < count(program); ++pc) {
    const Opcode opcode = program[pc].opcode();
    const bool usesGm = infoOf(opcode).find(Field::Argument) != nullptr;
    if (usesGm && opcode != Opcode::CopyGmToUb && opcode != Opcode::CopyUbToGm)
      fail(ErrorCode::BadInstruction, "a prelude only copies between GM and UB, unlike {}",
           describeInstruction(program, pc));
    const bool cannotRepeat = opcode == Opcode::While || opcode == Opcode::CopyUbToGm ||
                              opcode == Opcode::SetCoreFlag || opcode == Opcode::WaitCoreFlag;
    if (pc < endOfPolling && cannotRepeat)
      fail(ErrorCode::BadInstruction, "a 'while' cannot hold {}", describeInstruction(program, pc));
    if (opcode == Opcode::While)
      endOfPolling = partners[pc];
  }
}

void verifyFlagId(const isa::Step &step, const Target &target) {
  const bool isLocal = step.opcode == Opcode::SetFlag || step.opcode == Opcode::WaitFlag;
  const int64_t ids = isLocal ? target.flagIds : target.coreFlags.ids;
  if (step[Field::Id] >= ids)
    fail(ErrorCode::FlagMisuse, "{} has {} flag ids, so there is no id {}", target.name, ids,
         step[Field::Id]);
}

void verifyUnitFlag(const isa::Step &step, const Target &target) {
  if (!target.unitFlag)
    fail(ErrorCode::UnsupportedOnTarget, "{} has no unit flag", target.name);
  if (step[Field::UnitFlag] < isa::kKeepsBlocks)
    fail(ErrorCode::BadInstruction, "unit_flag is 0, {} or {}", isa::kKeepsBlocks, isa::kHandsBlocksOver);
}

void verifyBursts(const isa::Step &step, const Target &target) {
  for (const Field stride : {Field::DstStride, Field::SrcStride}) {
    if (step[stride] % kBlockBytes != 0 && !target.paddedCopy)
      fail(ErrorCode::UnsupportedOnTarget, "{} spaces bursts by whole blocks only, not by {} bytes",
           target.name, step[stride]);
    if (step[stride] - roundUp(step[Field::Bytes], kBlockBytes) > isa::kMaxBurstBlocks * kBlockBytes)
      fail(ErrorCode::BadInstruction, "the gap between bursts exceeds {} blocks", isa::kMaxBurstBlocks);
  }
}

} // namespace

bool convertsDirectly(DType from, DType to) {
  const auto joins = [&](DType hub, std::initializer_list<DType> others) {
    return (from == hub && isOneOf(to, others)) || (to == hub && isOneOf(from, others));
  };
  return joins(DType::F32, {DType::F16, DType::BF16, DType::I32}) ||
         joins(DType::F16, {DType::I8, DType::U8, DType::Bool}) ||
         joins(DType::I32, {DType::I8, DType::U8, DType::I16, DType::U16, DType::I64, DType::Bool});
}

bool supports(const Target &target, Opcode opcode, DType dtype) {
  const isa::InstructionInfo &info = infoOf(opcode);
  return hasInstruction(target, info) && !lacks(target, opcode, dtype) &&
         suitsInstruction(target, opcode, dtype) &&
         (!info.isAtomic || std::ranges::count(target.atomicDTypes, dtype) > 0);
}

void verifyExecutable(const isa::Executable &code, const Target &target, int argumentCount) {
  ProgramVerifier{code, target, argumentCount, false}.verify();
}

void verifyPrelude(const isa::Executable &code, const Target &target) {
  ProgramVerifier{code, target, 1, true}.verify();
  verifyPolling(code.program);
  verifyPolling(code.vectorProgram);
}

void verifyStep(const isa::Step &step, const Target &target) {
  const isa::InstructionInfo &info = infoOf(step.opcode);
  if (info.family == isa::Family::Sync && step.opcode != Opcode::Barrier)
    verifyFlagId(step, target);
  if (isa::unitFlagOf(step) != 0)
    verifyUnitFlag(step, target);
  if (info.family == isa::Family::Copy && step[Field::Count] > 1)
    verifyBursts(step, target);
  if (info.family == isa::Family::Copy && info.isAtomic && step[Field::Bytes] % byteSize(step.dtype()) != 0)
    fail(ErrorCode::BadInstruction, "{} bytes are no whole number of {}", step[Field::Bytes],
         name(step.dtype()));
  if (step.opcode == Opcode::VSort && step[Field::Lanes] != target.sort.value().group)
    fail(ErrorCode::UnsupportedOnTarget, "the vsort of {} orders {} lanes at a time", target.name,
         target.sort->group);
  if (step.opcode == Opcode::Load3d && !target.load3dRectangles && step[Field::M] > kFractalRows &&
      step[Field::Count] > 1)
    fail(ErrorCode::UnsupportedOnTarget, "the load3d of {} writes one row or one column of fractals",
         target.name);
}

int placeOnChip(const isa::Executable &code, int core, const Target &target) {
  return code.indexWithinKind(core) + static_cast<int>(code.isVectorCore(core) ? target.cores : 0);
}

std::string describeCore(const isa::Executable &code, int core) {
  return fmt::format("{}core {}", code.isVectorCore(core) ? "vector " : "", code.indexWithinKind(core));
}

std::string describeInstruction(const isa::Executable &code, int core, int pc) {
  return describeCore(code, core) + ", " + describeInstruction(code.programOf(core), pc);
}

std::string describeInstruction(const isa::Program &program, int pc) {
  return fmt::format("instruction {}: {}", pc, isa::disassemble(program[pc]));
}

} // namespace npuc::sim
