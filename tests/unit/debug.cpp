#include <cstdlib>

#include <tenon/backend/dispatch.hpp>

#include "support/tensors.hpp"
#include "support/trace.hpp"

namespace tenon::test {
namespace {

struct CheckMode {
  CheckMode() { setCheckMode(true); }
  ~CheckMode() { setCheckMode(false); }
};

TEST_CASE("the trace gives each op's shapes, dtypes, kernel and time") {
  const Tensor x = ones({2, 3, 4}, {Float32, "mock"});
  const auto events = traceOf([&] { static_cast<void>((x + x[0]).to("cpu", Int8)); });
  REQUIRE(events.size() == 3);
  CHECK(events[1]["name"] == "add");
  CHECK(events[1]["ph"] == "X");
  CHECK(events[1]["dur"] > 0);
  CHECK(events[1]["args"] == nlohmann::json::parse(R"({"device": "mock:0", "kernel": "mock", "dtype": "float32",
      "inputs": ["float32 [2, 3, 4]", "float32 [3, 4]"], "outputs": ["float32 [2, 3, 4]"]})"));
  CHECK(events[2]["name"] == "copyCast");
  CHECK(events[2]["ts"] >= events[1]["ts"].get<double>() + events[1]["dur"].get<double>());
  CHECK(events[2]["args"]["outputs"][0] == "int8 [2, 3, 4] on cpu");
}

TEST_CASE("the trace tells a composition, and a base backend's kernel") {
  const Tensor x = ones({1, 1, 4}, {Float32, "mock"});
  const Tensor y = x.to("cpu");
  CHECK(traceOf([&] { static_cast<void>(conv(x, x, {.padding = 1})); })[1]["args"]["kernel"] == "composed");
  CHECK(std::ranges::any_of(traceOf([&] { static_cast<void>(nonzero(y)); }), [](const auto& event) {
    return event["name"] == "nonzero" && event["args"]["kernel"] == "reference";
  }));
}

struct OddlyNamed {
  static constexpr std::string_view name = "a\"b\\\n";
  using Signature = bool(backend::Context&, Tensor&);
};

TEST_CASE("an op's name stays text in the trace") {
  Tensor x = ones({1});
  CHECK(traceOf([&] { backend::tryDispatch<OddlyNamed>(Float32, x); })[1]["name"] == OddlyNamed::name);
}

TEST_CASE("a trace that cannot be written is refused, and ops go on") {
  expectError(ErrorCode::File, {"/dev/full", "No space"}, doing([] { startTrace("/dev/full"); }));
  expectValues(ones({1}) + 1, {2});
}

TEST_CASE("check mode lets right results through, in place and on any view") {
  const CheckMode on;
  for (const char* name : {"cpu", "mock"}) {
    Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}, {.device = name});
    x.transpose().flip(0) *= 2;
    scatterAdd(x, tensor({{0, 0}}, {.device = name}), x[1], 0, x);
    expectValues(linear(x, x, {x[0], Activation::Relu}), {{216, 156}, {152, 112}});
    expectError(ErrorCode::Index, {"index 9"}, [&] { return take(x, tensor({9}, {.device = name}), 0); });
  }
}

TEST_CASE("check mode lets results through that are small because they cancel") {
  const CheckMode on;
  const Tensor x = sample({64, 1000});
  CHECK_NOTHROW(mean(x - mean(x, {1, true}), {1}));
  CHECK_NOTHROW(layerNorm(full({4, 1000}, 0.1)));
  CHECK_NOTHROW(var(full({1000}, 0.1)));
  CHECK_NOTHROW(sin(full({16}, 3.14159265)));
  CHECK_NOTHROW(silu(full({16}, -88.0)));
}

TEST_CASE("check mode names the first op that differs") {
  setenv("PLANTED_FAULT", "stride", 1);  // NOLINT(concurrency-mt-unsafe)
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}, {.device = "faulty"});
  const auto program = [&] { return exp(-(x + 1).transpose()); };
  CHECK_NOTHROW(program());
  const CheckMode on;
  expectError(ErrorCode::Backend, {"negative", "faulty", "index [0, 1]", "is -3", "not -4"}, program);
}

}  // namespace
}  // namespace tenon::test
