#include "api/advice/changes.h"
#include "base/npz.h"
#include "support/commands.h"
#include "support/graphs.h"

#include <nlohmann/json.hpp>

using namespace npuc;
using namespace npuc::test;
using nlohmann::json;

namespace {

struct Streaming {
  Streaming() {
    writeOnnx(
        R"(<ir_version: 8, opset_import: ["" : 17]> g (float[n,1024] x) => (float[n,1024] y) { y = Relu(x) })",
        model);
  }

  json advice(const Words &flags) const {
    return json::parse(succeeds(Words{"advise", model, "--json"} + flags));
  }
  double timeWith(const Words &flags) const {
    return json::parse(succeeds(Words{"run", model, "--timing-only", "--json"} + flags))["time_us"];
  }

  ScratchFolder folder;
  std::string model = folder / "m.onnx";
};

} // namespace

TEST_CASE("advice gives the times that it promises, the fastest first", "[advise]") {
  const Streaming job;
  const Words shape = {"--input-shape", GENERATE("x:512,1024", "x:1~512,1024")};
  const json report = job.advice(shape);
  CHECK(report["time_us"].get<double>() == Approx(job.timeWith(shape)));
  REQUIRE(report["advice"].size() >= 2);
  double previous = 0;
  for (const json &entry : report["advice"]) {
    const double promised = entry["time_us"];
    CHECK(promised == Approx(job.timeWith(shape + entry["flags"].get<Words>())));
    CHECK(promised >= previous);
    CHECK(promised < report["time_us"].get<double>());
    CHECK(entry["relative_error"].get<double>() < 1e-3);
    previous = promised;
  }
}

TEST_CASE("changes that help alone are tried together", "[advise]") {
  const json report = Streaming().advice({"--input-shape", "x:1~512,1024"});
  CHECK(report["advice"][0]["flags"].get<Words>() == Words{"--input-type", "f16", "--output-type", "f16"});
}

TEST_CASE("advice leaves out what is in force", "[advise]") {
  const Streaming job;
  checkContains(
      succeeds({"advise", job.model, "--dim", "n=512", "--input-type", "f16", "--output-type", "f16", "-O2"}),
      "no change that was tried makes it faster");
}

TEST_CASE("advice measures the error on the given inputs", "[advise]") {
  const Streaming job;
  const std::string inputs = job.folder / "in.npz";
  // fp16 rounds 2049 to 2048.
  writeNpz(inputs, {{"x", Tensor::filled(DType::F32, {512, 1024}, 2049)}});
  const json report = job.advice({"--dim", "n=1,512", "--precision", "origin", "--inputs", inputs});
  REQUIRE(!report["advice"].empty());
  CHECK(report["advice"][0]["relative_error"].get<double>() == Approx(1.0 / 2049));
}

TEST_CASE("a change that makes a value overflow is not advised", "[advise]") {
  const Streaming job;
  const std::string inputs = job.folder / "in.npz";
  writeNpz(inputs, {{"x", Tensor::filled(DType::F32, {512, 1024}, 1e6)}});
  CHECK(job.advice({"--dim", "n=512", "--precision", "origin", "--inputs", inputs})["advice"].empty());
}

TEST_CASE("a larger batch is advised apart, by its time for each batch", "[advise]") {
  const Streaming job;
  const Words shape = GENERATE(Words{"--input-shape", "x:1,1024"}, Words{"--dim", "n=1"});
  const json report = job.advice(shape);
  const json &best = report["throughput_advice"].at(0);
  CHECK(best["batches"] == 8);
  CHECK(best["time_us"].get<double>() == Approx(job.timeWith(best["flags"].get<Words>())));
  CHECK(best["relative_error"].get<double>() < 1e-3);
}

TEST_CASE("advice moves preprocessing and states to the device", "[advise]") {
  const ScratchFolder folder;
  writeOnnx(R"(<ir_version: 8, opset_import: ["" : 17]>
      g (float[1,3,256,256] x, float[64,1024] state_in) => (float[1,3,1,1] y, float[64,1024] state_out) {
        y = GlobalMaxPool(x) state_out = Relu(state_in) })",
            folder / "m.onnx");
  const std::string report = succeeds({"advise", folder / "m.onnx"});
  checkContains(report, "--preprocess imagenet");
  checkContains(report, "--state '*_in=*_out'");
  succeeds({"compile", folder / "m.onnx", "-o", folder / "m.npu", "--state", "*_in=*_out", "--input-type",
            "f16", "--output-type", "f16"});
}

TEST_CASE("a cast that the input's type makes needless folds away", "[advise]") {
  const ScratchFolder folder;
  writeOnnx(
      R"(<ir_version: 8, opset_import: ["" : 17]> g (int64[64] m) => (float[64] y) { y = Cast<to = 1>(m) })",
      folder / "m.onnx");
  const Words type = {"--input-type", GENERATE("m=u8", "m=i32", "m=bool", "m=f16", "m=f32")};
  succeeds(Words{"compile", folder / "m.onnx", "-o", folder / "m.npu"} + type);
  CHECK(occurrences(succeeds({"inspect", folder / "m.npu", "--graph"}), "i64") == 0);
  succeeds(Words{"verify", folder / "m.onnx", "--range", type[1][2] == 'f' ? "m=-9:9" : "m=0:1",
                 "--tolerance", "0"} +
           type);
}

TEST_CASE("for a large model, the advice of int8 spares the search for harmful layers", "[advise]") {
  const Streaming job;
  const onnx_io::OnnxFile file{job.model};
  const Compilation compilation(file, {.inputShapes = "x:4,1024"});
  BucketSet plans = compilation.compile();
  const auto lastFlagsAt = [&](int64_t macs) {
    plans.buckets.back().plan.kernels.front().usefulMacs = macs;
    for (const Change &change : possibleChanges(compilation, plans, {.samples = "s.npz"}))
      if (std::ranges::count(change.flags, "--calibrate") > 0)
        return Words(change.flags.end() - 2, change.flags.end());
    return Words();
  };
  CHECK(lastFlagsAt(1'000'000) == Words{"--calibrate", "s.npz"});
  CHECK(lastFlagsAt(2'000'000'000'000) == Words{"--tolerance", "1"});
}
