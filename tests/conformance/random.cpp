#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST_CASE("the generator is Philox4x32-10", "[random]") {
  // The known answer of the Random123 library for a counter and a key of zero: 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
  expectValues(Generator(0).integers({2}, 0, std::int64_t{1} << 32, like(Int64)), {0xE169C58D, 0x9B00DBD8});
  CHECK(Generator(0).uniform({1}, 0, 1, like(Float64)).item<double>() ==
        static_cast<double>(0xE169C58D6627E8D5 >> 11) * 0x1p-53);
}

TEST_CASE("a seed gives the same values on every backend", "[random]") {
  const DType dtype = GENERATE(from_range(kComputable));
  CAPTURE(dtype);
  Generator here(42);
  Generator there(42);
  const TensorOptions reference{dtype, "reference"};
  if (isFloat(dtype)) {
    expectSame(here.uniform({33, 31}, -2, 5, like(dtype)), there.uniform({33, 31}, -2, 5, reference));
    expectClose(here.normal({999}, 1, 2, like(dtype)), there.normal({999}, 1, 2, reference), 2 * toleranceOf(dtype));
  } else {
    const int high = dtype == DType::Bool ? 2 : 100;
    expectSame(here.integers({1001}, 0, high, like(dtype)), there.integers({1001}, 0, high, reference));
  }
}

TEST_CASE("draws have the right range and moments, and move the generator on", "[random]") {
  Generator random(7);
  const Tensor uniform = random.uniform({100000}, 2, 4, like(BFloat16));
  CHECK(all((uniform >= 2) & (uniform < 4)).item<bool>());
  const Tensor normal = random.normal({100000}, 5, 2, like());
  expectValues(stack({mean(normal), tenon::std(normal)}), {5, 2}, 0.01);
  const Tensor dice = random.integers({60000}, 1, 7, like(Int8));
  expectValues(stack({min(dice), max(dice)}), {1, 6});
  expectValues(mean(dice), 3.5, 0.01);
  CHECK_FALSE(arrayEqual(random.uniform({4}, 0, 1, like()), random.uniform({4}, 0, 1, like())));
  expectError(ErrorCode::Value, {"integers"}, [&] { return random.integers({1}, 0, 300, like(Int8)); });
}

TEST_CASE("a long draw is the reference's, across a carry in the counter", "[random]") {
  const std::uint64_t seed = 0xFEDCBA9876543210;
  const std::uint64_t position = GENERATE(std::uint64_t{UINT32_MAX} - 2, UINT64_MAX - 2);
  const auto draws = [&](Device where) {
    Generator random(seed, position);
    return std::array{random.uniform({40001}, -1, 3, {Float64, where}), random.normal({40001}, 1, 3, {Float64, where})};
  };
  const auto actual = draws(device());
  const auto expected = draws("reference");
  expectSame(actual[0], expected[0]);
  expectClose(actual[1], expected[1], 1e-12);
}

}  // namespace
}  // namespace tenon::test
