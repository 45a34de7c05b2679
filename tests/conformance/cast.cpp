#include <bit>
#include <cstring>
#include <numeric>

#include "support/cast_oracle.hpp"
#include "support/tensors.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

std::vector<std::byte> packed(const std::vector<Bits>& elements, DType dtype) {
  const std::int64_t size = itemSize(dtype);
  std::vector<std::byte> bytes(elements.size() * size);
  for (std::size_t i = 0; i < elements.size(); ++i) std::memcpy(&bytes[i * size], &elements[i], size);
  return bytes;
}

TEST_CASE("every pair of dtypes casts by the rules, in every direction", "[copyCast]") {
  const OpUnderTest blame("copyCast");
  const DType from = GENERATE(from_range(kAllDTypes));
  const std::vector<Bits> probes = castProbes(from);
  const auto count = std::ssize(probes);
  std::vector<std::byte> source = packed(probes, from);
  Tensor x({count}, from, device());
  x.copyCast(source.data(), from, count);

  for (const DType to : kAllDTypes) {
    CAPTURE(from, to);
    std::vector<Bits> results = probes;
    for (Bits& bits : results) bits = expectedCast(bits, from, to);
    const std::vector<std::byte> expected = packed(results, to);
    const auto differences = [&](const Tensor& y) {
      std::vector<std::byte> actual(expected.size());
      y.copyCastTo(actual.data(), to, count);
      return countDifferences(actual.data(), expected.data(), to, count);
    };
    CHECK(differences(x) == 0);
    CHECK(differences(x.to(to)) == 0);
    CHECK(differences(x.flip(0).to(to).flip(0)) == 0);
    Tensor uploaded({count}, to, device());
    uploaded.copyCast(source.data(), from, count);
    CHECK(differences(uploaded) == 0);
  }
}

TEST_CASE("all 2^32 float32 values cast as they do on the CPU", "[.exhaustive]") {
  constexpr std::int64_t kCount = std::int64_t{1} << 26;
  Tensor bits = arange(kCount, {UInt32, "cpu"});
  const Access<const void> memory(bits);
  const Tensor floats = Tensor::wrap(memory.data(), {kCount}, Float32, "cpu");
  for (std::int64_t first = 0; first < std::int64_t{1} << 32; first += kCount, bits += kCount) {
    const Tensor x = floats.to(device());
    for (const DType to : kAllDTypes) {
      CAPTURE(first, to);
      const Access<const void> actual(x.to(to).to("cpu"));
      const Access<const void> expected(floats.to(to));
      CHECK(countDifferences(actual.data(), expected.data(), to, kCount) == 0);
    }
  }
}

TEST_CASE("float to integer saturates, NaN gives 0, and integers wrap", "[copyCast][hard]") {
  const Tensor x = make({kNan, kInf, -kInf, 0x1p31, 2147483520, -1.9, 300.7});
  expectValues(x.to(Int32), {0, INT32_MAX, INT32_MIN, INT32_MAX, 2147483520, -1, 300});
  expectValues(x.to(UInt8), {0, 255, 0, 255, 255, 0, 255});
  CHECK(make(0x1p63).to(Int64).item<std::int64_t>() == INT64_MAX);
  expectValues(make({300, -129}, Int32).to(Int8), {44, 127});
}

TEST_CASE("a cast to a float rounds once", "[copyCast][hard]") {
  CHECK(make({1 + 0x1p-11 + 0x1p-40, 65519.999999}, Float64).to(Float16).toVector<double>() ==
        std::vector{1.0009765625, 65504.0});
  CHECK(make(1 + 0x1p-8 + 0x1p-40, Float64).to(BFloat16).item<double>() == 1.0078125);
  CHECK(make(16842753, Int32).to(BFloat16).item<double>() == 16908288);
}

TEST_CASE("anything but zero is true, in outside memory too", "[copyCast][hard]") {
  expectValues(make({0, -0.0, 0.25, 256, kNan}).to(DType::Bool), {false, false, true, true, true});
  CHECK(make(std::int64_t{1} << 32, Int64).to(DType::Bool).item<bool>());
  const Access<void> bytes(make({0, 2, 255}, UInt8));
  const Tensor outside = Tensor::wrap(bytes.data(), {3}, DType::Bool, device());
  expectValues(outside.to(Int32), {0, 1, 1});
  expectValues(sum(outside), 2);
  expectValues(outside == outside.flip(0).to(DType::Bool).flip(0), {true, true, true});
}

TEST_CASE("a checked cast names the first value that does not fit, and writes nothing", "[copyCast]") {
  Tensor out = zeros({2, 2}, like(UInt8));
  expectError(ErrorCode::Value, {"256", "[1, 0]", "uint8"},
              doing([&] { out.copyCast(make({{1, 255.5}, {256, -1}}), {.checked = true}); }));
  expectValues(out, {{0, 0}, {0, 0}});
  expectError(ErrorCode::Value, {"[1]"}, [] { return make({1, kNan}).to(Int32, {.checked = true}); });
  expectError(ErrorCode::Value, {"70000"}, [] { return make({70000}).to(Float16, {.checked = true}); });
  expectValues(make({0.1, kInf}).to(Float16, {.checked = true}), {0.1, kInf});
}

TEST_CASE("one large float among small ones becomes an int64 whole", "[copyCast]") {
  const Tensor x = arange(-75, 75, 1.5, {Float32, "reference"}).to(device());
  x[70].fill(0x1p31);
  expectAsReference({x}, [](const Inputs& in) { return in[0].to(Int64); });
}

}  // namespace
}  // namespace tenon::test
