#include "compiler/ops/gate_activation.h"

#include "base/error.h"
#include "base/text.h"

#include <algorithm>

namespace npuc::ops {
namespace {

ValueId relu(Builder &builder, ValueId value, double /*alpha*/, double /*beta*/) {
  return builder.add("relu", {value});
}

ValueId tanh(Builder &builder, ValueId value, double /*alpha*/, double /*beta*/) {
  return builder.add("tanh", {value});
}

ValueId sigmoid(Builder &builder, ValueId value, double /*alpha*/, double /*beta*/) {
  return builder.add("sigmoid", {value});
}

ValueId softplus(Builder &builder, ValueId value, double /*alpha*/, double /*beta*/) {
  return builder.add("softplus", {value});
}

ValueId softsign(Builder &builder, ValueId value, double /*alpha*/, double /*beta*/) {
  return builder.add("softsign", {value});
}

ValueId affine(Builder &builder, ValueId value, double alpha, double beta) {
  return builder.withScalar("add", builder.withScalar("mul", value, alpha), beta);
}

ValueId leakyRelu(Builder &builder, ValueId value, double alpha, double /*beta*/) {
  return builder.withScalar("prelu", value, alpha);
}

ValueId thresholdedRelu(Builder &builder, ValueId value, double alpha, double /*beta*/) {
  return builder.add("thresholded_relu", {value}, {{"alpha", alpha}});
}

ValueId scaledTanh(Builder &builder, ValueId value, double alpha, double beta) {
  return builder.withScalar("mul", builder.add("tanh", {builder.withScalar("mul", value, beta)}), alpha);
}

ValueId hardSigmoid(Builder &builder, ValueId value, double alpha, double beta) {
  return builder.add("hard_sigmoid", {value}, {{"alpha", alpha}, {"beta", beta}});
}

ValueId elu(Builder &builder, ValueId value, double alpha, double /*beta*/) {
  return builder.add("elu", {value}, {{"alpha", alpha}, {"gamma", 1.0}, {"rate", 1.0}});
}

constexpr std::array<GateActivation, 11> kActivations = {{{"Relu", {}, {}, relu},
                                                          {"Tanh", {}, {}, tanh},
                                                          {"Sigmoid", {}, {}, sigmoid},
                                                          {"Softplus", {}, {}, softplus},
                                                          {"Softsign", {}, {}, softsign},
                                                          {"Affine", 1, 0, affine},
                                                          {"LeakyRelu", 0.01, {}, leakyRelu},
                                                          {"ThresholdedRelu", 1, {}, thresholdedRelu},
                                                          {"ScaledTanh", 1, 1, scaledTanh},
                                                          {"HardSigmoid", 0.2, 0.5, hardSigmoid},
                                                          {"Elu", 1, {}, elu}}};

} // namespace

const GateActivation &gateActivationNamed(std::string_view name) {
  std::vector<std::string> names;
  for (const GateActivation &activation : kActivations) {
    if (lowerCase(activation.name) == lowerCase(name))
      return activation;
    names.emplace_back(activation.name);
  }
  fail(ErrorCode::BadParameter, "the activation {} is none of {}", quote(name), join(names));
}

} // namespace npuc::ops
