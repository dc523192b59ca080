// Several contractions in one kernel, of random sizes and on random machines, against the reference.

#include "base/arithmetic.h"
#include "base/window.h"
#include "passes/pipeline.h"
#include "support/graphs.h"

#include <cmath>

using namespace npuc;
using namespace npuc::test;
using ir::ValueId;

namespace {

class Block {
public:
  explicit Block(Random &source) : random(source), dtype(source.pick({DType::F16, DType::F16, DType::F32})) {}

  ValueId input(const Shape &shape, std::optional<DType> other = {}) {
    return builder.graph().addInput(fmt::format("x{}", builder.graph().inputs.size()),
                                    {other.value_or(dtype), shape});
  }

  ValueId weights(const Shape &shape, int64_t depth) {
    return builder.constant(random.tensor(dtype, shape, Data::Uniform, 1.5 / std::sqrt(depth)));
  }

  ValueId conv(ValueId x, int64_t outputs, const Window &window, int64_t groups = 1) {
    Attributes attributes = windowAttributes({window, window});
    attributes.set("groups", groups);
    const Shape filters = {outputs, builder.shapeOf(x)[1] / groups, window.size, window.size};
    return builder.add("conv",
                       {x, weights(filters, elementCount(filters) / outputs), weights({1, outputs, 1, 1}, 9)},
                       attributes);
  }

  ValueId linear(ValueId x, int64_t outputs) {
    const int64_t depth = builder.shapeOf(x).back();
    const ValueId product = builder.broadcasting("matmul", {x, weights({outputs, depth}, depth)});
    return random.oneIn(3) ? product : builder.broadcasting("add", {product, weights({outputs}, 9)});
  }

  ValueId activation(ValueId x) { return builder.add(random.pick({"relu", "relu", "silu", "tanh"}), {x}); }

  ValueId norm(ValueId x) {
    return builder.add(random.pick({"layer_norm", "rms_norm"}), {x},
                       {{"axes", Shape{builder.rankOf(x) - 1}}, {"epsilon", 0.1}});
  }

  /// [batch, length, heads * size] as [batch, heads, length, size]
  ValueId splitHeads(ValueId x, int64_t heads) {
    const Shape shape = builder.shapeOf(x);
    return builder.add("transpose", {builder.reshape(x, {shape[0], shape[1], heads, shape[2] / heads})},
                       {{"perm", Shape{0, 2, 1, 3}}});
  }

  ValueId repeatHeads(ValueId x, int64_t times) {
    const Shape shape = builder.shapeOf(x);
    const ValueId apart = builder.reshape(x, {shape[0], shape[1], 1, shape[2], shape[3]});
    const ValueId repeated =
        builder.add("expand", {apart}, {{"shape", Shape{shape[0], shape[1], times, shape[2], shape[3]}}});
    return builder.reshape(repeated, {shape[0], shape[1] * times, shape[2], shape[3]});
  }

  /// Returns the most contractions that one kernel took.
  int check(ValueId result) {
    const ir::Graph graph = returning(builder, result);
    CompileOptions options = randomMachine(random, dtype);
    const std::vector<Tensor> inputs = randomInputs(random, graph);
    checkAgainstReference(graph, inputs, options, 3 * toleranceFor(dtype));
    int most = 0;
    for (const Artifact::Decision &decision : compile(graph, options).decisions)
      most = std::max(most, occurrences(decision.reason, "and its operand") + 1);
    return most;
  }

  Random &random;
  DType dtype;
  ops::Builder builder;
};

Window randomWindow(Random &random, int64_t stride) {
  const int64_t size = random.pick({1, 3, 3});
  const int64_t dilation = random.pick({1, 1, 2});
  return {size, stride, dilation, size / 2 * dilation, size / 2 * dilation};
}

ValueId weightsOfAttention(Block &block, ValueId scores) {
  ops::Builder &builder = block.builder;
  const Shape shape = builder.shapeOf(scores);
  const Shape maskShape = {1, 1, block.random.pick<int64_t>({1, shape[2]}), shape[3]};
  Attributes attributes = {{"axes", Shape{3}}};
  if (block.random.oneIn(3))
    scores = builder.add("add", {scores, block.input(maskShape)});
  if (block.random.oneIn(2))
    return builder.add("softmax", {scores}, attributes);
  if (block.random.oneIn(2))
    attributes.set("zero_nan", int64_t{1});
  return builder.add("masked_softmax", {scores, block.input(maskShape, DType::Bool)}, attributes);
}

} // namespace

