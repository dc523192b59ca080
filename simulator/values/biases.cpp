// The biases with which sums start.

#include "base/arithmetic.h"
#include "base/element.h"
#include "base/format.h"
#include "simulator/values/execute.h"

#include <cstring>

namespace npuc::sim {
namespace {

using isa::Field;

/// Widens a bias to accumulators, and pads it with zeros to whole groups.
void widenBias(const Execution &execution, std::byte *row) {
  const DType dtype = execution.step.dtype();
  const int64_t columns = execution.step[Field::N];
  std::memset(row, 0, ceilDiv(columns, kFractalRows) * isa::kAccumulatorRowBytes);
  if (dtype != DType::F16) {
    std::memcpy(row, execution.operands[1], columns * byteSize(dtype));
    return;
  }
  const std::span biases(reinterpret_cast<float *>(row), columns);
  readElements(dtype, execution.operands[1], biases.data(), columns);
  if (execution.shadows[1])
    restoreKept(execution.shadows[1], biases);
}

} // namespace

void startFromBias(const isa::Step &step, const std::byte *row, std::byte *sums) {
  for (int64_t group = 0; group < ceilDiv(step[Field::N], kFractalRows); ++group)
    for (int64_t left = roundUp(step[Field::M], kFractalRows); left > 0;
         --left, sums += isa::kAccumulatorRowBytes)
      std::memcpy(sums, row + group * isa::kAccumulatorRowBytes, isa::kAccumulatorRowBytes);
}

void executeLoadBias(const Execution &execution) {
  widenBias(execution, execution.operands[0]);
}

void executeBroadcastBias(const Execution &execution) {
  std::vector<std::byte> row(ceilDiv(execution.step[Field::N], kFractalRows) * isa::kAccumulatorRowBytes);
  widenBias(execution, row.data());
  startFromBias(execution.step, row.data(), execution.operands[0]);
}

} // namespace npuc::sim
