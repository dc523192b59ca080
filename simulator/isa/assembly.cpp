#include "simulator/isa/assembly.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/scanner.h"
#include "base/text.h"
#include "simulator/isa/blocks.h"
#include "simulator/isa/instruction_set.h"

#include <algorithm>

namespace npuc::isa {
namespace {

std::string formatOperand(const Operand &operand) {
  if (operand.isRegister || operand.field == Field::Result)
    return fmt::format("r{}", operand.value);
  return formatImmediate(operand.field, operand.value);
}

/// Scalar and control instructions list their operands in order, without names.
bool isPositional(const InstructionInfo &info) {
  return info.family == Family::Scalar || info.family == Family::Control;
}

int indexIn(const Scanner &scanner, const std::vector<std::string> &names, const std::string &word) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end())
    scanner.reject(fmt::format("'{}' is not known here{}", word, suggestion(word, names)));
  return static_cast<int>(found - names.begin());
}

Operand parseOperand(Scanner &scanner, Field field) {
  if (scanner.peek() != 'r' || symbolsOf(field))
    return {field, parseImmediate(scanner, field)};
  const std::optional<int64_t> number = parseInteger(scanner.word().substr(1));
  if (!number)
    scanner.reject("expected a register");
  return {field, *number, field != Field::Result};
}

Instruction parseInstruction(Scanner &scanner) {
  const std::string mnemonic = scanner.word();
  const int line = scanner.line();
  const InstructionInfo *info = findInstruction(mnemonic);
  if (!info)
    scanner.reject(fmt::format("'{}' is not an instruction", mnemonic));
  std::vector<Operand> operands;
  if (isPositional(*info)) {
    for (const FieldInfo &field : info->fields) {
      if (!operands.empty())
        scanner.expect(",");
      operands.push_back(parseOperand(scanner, field.field));
    }
  }
  while (const std::optional<std::string> key = scanner.acceptKey())
    operands.push_back(parseOperand(scanner, parseField(scanner, *key)));
  return withContext([&] { return fmt::format("line {}", line); },
                     [&] { return Instruction(info->opcode, operands); });
}

void parseProgram(Scanner &scanner, Program &program, int &cores) {
  constexpr int64_t mostCores = 1 << 16;
  if (cores > 0)
    scanner.reject("a kernel has one program for each kind of core");
  scanner.expect("cores");
  scanner.expect("=");
  const int64_t given = scanner.integer();
  if (given < 1 || given > mostCores)
    scanner.reject(fmt::format("a program runs on 1 to {} cores", mostCores));
  cores = static_cast<int>(given);
  scanner.expect("{");
  while (!scanner.accept("}")) {
    if (scanner.atEnd())
      scanner.reject("the program has no closing '}'");
    program.push_back(parseInstruction(scanner));
  }
}

} // namespace

std::string formatImmediate(Field field, int64_t value) {
  if (const std::vector<std::string> *symbols = symbolsOf(field))
    return symbols->at(value);
  return field == Field::Value ? fmt::format("{}", decodeValue(value)) : std::to_string(value);
}

int64_t parseImmediate(Scanner &scanner, Field field) {
  if (const std::vector<std::string> *symbols = symbolsOf(field))
    return indexIn(scanner, *symbols, scanner.word());
  return field == Field::Value ? encodeValue(scanner.number()) : scanner.integer();
}

Field parseField(const Scanner &scanner, const std::string &key) {
  return static_cast<Field>(indexIn(scanner, fieldNames(), key));
}

std::string disassemble(const Instruction &instruction) {
  const InstructionInfo &info = infoOf(instruction.opcode());
  std::string text(info.name);
  for (int index = 0; index < count(info.fields); ++index) {
    const Operand &operand = instruction.operands()[index];
    if (isPositional(info))
      text += (index == 0 ? " " : ", ") + formatOperand(operand);
    else if (operand.isRegister || operand.value != info.fields[index].fallback)
      text += fmt::format(" {}={}", name(operand.field), formatOperand(operand));
  }
  return text;
}

std::string disassemble(const Program &program) {
  std::string text;
  int depth = 0;
  for (const Instruction &instruction : program) {
    if (instruction.opcode() == Opcode::End)
      depth = std::max(depth - 1, 0);
    text += fmt::format("{:{}}{}\n", "", 2 * depth, disassemble(instruction));
    if (opensBlock(instruction.opcode()))
      ++depth;
  }
  return text;
}

std::string disassemble(const Executable &executable) {
  std::string text;
  if (executable.cores > 0)
    text += fmt::format("program cores={} {{\n{}}}\n", executable.cores, disassemble(executable.program));
  if (executable.vectorCores > 0)
    text += fmt::format("vector_program cores={} {{\n{}}}\n", executable.vectorCores,
                        disassemble(executable.vectorProgram));
  return text;
}

Executable parseExecutable(Scanner &scanner) {
  Executable executable;
  while (true) {
    if (scanner.accept("program"))
      parseProgram(scanner, executable.program, executable.cores);
    else if (scanner.accept("vector_program"))
      parseProgram(scanner, executable.vectorProgram, executable.vectorCores);
    else if (executable.coreCount() == 0)
      scanner.reject("expected 'program' or 'vector_program'");
    else
      return executable;
  }
}

Program assemble(std::string_view text) {
  Scanner scanner(text);
  Program program;
  while (!scanner.atEnd())
    program.push_back(parseInstruction(scanner));
  return program;
}

} // namespace npuc::isa