TEST_CASE("chains of convolutions agree with the reference", "[property]") {
  int chains = 0;
  const int cases = forAll(60, [&](Random &random) {
    Block block(random);
    const Shape shape = {random.between(1, 2), random.extent(40), random.extent(20), random.extent(36)};
    const ValueId x = block.input(shape);
    const int64_t hidden = random.extent(50);
    const int64_t stride = random.pick({1, 1, 2});
    ValueId y = block.activation(block.conv(x, hidden, randomWindow(random, 1)));
    if (random.oneIn(2))
      y = block.activation(block.conv(y, hidden, randomWindow(random, 1), random.pick<int64_t>({1, hidden})));
    y = block.conv(y, shape[1], randomWindow(random, stride));
    if (!random.oneIn(3))
      y = block.builder.add("add", {y, stride == 1 ? x : block.conv(x, shape[1], {.stride = stride})});
    chains += block.check(block.activation(y)) > 1 ? 1 : 0;
  });
  CHECK(chains >= cases / 6);
}

TEST_CASE("feed-forward blocks agree with the reference", "[property]") {
  int chains = 0;
  const int cases = forAll(80, [&](Random &random) {
    Block block(random);
    const Shape shape = {random.between(1, 3), random.extent(70), random.extent(130) + 1};
    const ValueId x = block.input(shape);
    const ValueId entering = random.oneIn(3) ? block.norm(x) : x;
    const int64_t hidden = random.extent(400);
    ValueId y = block.activation(block.linear(entering, hidden));
    if (random.oneIn(3))
      y = block.builder.add("mul", {y, block.linear(entering, hidden)});
    y = block.linear(y, shape[2]);
    if (random.oneIn(2))
      y = block.builder.add("add", {y, random.pick({x, entering})});
    if (random.oneIn(4))
      block.builder.graph().outputs.push_back({"sum", y});
    chains += block.check(random.oneIn(2) ? block.norm(y) : block.activation(y)) > 1 ? 1 : 0;
  });
  CHECK(chains >= cases / 8);
}

TEST_CASE("attention agrees with the reference", "[property]") {
  int chains = 0;
  const int cases = forAll(80, [&](Random &random) {
    Block block(random);
    ops::Builder &builder = block.builder;
    const int64_t batch = random.between(1, 2);
    const int64_t heads = random.between(1, 2);
    const int64_t sharing = random.pick({1, 1, 3});
    const int64_t size = random.pick({5, 16, 32, 48});
    const ValueId queries = block.input({batch, random.extent(70), 24});
    const ValueId context = block.input({batch, random.extent(300), 24});
    const auto project = [&](ValueId x, int64_t count) {
      return block.splitHeads(block.linear(x, count * size), count);
    };
    const ValueId q = builder.withScalar("mul", project(queries, heads * sharing), 0.75);
    const ValueId k = block.repeatHeads(project(context, heads), sharing);
    const ValueId v = block.repeatHeads(project(context, heads), sharing);
    const ValueId weights = weightsOfAttention(block, builder.add("matmul", {q, k}));
    const ValueId y = builder.add("matmul", {weights, builder.swapLastAxes(v)});
    const ValueId joined = builder.add("transpose", {y}, {{"perm", Shape{0, 2, 1, 3}}});
    const Shape flat = {batch, builder.shapeOf(joined)[1], heads * sharing * size};
    chains += block.check(block.linear(builder.reshape(joined, flat), 20)) > 1 ? 1 : 0;
  });
  CHECK(chains >= cases / 8);
}

TEST_CASE("a halo that is as wide as its map is still not a whole row in every tile", "[layers]") {
  Random random(7);
  Block block(random);
  block.dtype = GENERATE(DType::F32, DType::F16);
  const Window window{.size = 3, .padBefore = 1, .padAfter = 1};
  ValueId x = block.input({1, 2, 3, GENERATE(17, 18, 33)});
  for (int layers = GENERATE(2, 3); layers > 0; --layers)
    x = block.conv(x, 2, window);
  const ir::Graph graph = returning(block.builder, x);
  checkAgainstReference(graph, randomInputs(random, graph),
                        optionsFor(GENERATE("generic", "ascend910b2"), Precision::Origin),
                        block.dtype == DType::F32 ? 5e-5 : 1e-2);
}
