// An application with an asynchronous backend and an op of its own.

#include <new>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/elementwise_loop.hpp>
#include <tenon/kernels/index.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/reduce.hpp>
#include <tenon/registry/module.hpp>

#include "check.hpp"

using namespace tenon;
using backend::Context;
using backend::Copy;
using backend::Registrar;

namespace {

struct Marker final : backend::Marker {
  [[nodiscard]] bool isDone() const override { return true; }
  void synchronize() const override {}
};

struct Queue final : backend::Queue {
  void enter() override { ++depth; }
  void leave() noexcept override { --depth; }
  std::shared_ptr<backend::Marker> mark() override { return std::make_shared<Marker>(); }
  void wait(const std::shared_ptr<backend::Marker>& /*marker*/) override {}
  bool isIdle() override { return true; }
  void synchronize() override {}
  void reportFault() override {}

  int depth = 0;
};

struct Backend final : backend::Backend {
  static constexpr std::align_val_t kAlignment{64};

  [[nodiscard]] Traits traits() const override { return {.hostMemory = false, .base = {}, .captures = false}; }
  [[nodiscard]] int deviceCount() const override { return 1; }
  [[nodiscard]] std::string describe(int /*device*/) const override { return "mine"; }
  [[nodiscard]] std::int64_t memoryBytes(int /*device*/) const override { return 5; }
  [[nodiscard]] std::vector<LibraryInfo> libraries() const override { return {}; }
  void* allocate(int /*device*/, MemoryKind /*kind*/, std::size_t bytes) override {
    return operator new(bytes, kAlignment);
  }
  void release(int /*device*/, MemoryKind /*kind*/, void* data) noexcept override { operator delete(data, kAlignment); }
  std::unique_ptr<backend::Queue> makeQueue(int /*device*/) override { return std::make_unique<Queue>(); }
};

struct Storage final : TensorImpl {
  using TensorImpl::TensorImpl;

  void copyCast(Context& /*context*/, const Copy& copy) override { backend::copyOnHost(copy); }
  void copyCastFromHost(Context& context, const Copy& copy) override { copyCast(context, copy); }
  void copyCastToHost(Context& context, const Copy& copy) override {
    check(copy.to != copy.from && copy.fromType == DType::Float32 && itemSize(copy.toType) > 0);
    copy.loop.forEach([](const auto& at) { check(at[Copy::kTo] == 0 && at[Copy::kFrom] == 0); });
    copyCast(context, copy);
  }
  bool copyCastFromPeer(Context& /*context*/, const Copy& /*copy*/, Device /*peer*/) override { return false; }
};

// The kernels take float32 tensors of one element.

float& only(const Tensor& x) { return *backend::data<float>(x); }

template <class Op, class T>
bool elementwise(Context& /*context*/, Tensor& out, std::span<const Operand> inputs) {
  const auto operand = [&](auto i) {
    return inputs[i].isTensor() ? cast<T>(only(inputs[i].tensor())) : inputs[i].scalar().template to<T>();
  };
  kernels::elementwiseLoop(out, inputs).forEach([&](const auto& /*at*/) {
    only(out) = cast<float>(kernels::applyTo<Op>(operand));
  });
  return true;
}

template <class Op, class T>
bool reduce(Context& /*context*/, Tensor& out, const Tensor& x, const std::optional<Tensor>& /*centers*/,
            double divisor) {
  const auto state = Op::combine(Op::template identity<T>(), Op::lift(cast<T>(only(x)), T{}, 0));
  only(out) = cast<float>(Op::finish(state, T{}, divisor));
  return true;
}

bool multiply(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
  check(context.queue<Queue>().depth > 0 && context.workspace(8) != nullptr && context.device() == out.device());
  only(out) = (only(context.temporary({}, DType::Float32)) = only(a) * only(b));
  return true;
}

bool pick(Context& /*context*/, Tensor& items, const Tensor& table, const Tensor& indices, int axis, const char* op) {
  if (const std::int64_t index = *backend::data<std::int64_t>(indices); index > 0) kernels::throwBadIndex(op, index, 1);
  kernels::indexLoop(items, table, indices, axis).forEach([&](const auto& /*at*/) { only(items) = only(table); });
  return true;
}

bool decline(Context& /*context*/, Tensor& /*table*/, const Tensor& /*items*/, const Tensor& /*indices*/,
             int /*axis*/) {
  return false;
}

struct Shift {
  static constexpr std::string_view name = "app.shift";
  using Signature = bool(Context&, Tensor& x, float amount);
};

const Registrar<backend::MakeBackend> kBackend("mine", []() -> std::unique_ptr<backend::Backend> {
  return std::make_unique<Backend>();
});
const Registrar<backend::MakeTensorImpl> kStorage("mine", kAllDTypes, backend::makeTensorImpl<Storage>);
const Registrar<kernels::Matmul> kMatmul("mine", {DType::Float32}, multiply);
const Registrar<kernels::Gather> kGather("mine", {DType::Float32}, pick);
const Registrar<kernels::Scatter> kScatter("mine", {DType::Float32}, decline);
const Registrar<kernels::ScatterAdd> kScatterAdd("mine", {DType::Float32}, decline);
const Registrar<Shift> kShift("mine", {DType::Float32},
                              [](Context&, Tensor& x, float amount) { return only(x) += amount, true; });

const backend::Startup kStartup([] {
  using namespace kernels;
  registerEach<ElementwiseOps>("mine", []<class Op, class T>() { return elementwise<Op, Compute<T>>; });
  registerEach<Reductions>("mine", []<class Op, class T>() { return reduce<Op, Accumulator<T>>; });
});

}  // namespace

const registry::Module* tenonBackendModule() { return registry::localModule(); }

int main() try {
  backend::commitRegistrations();
  Tensor x = full({1}, 2.0, {.device = "mine"});
  backend::dispatch<Shift>(x.dtype(), x, 1.0F);
  const Tensor first = zeros({1}, {DType::Int64, "mine"});
  check((sum(take(x, first, 0)) + matmul(x, x)).item<float>() == 12);
  throws<UnsupportedError>(ErrorCode::Unsupported, [&] { return scatter(x, first, x, 0); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
