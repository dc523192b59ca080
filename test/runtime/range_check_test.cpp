#include "compiler/ops/interpreter.h"
#include "passes/pipeline.h"
#include "runtime/output_change.h"
#include "runtime/range_check.h"
#include "runtime/stepper.h"
#include "support/graphs.h"

using namespace npuc;
using namespace npuc::test;

namespace {

/// A compiled model whose input is all `x`.
struct Filled {
  Filled(const std::string &text, const std::string &target, bool fuses, double x) {
    const ir::Graph graph = importOnnx(17, "g " + text);
    CompileOptions options = optionsFor(target, Precision::Fp16);
    options.fuses = fuses;
    artifact = compile(graph, options);
    for (const ir::ValueId input : graph.inputs)
      inputs[graph.values[input].name] =
          Tensor::filled(graph.typeOf(input).dtype, graph.typeOf(input).shape, x);
  }

  double first(const RunOptions &options = {}) const {
    return runArtifact(artifact, inputs, options).outputs.at("y").values<double>().front();
  }
  void isRefused(const std::string &fragment) const {
    checkFails(ErrorCode::OutOfRange, fragment, [&] { first(); });
  }

  Artifact artifact;
  NamedTensors inputs;
};

const std::string kWeights = "(float[20,32] x) => (float y) <int64[2] s = {32,32}, float six = {6}> ";

/// Two layers, whose weights are all `first` and all `second`.
std::string layers(double first, double second, const std::string &between = "Relu(h)") {
  return kWeights + fmt::format(R"({{
      v = ConstantOfShape<value = float[1] {{{:.9f}}}>(s) w = ConstantOfShape<value = float[1] {{{:.9f}}}>(s)
      h = MatMul(x, v) a = {} y = MatMul(a, w) }})",
                                first, second, between);
}

Tensor floats(const std::vector<double> &values) {
  return Tensor::from(DType::F32, {std::ssize(values)}, values);
}

} // namespace

TEST_CASE("a loss of range that reaches an output fails the run", "[range]") {
  const std::string target = GENERATE("ascend310p3", "ascend910b2");
  const bool fuses = GENERATE(true, false);
  const Filled overflowing(layers(8, 0.001), target, fuses, 1000);
  overflowing.isRefused("of up to 2.56e+05 overflow fp16");
  overflowing.isRefused("MatMul_2");
  overflowing.isRefused("--keep-dtype");
  CHECK(Filled(layers(0.0001, 100), target, fuses, 0.01).first() == Approx(0.1024).epsilon(0.01));
  Filled(layers(0.0001, 100), target, fuses, 0x1p-17).isRefused("underflow fp16");
  Filled(layers(0.01, 0.01), target, fuses, 1e6).isRefused("MatMul_2");
  Filled(layers(1, 1), target, fuses, 1e-9).isRefused("underflow fp16");
}

TEST_CASE("a loss of range that does no harm does not", "[range]") {
  const std::string target = GENERATE("ascend310p3", "ascend910b2");
  const bool fuses = GENERATE(true, false);
  CHECK(Filled(layers(8, 1, "Min(h, six)"), target, fuses, 1000).first() == 192);
  CHECK(Filled(layers(8, 1, "Sigmoid(h)"), target, fuses, 1000).first() == 32);
  CHECK(Filled(layers(-8, 1), target, fuses, 1000).first() == 0);
  CHECK(Filled(layers(0.0001, 1, "Add(h, six)"), target, fuses, 0x1p-17).first() == 192);
}

TEST_CASE("the loss that is blamed is the one that matters", "[range]") {
  const std::string text = kWeights + R"({
      v = ConstantOfShape<value = float[1] {100}>(s)
      harmless = MatMul(x, v) a = Min(harmless, six) b = MatMul(a, v) harmful = MatMul(b, v) y = Relu(harmful) })";
  Filled(text, "ascend310p3", false, 1000).isRefused("(ONNX nodes MatMul_4)");
}

TEST_CASE("a chip that saturates does not pass a NaN off as a number", "[range]") {
  const std::string root = "(float[40] x) => (float y) { y = Sqrt(x) }";
  Filled(root, "ascend310p3", true, -1).isRefused("infinite or NaN, and ascend310p3 saturates");
  CHECK(Filled(root, "ascend310p3", true, -1).first({.allowsOverflow = true}) == 0);
  CHECK(std::isnan(Filled(root, "ascend910b2", true, -1).first()));
  const std::string guarded = R"((float[40] x) => (float y) <float zero = {0}> {
      r = Sqrt(x) valid = Greater(x, zero) y = Where(valid, r, x) })";
  CHECK(Filled(guarded, "ascend310p3", true, -1).first() == -1);
}

TEST_CASE("an allowed overflow gives the device's own result", "[range]") {
  const RunOptions allowing{.allowsOverflow = true};
  CHECK(Filled(layers(8, 0x1p-9), "ascend310p3", true, 1000).first(allowing) == 65504.0 / 16);
  CHECK(Filled(layers(8, 0x1p-9), "ascend910b2", true, 1000).first(allowing) == INFINITY);
}

