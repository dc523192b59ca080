#include "support/programs.h"

#include "base/arithmetic.h"
#include "base/scanner.h"
#include "simulator/isa/assembly.h"

namespace npuc::test {

Bench::Bench(const std::vector<std::string> &overrides, const std::string &target)
    : target_(loadTarget(target, overrides)) {}

Bench &Bench::input(const Tensor &tensor) {
  const int index = count(arguments_);
  arguments_.push_back({fmt::format("arg{}", index), index, end_, tensor.data().size(), false,
                        const_cast<std::byte *>(tensor.data().data())});
  tensors_.push_back(tensor);
  end_ += roundUp(tensor.data().size(), 512);
  return *this;
}

Bench &Bench::constant(const Tensor &tensor) {
  input(tensor);
  arguments_.back().isConstant = true;
  return *this;
}

Bench &Bench::output(DType dtype, const Shape &shape) {
  input(Tensor::filled(dtype, shape, -7));
  arguments_.back().writable = true;
  return *this;
}

sim::TaskStatistics Bench::run(const std::string &assembly, int cores, bool check) {
  Scanner scanner(assembly);
  const isa::Executable code = assembly.find("cores=") == std::string::npos
                                   ? isa::Executable{isa::assemble(assembly), cores}
                                   : isa::parseExecutable(scanner);
  sim::Device device(target_, end_, {.check = check});
  for (const sim::Argument &argument : arguments_)
    if (!argument.writable)
      device.noteHostWrite(argument);
  device.submit(sim::Task{&code, arguments_});
  return device.finish().front();
}

} // namespace npuc::test
