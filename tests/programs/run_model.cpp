// The least that an application needs: it runs a model on the CPU, from one file of tensors to another.

#include <iostream>

#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "Usage: run-model MODEL INPUTS OUTPUTS\n";
    return 2;
  }
  const tenon::onnx::Model model(argv[1], "cpu");
  tenon::save(argv[3], model.run(tenon::TensorFile(argv[2]).loadAll()));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
