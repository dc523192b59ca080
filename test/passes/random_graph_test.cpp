// Small fp32 networks with branches and several outputs, through the whole pipeline at each precision.

#include "base/arithmetic.h"
#include "base/window.h"
#include "compiler/ir/printer.h"
#include "compiler/ops/interpreter.h"
#include "passes/fusion/partition.h"
#include "passes/pipeline.h"
#include "passes/simplify/simplify.h"
#include "support/graphs.h"
#include "support/model_text.h"

#include <fmt/ranges.h>

#include <cmath>

using namespace npuc;
using namespace npuc::test;
using ir::ValueId;

namespace {

/// Every value has the one shape, so that any two can meet.
class Network {
public:
  explicit Network(Random &random)
      : random_(random), shape_{random.between(1, 2), random.extent(33) + 1, random.extent(9),
                                random.between(4, 20)},
        values_{builder_.graph().addInput("x", {DType::F32, shape_})} {}

  void addLayer() {
    using Layer = ValueId (Network::*)();
    const auto layer =
        random_.pick<Layer>({&Network::conv, &Network::matmul, &Network::activation, &Network::sum,
                             &Network::larger, &Network::softmax, &Network::gate, &Network::shuffle});
    values_.push_back((this->*layer)());
  }

  ir::Graph finish() {
    builder_.graph().outputs.push_back({"side", anyValue()});
    return returning(builder_, values_.back());
  }

  /// No branch is dead.
  ir::Graph finishWithEveryEnd() {
    const std::vector<std::vector<int>> users = usersOf(builder_.graph());
    for (const ValueId value : values_)
      if (users[value].empty())
        builder_.graph().outputs.push_back({fmt::format("end{}", value), value});
    return builder_.graph();
  }

private:
  /// Mostly the latest, which makes chains that can fuse.
  ValueId anyValue() {
    return random_.oneIn(3) ? values_[random_.between(0, count(values_) - 1)] : values_.back();
  }

  ValueId weights(const Shape &shape, int64_t depth) {
    return builder_.constant(random_.tensor(DType::F32, shape, Data::Uniform, 1.5 / std::sqrt(depth)));
  }

  ValueId conv() {
    const int64_t groups = random_.pick<int64_t>({1, shape_[1]});
    Attributes attributes = windowAttributes({2, {.size = 3, .padBefore = 1, .padAfter = 1}});
    attributes.set("groups", groups);
    const int64_t inputs = shape_[1] / groups;
    return builder_.add(
        "conv",
        {anyValue(), weights({shape_[1], inputs, 3, 3}, 9 * inputs), weights({1, shape_[1], 1, 1}, 4)},
        attributes);
  }

  ValueId matmul() {
    return builder_.add("matmul", {anyValue(), weights({1, 1, shape_[3], shape_[3]}, shape_[3])});
  }
  ValueId activation() {
    return builder_.add(random_.pick({"abs", "tanh", "silu", "erf", "softplus", "sin"}), {anyValue()});
  }
  ValueId sum() { return builder_.add("add", {anyValue(), anyValue()}); }

  ValueId larger() {
    const ValueId a = anyValue();
    const ValueId b = anyValue();
    return builder_.add("select", {builder_.add("less", {a, b}), b, a});
  }

  ValueId softmax() {
    return builder_.add("softmax", {anyValue()}, {{"axes", Shape{random_.pick<int64_t>({1, 3})}}});
  }

  ValueId gate() {
    const ValueId mean =
        builder_.add("reduce_mean", {anyValue()}, {{"axes", random_.pick<Shape>({{1}, {2, 3}})}});
    return builder_.add("mul", {anyValue(), builder_.add("sigmoid", {mean})});
  }

  ValueId shuffle() {
    std::vector<int64_t> picks(shape_[1]);
    for (int64_t &pick : picks)
      pick = random_.between(0, shape_[1] - 1);
    return builder_.add("gather", {anyValue(), builder_.constant(Tensor::ofIntegers(picks))},
                        {{"axis", int64_t{1}}});
  }