TEST_CASE("a replay keeps what overflows through every kind of instruction", "[range]") {
  const char *text = GENERATE(
      R"((float[1,20,9,9] x) => (float y) <int64[4] s = {20,20,3,3}> {
          w = ConstantOfShape<value = float[1] {0.01}>(s) c = Conv<pads=[1,1,1,1]>(x, w)
          p = MaxPool<kernel_shape=[2,2]>(c) t = Transpose<perm=[0,1,3,2]>(p) y = Concat<axis=2>(t, p) })",
      R"((float[20,40] x, float[40,20] w, float[20] b) => (float y) <int64[3] at = {2,0,7}> {
          p = Gemm(x, w, b) g = Gather(p, at) m = ReduceMax<axes=[1]>(g) big = Greater(g, b) y = Where(big, g, m) })");
  const ir::Graph graph = importOnnx(17, std::string("g ") + text);
  CompileOptions options = optionsFor(GENERATE("ascend310p3", "ascend910b2"), Precision::Fp16);
  options.fuses = GENERATE(true, false);
  Random random(5);
  std::vector<Tensor> operands;
  NamedTensors inputs;
  for (const ir::ValueId input : graph.inputs) {
    operands.push_back(random.tensor(DType::F32, graph.typeOf(input).shape, Data::Uniform, 1e7));
    inputs[graph.values[input].name] = operands.back();
  }
  const Probes unlimited{
      .rangeRules = [](int) { return sim::RangeRules{.keepsLarge = true, .keepsSmall = true}; }};
  const RunResult replay = runArtifact(compile(graph, options), inputs, {.allowsOverflow = true}, unlimited);
  checkClose(replay.outputs.at("y"), ops::evaluate(graph, operands).front(), 1e-2);
}

TEST_CASE("one quiet draw of rounding does not put the blame on a harmless underflow", "[range]") {
  const Filled model(layers(0.0001, 1, "Add(h, six)"), "ascend310p3", true, 0x1p-17);
  const RunResult run = runArtifact(model.artifact, model.inputs, {});
  REQUIRE(mayBeOutOfRange(run));
  const auto judge = [&](double change, double loudestDraw) {
    const Replay replay = [&](const Probes::Rules &rules) -> NamedTensors {
      const double rounding = rules(0).roundingSeed == 5 ? loudestDraw : 0.001;
      const double value = 192 * (1 + change) * (1 + (rules(0).roundsFar ? rounding : 0));
      return {{"y", Tensor::filled(DType::F32, {20, 32}, value)}};
    };
    requireInRange(model.artifact, run, {}, replay(withoutLimits), replay);
  };
  CHECK_NOTHROW(judge(0.006, 0.004));
  checkFails(ErrorCode::OutOfRange, "underflow fp16", [&] { judge(0.006, 0.002); });
  checkFails(ErrorCode::OutOfRange, "underflow fp16", [&] { judge(0.06, 0.1); });
}

TEST_CASE("each replay of a session starts from that step's states, with nothing kept from the last",
          "[range]") {
  CompileOptions options = optionsFor("ascend310p3", Precision::Fp16);
  options.states = {{"sum", "next"}};
  const BucketSet set = BucketSet::of(compile(importOnnx(17, R"(
      g (float[20,32] x, float[20,32] limit, float[20,32] sum) => (float[20,32] y, float[20,32] next)
      <int64[2] s = {32,32}> {
        w = ConstantOfShape<value = float[1] {8}>(s) h = MatMul(x, w)
        m = Min(h, limit) y = Add(m, sum) next = Relu(y) })"),
                                              options));
  Stepper stepper(set, {});
  const auto step = [&](double x, double limit) {
    const NamedTensors inputs = {{"x", Tensor::filled(DType::F32, {20, 32}, x)},
                                 {"limit", Tensor::filled(DType::F32, {20, 32}, limit)}};
    return stepper.step(inputs, {}).outputs.at("y").values<double>().front();
  };
  CHECK(step(1000, 6) == 6);
  CHECK(step(1000, 6) == 12);
  checkFails(ErrorCode::OutOfRange, "overflow fp16", [&] { step(1000, 1e6); });
  CHECK(step(1000, 6) == 18);
}

TEST_CASE("what overflows in one pass of a loop stays in that pass's row of the stack", "[range]") {
  const Filled looping(
      R"((float[20,32] x) => (float y) <int64 trips = {3}, bool yes = {1}, float six = {6}> {
      last, stack = Loop(trips, yes, x) <body = pass (int64 i, bool go, float[20,32] v) =>
        (bool on, float[20,32] next, float16[20,32] row) <int64[2] s = {32,32}, float step = {2000}> {
          w = ConstantOfShape<value = float[1] {2}>(s) p = MatMul(v, w) row = Cast<to=10>(p) next = Add(v, step) 
          most = ReduceMax<keepdims=0>(v) on = Less(most, step) }>
      wide = Cast<to=1>(stack) y = Min(wide, six) })",
      "ascend310p3", true, 0x1p-4);
  CHECK(looping.first() == 4);
}

TEST_CASE("a change is measured on the whole output and on its worst element", "[range]") {
  CHECK(changeBetween(floats({1, NAN, -INFINITY}), floats({1, NAN, -INFINITY})) == 0);
  CHECK(changeBetween(floats({1, 0}), floats({1, NAN})) == INFINITY);
  CHECK(changeBetween(floats({1, 0}), floats({1, 1e-9})) < 1e-8);
  CHECK(changeBetween(floats({-3e38, 1}), floats({-3e38, 2})) > 0.3);
  std::vector<double> many(1000000, 60000);
  const Tensor saturated = floats(many);
  many.front() = 70000;
  CHECK(changeBetween(saturated, floats(many)) > 0.01);
}
