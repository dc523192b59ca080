// A custom operator as a decomposition: Snake, the periodic activation of audio models.
//
//   y = x + sin(alpha * x)^2 / (alpha + epsilon)

#include <npuc/plugin.h>

#include <cmath>

using namespace npuc;
using namespace npuc::custom;

namespace {

std::vector<TensorType> infer(const Call &call) {
  const TensorType &x = call.inputs[0];
  if (!isFloat(x.dtype) || broadcastShapes(x.shape, call.inputs[1].shape) != x.shape)
    fail(ErrorCode::ShapeMismatch, "Snake takes floats, and an alpha that broadcasts to them");
  return {x};
}

std::vector<Tensor> reference(const std::vector<Tensor> &operands, const Attributes &attributes) {
  const Shape &shape = operands[0].shape();
  const Tensor &given = operands[1];
  const std::vector<double> alpha = given.gathered(shape, broadcastStrides(given.shape())).values<double>();
  std::vector<double> y = operands[0].values<double>();
  for (size_t i = 0; i < y.size(); ++i)
    y[i] += std::pow(std::sin(alpha[i] * y[i]), 2) / (alpha[i] + attributes.number("epsilon"));
  return {Tensor::from(DType::F64, shape, y)};
}

std::vector<Term> decompose(const std::vector<Term> &operands, const Attributes &attributes) {
  const Term x = operands[0];
  const Term alpha = operands[1];
  const Term wave = (alpha * x).apply("sin");
  return {x + wave * wave / (alpha + attributes.number("epsilon"))};
}

} // namespace

NPUC_PLUGIN() {
  declareOperator({.domain = "com.example",
                   .name = "Snake",
                   .inputs = 2,
                   .attributes = {{"epsilon", 1e-9}},
                   .infer = infer,
                   .fusion = {.elementwise = true},
                   .reference = reference,
                   .implementations = {{.decomposition = decompose}}});
}