  Random &random_;
  Shape shape_;
  ops::Builder builder_;
  std::vector<ValueId> values_;
};

/// ONNX nodes on values of many shapes, with runs of layouts whose results are read more than once.
class Tangle {
public:
  explicit Tangle(Random &random) : random_(random) {
    values_.push_back(input({extent(), extent(), extent()}));
  }

  void grow() {
    using Move = Value (Tangle::*)(const Value &);
    const auto move =
        random_.pick<Move>({&Tangle::transposed, &Tangle::reshaped, &Tangle::upsampled, &Tangle::multiplied,
                            &Tangle::scaled, &Tangle::reduced, &Tangle::diamond, &Tangle::diamond});
    values_.push_back((this->*move)(anyValue()));
  }

  /// Its outputs are the last value and some others.
  std::string text() {
    text_.output(values_.back().name);
    for (int index = 1; index + 1 < count(values_); ++index)
      if (random_.oneIn(4))
        text_.output(values_[index].name);
    return text_.text();
  }

private:
  /// Of rank 3.
  struct Value {
    std::string name;
    Shape shape;
  };

  int64_t extent() { return random_.pick<int64_t>({1, 2, 3, 4, 6, 16}); }
  Value anyValue() {
    return random_.oneIn(3) ? values_[random_.between(0, count(values_) - 1)] : values_.back();
  }

  Value input(const Shape &shape) { return {text_.input(fmt::format("{}", fmt::join(shape, ","))), shape}; }

  Value node(const std::string &op, const std::vector<std::string> &operands, const Shape &shape = {}) {
    return {text_.node(op, operands), shape};
  }

  Value transposed(const Value &x) {
    const auto order = random_.pick<Shape>({{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}});
    return node(fmt::format("Transpose<perm = [{}]>", fmt::join(order, ",")), {x.name},
                {x.shape[order[0]], x.shape[order[1]], x.shape[order[2]]});
  }

  Value reshaped(const Value &x) {
    const Shape &old = x.shape;
    const auto shape = random_.pick<Shape>({{old[2], old[0], old[1]}, {old[0], 1, old[1] * old[2]}});
    const Value sizes = node(fmt::format("Constant<value_ints = [{}]>", fmt::join(shape, ",")), {});
    return node("Reshape", {x.name, sizes.name}, shape);
  }

  Value upsampled(const Value &x) {
    const int64_t channels = random_.between(1, 4);
    const int64_t taps = random_.between(2, 3);
    return node("ConvTranspose<strides = [2]>", {x.name, input({x.shape[1], channels, taps}).name},
                {x.shape[0], channels, 2 * (x.shape[2] - 1) + taps});
  }

  Value multiplied(const Value &x) {
    const int64_t columns = extent();
    return node("MatMul", {x.name, input({1, x.shape[2], columns}).name}, {x.shape[0], x.shape[1], columns});
  }

  Value scaled(const Value &x) {
    Shape shape = x.shape;
    for (int64_t &side : shape)
      side = random_.oneIn(2) ? 1 : side;
    return node(random_.pick({"Mul", "Add"}), {x.name, input(shape).name}, x.shape);
  }

  Value reduced(const Value &x) {
    const int64_t axis = random_.between(0, 2);
    const Value most = node(fmt::format("ReduceMax<axes = [{}]>", axis), {x.name});
    return node("Add", {x.name, most.name}, x.shape);
  }

  Value diamond(const Value &x) { return rejoined(x, scaled(x)); }

  /// Reads `x` again and again, at times by more nodes than may each compute it anew.
  Value rejoined(const Value &x, const Value &left) {
    const Value right = random_.oneIn(2) ? x : node("Abs", {x.name});
    const Value both = node(random_.pick({"Add", "Max"}), {left.name, right.name}, x.shape);
    return random_.oneIn(2) ? rejoined(x, both) : both;
  }

