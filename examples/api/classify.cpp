// Compiles a model, saves it, loads it again and runs it.

#include <npuc/npuc.h>

#include <algorithm>
#include <iostream>

int main(int argc, char **argv) {
  if (argc < 4) {
    std::cerr << "usage: classify MODEL.onnx INPUTS.npz MODEL.npu [PLUGIN...]\n";
    return 2;
  }
  try {
    npuc::Settings settings;
    settings.target = "ascend310p3";
    settings.plugins.assign(argv + 4, argv + argc);
    npuc::Model::compile(argv[1], settings).save(argv[3]);

    const npuc::Model model = npuc::Model::load(argv[3]);
    const npuc::Run run = model.run(npuc::readNpz(argv[2]), {.check = true});
    const std::vector<float> scores = run.outputs.at(model.outputs().front().name).values<float>();
    std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << ", in a simulated "
              << run.microseconds << " us over " << run.kernels.size() << " kernels\n";
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
