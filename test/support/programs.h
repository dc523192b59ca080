#pragma once

#include "simulator/device.h"
#include "support/checks.h"

namespace npuc::test {

/// Runs hand-written assembly over arguments that lie one after another in GM.
class Bench {
public:
  explicit Bench(const std::vector<std::string> &overrides = {}, const std::string &target = "ascend310p3");

  /// Each adds the next argument.
  Bench &input(const Tensor &tensor);
  Bench &constant(const Tensor &tensor);
  Bench &output(DType dtype, const Shape &shape);

  /// Checked, unless the program is one that only timing should see. `assembly` is one program for
  /// `cores` cores, or else has the headings of its programs.
  sim::TaskStatistics run(const std::string &assembly, int cores = 1, bool check = true);
  /// The contents of the last output.
  std::vector<double> result() const { return tensors_.back().values<double>(); }

private:
  Target target_;
  std::vector<Tensor> tensors_;
  std::vector<sim::Argument> arguments_;
  int64_t end_ = 0;
};

} // namespace npuc::test
