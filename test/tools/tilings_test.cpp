#include "base/files.h"
#include "support/commands.h"
#include "support/graphs.h"

#include <nlohmann/json.hpp>

using namespace npuc;
using namespace npuc::test;
using nlohmann::json;

namespace {

struct Product {
  Product() {
    writeOnnx(R"(<ir_version: 8, opset_import: ["" : 17]>
        g (float16[256,512] a, float16[512,384] b) => (float16[256,384] y) { y = MatMul(a, b) })",
              folder / "m.onnx");
  }

  std::vector<std::string> compiling(const std::string &flag) const {
    return {"compile", folder / "m.onnx", "-o", folder / "m.npu", "--target=ascend910b2", flag};
  }

  std::string pinning(const std::string &text) const {
    writeFile(folder / "pins.json", text);
    return "--tilings=" + folder / "pins.json";
  }

  json kernelWith(const std::string &flag) const {
    succeeds(compiling(flag));
    return json::parse(succeeds({"inspect", folder / "m.npu", "--json"}))["kernels"].back();
  }

  ScratchFolder folder;
};

} // namespace

TEST_CASE("higher levels try more tilings", "[tilings]") {
  const Product product;
  const json quick = product.kernelWith("-O0")["tilings"][0];
  const json normal = product.kernelWith("-O1")["tilings"][0];
  const json thorough = product.kernelWith("-O2")["tilings"][0];
  CHECK(quick.size() == 1);
  CHECK(normal.size() > 1);
  CHECK(normal[0]["cycles"] <= quick[0]["cycles"]);
  CHECK(thorough[0]["cycles"] <= normal[0]["cycles"]);
  checkRefused(product.compiling("-O3"), 2, "error[E400008]", "-O");
}

TEST_CASE("a runner-up can be pinned", "[tilings]") {
  const Product product;
  const json kernel = product.kernelWith("-O1");
  const json runnerUp = kernel["tilings"][0].back();
  const std::string report = succeeds({"inspect", product.folder / "m.npu", "--tiling"});
  checkContains(report, runnerUp["pin"]);
  checkContains(report, "l0c");

  const std::string pins = "\xEF\xBB\xBF" + json{{kernel["name"], runnerUp["pin"]}}.dump() + "\r\n";
  const json pinned = product.kernelWith(product.pinning(pins))["tilings"][0][0];
  CHECK(pinned["pin"] == runnerUp["pin"]);
  CHECK(pinned["cycles"] == runnerUp["cycles"]);
  succeeds({"run", product.folder / "m.npu", "--random", "--check"});
}

TEST_CASE("a pin that cannot hold is refused with its cause", "[tilings]") {
  const Product product;
  const std::string name = product.kernelWith("-O0")["name"];
  const auto refused = [&](const json &pins, const std::string &code, const std::string &cause) {
    checkRefused(product.compiling(product.pinning(pins.dump())), 1, "error[" + code + "]", cause);
  };
  refused({{name, "tile=[24,256,16]"}}, "E200003", "the compiler would try 'tile=");
  refused({{name, "tile=[0]"}}, "E200003", "holds nothing");
  refused({{name, "tile=[4,64,16] speed=9"}}, "E200003", "no choice \"speed\"");
  refused({{name, json::array({"tile=[4,64,16]", "tile=[4,64,16]"})}}, "E200003", "1 part(s)");
  refused({{name + "x", "tile=[4,64,16]"}}, "E200004", "did you mean");
  refused({{name, 7}}, "E400007", "a pin is a string");
  refused(json::array(), "E400007", "not a JSON object");
}
