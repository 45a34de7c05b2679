// The C++ and backend APIs that are new, or that no earlier program uses.

#include <new>
#include <sstream>

#include <tenon/backend/dispatch.hpp>
#include <tenon/backend/exchange.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/matmul.hpp>

#include "../0.1/check.hpp"

using namespace tenon;
using backend::Context;
using backend::Copy;

namespace {

static_assert(!backend::Backend::Traits{}.strict && backend::Backend::Traits{.strict = true}.strict);

struct Marker final : backend::Marker {
  [[nodiscard]] bool isDone() const override { return true; }
  void synchronize() const override {}
};

struct Graph final : backend::Graph {
  bool launch(backend::Queue& /*queue*/) override { return false; }
};

struct Queue final : backend::Queue {
  std::shared_ptr<backend::Marker> mark() override { return std::make_shared<Marker>(); }
  void wait(const std::shared_ptr<backend::Marker>& /*marker*/) override {}
  bool isIdle() override { return true; }
  void synchronize() override {}
  std::unique_ptr<backend::Graph> capture(std::span<const std::vector<std::size_t>> /*after*/,
                                          const std::function<void(std::size_t)>& /*queueTask*/) override {
    return std::make_unique<Graph>();
  }
};

struct Backend final : backend::Backend {
  static constexpr std::align_val_t kAlignment{64};

  [[nodiscard]] std::string describe(int /*device*/) const override { return "mine"; }
  [[nodiscard]] bool isSoftware(int /*device*/) const override { return false; }
  void* allocate(int /*device*/, MemoryKind /*kind*/, std::size_t bytes) override {
    return operator new(bytes, kAlignment);
  }
  void release(int /*device*/, MemoryKind /*kind*/, void* data) noexcept override { operator delete(data, kAlignment); }
  std::unique_ptr<backend::Queue> makeQueue(int /*device*/) override { return std::make_unique<Queue>(); }
};

struct Storage final : TensorImpl {
  Storage(Device device, DType dtype, std::int64_t capacity) : TensorImpl(device, dtype, capacity) {}

  void copyCast(Context& /*context*/, const Copy& copy) override { backend::copyOnHost(copy); }
  void copyCastFromHost(Context& context, const Copy& copy) override { copyCast(context, copy); }
  void copyCastToHost(Context& context, const Copy& copy) override { copyCast(context, copy); }
};

/// For matrices of one element.
template <class T>
bool product(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
  const Tensor scratch(out.shape(), out.dtype(), context.device());
  *backend::data<T>(context.write(scratch)) = kernels::Multiply::apply(*backend::data<T>(a), *backend::data<T>(b));
  *backend::data<T>(out) = kernels::Add::apply(T{0}, *backend::data<T>(context.read(scratch)));
  return true;
}

constexpr backend::Exchange kExchange{.deviceType = 12,
                                      .stream = [](Context&) { return std::intptr_t{0}; },
                                      .signal = [](Context&, std::intptr_t) {},
                                      .drain = [](int) noexcept {}};

const backend::Startup kStartup([] {
  registry::registerOne<backend::MakeBackend>(
      "mine", 0, []() -> std::unique_ptr<backend::Backend> { return std::make_unique<Backend>(); });
  registry::registerOne<backend::MakeTensorImpl>("mine", DType::Int32, backend::makeTensorImpl<Storage>);
  registry::registerOne<backend::Exchange>("mine", 0, []() -> const backend::Exchange& { return kExchange; });
  kernels::registerEach<kernels::Matmul, kernels::Domain::Integers>("mine", []<class T>() { return product<T>; });
});

void backends() {
  backend::commitRegistrations();
  const Device device(std::string("mine"));
  const Stream stream(device, std::make_unique<Queue>());
  const StreamScope scope(stream);
  const Tensor x = tensor({{3}}, {.dtype = DType::Int32}).to(device);
  check(matmul(x, x).item<int>() == 9 && deviceToDLPack(device).type == kExchange.deviceType);
  check(backend::visitBits(DType::Float16, [](auto bits) { return sizeof(bits); }) == 2);
}

void values() {
  Dims dims{1, 2};
  const Dims copy = dims;
  *dims.begin() = 5;
  check(*(dims.end() - 1) == 2 && copy[0] == 1 && copy.end() - copy.begin() == 2);
  dims = copy;
  check(toString(dims) == "[1, 2]" && PerAxis(dims).values == dims);

  const NestedList list{1, 2, 3};
  check(list.shape() == Shape{3} && list.values().back().to<int>() == 3);
  check(toString(Device(std::string_view("cpu"))) == "cpu");
  check(Error(ErrorCode::Value, "an application's own").code() == ErrorCode::Value);
  const ReduceOptions options{.keepDims = true};
  check(options.keepDims);

  Generator random(1);
  random = Generator(2, 3);
  check(random.seed() == 2 && random.position() == 3);
}

void tensors() {
  Tensor x;
  check(!x.defined() && Out(x).get() == &x);
  x = zeros({2});
  x.copyCast(std::vector{true, false});
  add(x[0], 2, x[1]);
  is(x, {1, 3});

  is(onesLike(x) - zerosLike(x), {1, 1});

  std::ostringstream text;
  text << x;
  check(text.str() == toString(x));
}

void exactMode() {
  static_assert(!backend::Backend::Traits{}.exact && backend::Exact<kernels::Matmul>::name == "exact matmul");
  const ExactScope scope(true);
  check(isExact());
}

}  // namespace

int main() try {
  exactMode();
  backends();
  values();
  tensors();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
