// What the commands do with the files that they are given.

#include "base/files.h"
#include "base/npy.h"
#include "base/npz.h"
#include "support/commands.h"
#include "support/graphs.h"

using namespace npuc;
using namespace npuc::test;

namespace {

namespace fs = std::filesystem;

struct Project : ScratchFolder {
  Project() {
    writeOnnx(R"(<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float y) { y = Neg(x) })",
              model);
  }

  std::string model = *this / "m.onnx";
};

} // namespace

TEST_CASE("no output replaces a file that the command reads", "[files]") {
  const Project project;
  const std::string precious = project / "precious";
  writeFile(precious, "precious");
  const std::string flag = GENERATE("--target", "--keep-dtype", "--fusion-switch", "--tilings", "--calibrate",
                                    "--preprocess", "--rules", "--plugin");
  for (const char *verb : {"compile", "run"})
    checkRefused({verb, project.model, flag, precious, "-o", precious}, 2, "error[E400008]", "also an input");
  CHECK(readText(precious) == "precious");
}

TEST_CASE("an output is written through a link", "[files]") {
  const Project project;
  writeFile(project / "real.npu", "stale");
  fs::create_symlink("real.npu", project / "link.npu");
  succeeds({"compile", project.model, "-o", project / "link.npu"});
  CHECK(fs::is_symlink(project / "link.npu"));
  succeeds({"inspect", project / "real.npu"});
}

TEST_CASE("the extensions of samples may be in capitals", "[files]") {
  const Project project;
  createFolder(project / "in/a");
  writeFile(project / "in/a/x.NPY", encodeNpy(Tensor::filled(DType::F32, {2}, 1)));
  writeNpz(project / "in/b.NPZ", {{"x", Tensor::filled(DType::F32, {2}, 2)}});
  succeeds({"run", project.model, "--inputs", project / "in", "--random", "-o", project / "out"});
  checkClose(readNpz(project / "out/a.npz").at("y"), Tensor::filled(DType::F32, {2}, -1), 0);
  checkClose(readNpz(project / "out/b.npz").at("y"), Tensor::filled(DType::F32, {2}, -2), 0);
}

TEST_CASE("what would be passed over is refused", "[files]") {
  const Project project;
  const Words compile = {"compile", project.model, "-o", project / "m.npu"};
  writeFile(project / "keep.txt", "\"Neg_0\" \"other\"\n");
  checkRefused(compile + Words{"--keep-dtype", project / "keep.txt"}, 1, "error[E", "one name on each line");
  checkRefused(compile + Words{"--tolerance", "0.1"}, 2, "error[E400008]", "--calibrate");
  checkRefused(compile + Words{"--preprocess", ""}, 2, "error[E400008]", "after --preprocess is empty");
  checkRefused(compile + Words{"--dump=", "--verbose"}, 2, "error[E400008]", "--dump= has no value");
}
