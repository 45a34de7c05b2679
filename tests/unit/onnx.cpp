#include <tenon/onnx.h>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// A field of protobuf that holds fewer than 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

TEST_CASE("the C API runs an ONNX model") {
  const auto node = [](const char* op, const char* output) {
    return field(1, field(1, "x") + field(2, output) + field(4, op));
  };
  const std::string graph = node("Neg", "z") + node("Relu", "y") + field(11, field(1, "x")) + field(12, field(1, "z")) +
                            field(12, field(1, "y"));
  const std::string file = field(7, graph) + field(8, "\x10\x0d");
  tenon_model* model = nullptr;
  CHECK(tenon_model_from_memory(file.data(), 9, "mock", nullptr, &model) == TENON_FILE_ERROR);
  REQUIRE(tenon_model_from_memory(file.data(), file.size(), "mock", nullptr, &model) == TENON_OK);
  const char* const* names = nullptr;
  std::size_t count = 0;
  REQUIRE(tenon_model_outputs(model, &names, &count) == TENON_OK);
  CHECK(std::vector<std::string>(names, names + count) == std::vector<std::string>{"z", "y"});
  REQUIRE(tenon_model_inputs(model, &names, &count) == TENON_OK);

  tenon_tensor* x = nullptr;
  REQUIRE(tenon_full(nullptr, 0, -3, TENON_FLOAT32, "cpu", &x) == TENON_OK);
  std::array<tenon_tensor*, 2> outputs{};
  CHECK(tenon_model_run(model, nullptr, nullptr, 0, outputs.data()) == TENON_VALUE_ERROR);
  CHECK(std::string(tenon_last_error()).starts_with("run: the input \"x\" is missing"));
  REQUIRE(tenon_model_run(model, names, &x, count, outputs.data()) == TENON_OK);
  std::array<float, 2> values{};
  for (std::size_t i = 0; i < 2; ++i) {
    CHECK(tenon_copy_cast_to_host(outputs.at(i), &values.at(i), TENON_FLOAT32, 1, 0) == TENON_OK);
    tenon_tensor_free(outputs.at(i));
  }
  CHECK(values == std::array{3.0F, 0.0F});
  tenon_tensor_free(x);
  tenon_model_free(model);
}

}  // namespace
}  // namespace tenon::test
