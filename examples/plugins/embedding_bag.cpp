// A custom operator as a hand-written tile kernel: the mean of the rows of a table that each bag names.
//
//   table [rows, width], indices [bags, size]  ->  y [bags, width]

#include <npuc/plugin.h>

#include <algorithm>

using namespace npuc;
using namespace npuc::custom;

namespace {

std::vector<TensorType> infer(const Call &call) {
  const TensorType &table = call.inputs[0];
  const TensorType &indices = call.inputs[1];
  if (table.shape.size() != 2 || indices.shape.size() != 2 || indices.shape[1] == 0)
    fail(ErrorCode::ShapeMismatch, "EmbeddingBag takes a table, and a row of indices for each bag");
  return {{table.dtype, {indices.shape[0], table.shape[1]}}};
}

std::vector<Tensor> reference(const std::vector<Tensor> &operands, const Attributes & /*attributes*/) {
  const std::vector<double> table = operands[0].values<double>();
  const std::vector<int64_t> indices = operands[1].values<int64_t>();
  const int64_t rows = operands[0].shape()[0];
  const int64_t width = operands[0].shape()[1];
  const int64_t bags = operands[1].shape()[0];
  const int64_t size = operands[1].shape()[1];
  std::vector<double> means(bags * width);
  for (int64_t pick = 0; pick < bags * size; ++pick) {
    const int64_t row = indices[pick] < 0 ? indices[pick] + rows : indices[pick];
    for (int64_t column = 0; column < width; ++column)
      means[pick / size * width + column] += table.at(row * width + column) / static_cast<double>(size);
  }
  return {Tensor::from(DType::F64, {bags, width}, means)};
}

void writeKernel(TileKernel &kernel) {
  const Array table = kernel.input(0);
  const Array indices = kernel.input(1).reshaped({-1});
  const Array means = kernel.output(0);
  const int64_t size = kernel.input(1).shape[1];
  // npuc times each of these that fits in UB.
  const int64_t rowsAtOnce = kernel.choose({64, 16, 4});
  const int64_t columnsAtOnce = kernel.choose({1024, 128});

  kernel.forEachTile(means.shape, {1, columnsAtOnce}, [&](const Box &box) {
    const Span &bag = box[0];
    const Span &columns = box[1];
    const Tile sum = kernel.fill(DType::F32, box, 0);
    // While one turn adds its rows, the next one's are already on their way.
    kernel.forEachSpan(size, rowsAtOnce, [&](const Span &picks) {
      const Tile rows =
          kernel.copyRowsIn(table, indices, {bag.start * size + picks.start, picks.extent}, columns);
      const Tile wide = kernel.compute([](Term x) { return x.cast(DType::F32); }, rows);
      kernel.assign(sum, kernel.compute(std::plus(), sum, kernel.reduce(Reduction::Sum, wide, 0)));
    });
    const double share = 1 / static_cast<double>(size);
    kernel.copyOut(means, box, kernel.compute([&](Term x) { return x * share; }, sum));
  });
}

} // namespace

NPUC_PLUGIN() {
  declareOperator({.domain = "com.example",
                   .name = "EmbeddingBag",
                   .inputs = 2,
                   .infer = infer,
                   .reference = reference,
                   .implementations = {{.kernel = writeKernel}}});
}