  Random &random_;
  ModelText text_;
  std::vector<Value> values_;
};

ir::Graph randomTangle(Random &random) {
  Tangle tangle(random);
  random.repeat(2, 6, [&] { tangle.grow(); });
  return simplify(importOnnx(17, tangle.text()));
}

/// Some group joins a producer, a sibling, or each of its readers.
fusing::Proposal randomProposal(Random &random, const fusing::Partition &partition) {
  const auto anyOf = [&](const auto &items) {
    return *std::next(items.begin(), random.between(0, count(items) - 1));
  };
  const int group = anyOf(partition.inOrder());
  const std::set<int> readers = partition.readersOfGroup(group);
  if (count(readers) > 1 && !readers.contains(ir::kGraphOutput) && random.oneIn(4))
    return partition.recomputed(group);
  const ValueId input = anyOf(partition.inputsOf(partition[group]));
  const int other =
      random.oneIn(4) ? anyOf(partition.readersOf(input)) : partition.homeOf(input).value_or(group);
  return partition.merged({other == ir::kGraphOutput ? group : other, group});
}

/// Whether each kernel ends before each other one starts, from the steps of the stream alone.
std::vector<std::vector<bool>> precedenceOf(const Artifact &artifact) {
  const std::vector<bool> none(artifact.kernels.size());
  std::vector<std::vector<bool>> before(none.size(), none);
  std::vector<std::vector<bool>> ended(artifact.streamCount, none);
  std::map<int, std::vector<bool>> events;
  for (const StreamStep &step : artifact.stream) {
    std::vector<bool> &known = ended[step.stream];
    if (step.kind == StreamStep::Kind::Record)
      events[step.event] = known;
    if (step.kind == StreamStep::Kind::Wait)
      std::transform(known.begin(), known.end(), events.at(step.event).begin(), known.begin(),
                     std::logical_or());
    if (step.kind == StreamStep::Kind::Launch) {
      before[step.kernel] = known;
      known[step.kernel] = true;
    }
  }
  return before;
}

void checkLiveBuffersAreApart(const Artifact &artifact) {
  std::map<int, std::vector<int>> users;
  for (int kernel = 0; kernel < count(artifact.kernels); ++kernel)
    for (const int argument : artifact.kernels[kernel].arguments)
      if (artifact.buffers[artifact.wholeOf(argument)].storage == Artifact::Storage::Arena)
        users[artifact.wholeOf(argument)].push_back(kernel);
  const std::vector<std::vector<bool>> before = precedenceOf(artifact);
  for (const auto &[first, firstUsers] : users) {
    for (const auto &[second, secondUsers] : users) {
      const Artifact::Buffer &a = artifact.buffers[first];
      const Artifact::Buffer &b = artifact.buffers[second];
      const bool shareBytes = a.offset < b.offset + b.bytes() && b.offset < a.offset + a.bytes();
      if (!shareBytes || std::pair(firstUsers.front(), first) >= std::pair(secondUsers.front(), second))
        continue;
      for (const int earlier : firstUsers)
        for (const int later : secondUsers)
          RC_ASSERT((before[later][earlier] || (earlier == later && b.overwrites == first)));
    }
  }
}

} // namespace

TEST_CASE("random networks agree fused and unfused, and are no slower fused", "[property]") {
  forAll(40, [](Random &random) {
    Network network(random);
    random.repeat(3, 8, [&] { network.addLayer(); });
    const ir::Graph graph = network.finish();
    random.note(print(graph));
    const NamedTensors inputs = {{"x", randomInputs(random, graph).front()}};
    CompileOptions options = randomMachine(random, DType::F32);
    options.fuses = true;
    const RunResult fused = runArtifact(compile(graph, options), inputs, {.check = true});
    options.fuses = false;
    const RunResult apart = runArtifact(compile(graph, options), inputs, {.check = true});
    for (const auto &[output, tensor] : apart.outputs)
      checkClose(fused.outputs.at(output), tensor, 2e-5);
    RC_ASSERT(fused.total.cycles <= apart.total.cycles);
  });
}

TEST_CASE("no two live buffers of a random network overlap, with and without streams", "[property]") {
  int withStreams = 0;
  const int cases = forAll(40, [&](Random &random) {
    Network network(random);
    random.repeat(8, 16, [&] { network.addLayer(); });
    const ir::Graph graph = network.finishWithEveryEnd();
    random.note(print(graph));
    CompileOptions options = optionsFor(random.pick({"generic", "ascend910b2"}), Precision::Origin);
    options.fuses = random.oneIn(4);
    for (const bool usesStreams : {false, true}) {
      options.usesStreams = usesStreams;
      const Artifact artifact = compile(graph, options);
      checkLiveBuffersAreApart(artifact);
      withStreams += artifact.streamCount > 1 ? 1 : 0;
    }
    checkAgainstReference(graph, randomInputs(random, graph), options, 5e-5);
  });
  CHECK(withStreams > cases / 4);
}

TEST_CASE("random networks agree with the reference at each precision", "[property]") {
  forAll(120, [](Random &random) {
    Network network(random);
    random.repeat(2, 7, [&] { network.addLayer(); });
    const ir::Graph graph = network.finish();
    const auto [precision, tolerance] = random.pick<std::pair<Precision, double>>({{Precision::Origin, 2e-5},
                                                                                   {Precision::Fp16, 1e-2},
                                                                                   {Precision::Mixed, 1e-2},
                                                                                   {Precision::Bf16, 8e-2}});
    const bool needsWideCube = precision == Precision::Origin || precision == Precision::Bf16;
    CompileOptions options = randomMachine(random, needsWideCube ? DType::F32 : DType::F16);
    options.precision = precision;
    checkAgainstReference(graph, randomInputs(random, graph), options, tolerance);
  });
}

TEST_CASE("random tangles of layouts and shared results agree with the reference", "[property][tangle]") {
  forAll(120, [](Random &random) {
    const ir::Graph graph = randomTangle(random);
    CompileOptions options = randomMachine(random, DType::F32);
    // Each kind of fusion then meets what an earlier kind would usually have taken.
    for (const char *kind : {"Layout", "Sequence", "AcrossLayers"})
      if (random.oneIn(3)) {
        options.switches.set(kind, false);
        random.note(fmt::format("without {} fusion", kind));
      }
    checkAgainstReference(graph, randomInputs(random, graph), options, 1e-3);
  });
}

// Prices favour few of the possible merges, so this takes them blindly.
TEST_CASE("any merges without a cycle keep a tangle's values, and leave no group unread",
          "[property][tangle]") {
  forAll(300, [](Random &random) {
    const ir::Graph graph = randomTangle(random);
    random.note(print(graph));
    fusing::Partition partition(graph);
    for (int merges = 0; merges < count(graph.nodes); ++merges) {
      fusing::Proposal proposal = randomProposal(random, partition);
      for (fusing::Group &group : proposal.made)
        group.attributes.set("kind", std::string("Merged"));
      if (!partition.cycleThrough(proposal))
        partition.apply(proposal);
      const auto isUnread = [&](int group) { return partition.readersOfGroup(group).empty(); };
      RC_ASSERT(std::ranges::none_of(partition.inOrder(), isUnread));
    }
    const std::vector<Tensor> inputs = randomInputs(random, graph);
    const std::vector<Tensor> got = ops::evaluate(partition.rebuilt(), inputs);
    const std::vector<Tensor> want = ops::evaluate(graph, inputs);
    for (int index = 0; index < count(want); ++index)
      checkClose(got[index], want[index], 0);
  });
}

TEST_CASE("no result overwrites an operand whose loads take other tiles' elements along", "[tangle]") {
  const ir::Graph graph = importOnnx(17, R"(g (float[4,3,6] x, float[6,3,4] w) => (float y) {
      t = Transpose<perm = [2,1,0]>(x) m = Mul(t, w) s = Add(m, t) a = Abs(t) y = Add(s, a) })");
  CompileOptions options =
      optionsFor("ascend910b2", Precision::Origin, {"cores=1", "flag_ids=2", "ub_bytes=12288"});
  options.switches.set("Sequence", false);
  Random random(0);
  checkAgainstReference(graph, randomInputs(random, graph), options, 1e-5);
}

TEST_CASE("a layout goes once its last reader has a copy of it", "[tangle]") {
  const ir::Graph graph = importOnnx(17, R"(g (float[16,3,3] x, float[3,4,2] w, float[4,6] s) => (float y) {
      up = ConvTranspose<strides = [2]>(x, w)
      scaled = Mul(up, s)
      y = Add(scaled, up) })");
  Random random(0);
  checkAgainstReference(graph, randomInputs(random, graph), optionsFor("ascend310p3", Precision::Fp16), 1e-2);
}
