// Tensors, devices, streams, memory, errors, files, compiled functions and ONNX. It runs in a copy of stored/.

#include <array>
#include <sstream>

#include <tenon/cuda.hpp>
#include <tenon/format.hpp>
#include <tenon/onnx.hpp>

#include "check.hpp"

using namespace tenon;

static_assert(TENON_VERSION_MAJOR > 0 || TENON_VERSION_MINOR > 1 || TENON_VERSION_PATCH >= 0);

namespace {

void values() {
  const std::array dtypes{DType::Bool,     DType::Int8,    DType::Int16,   DType::Int32,        DType::Int64,
                          DType::UInt8,    DType::UInt16,  DType::UInt32,  DType::UInt64,       DType::Float16,
                          DType::BFloat16, DType::Float32, DType::Float64, DType::Float8E4M3FN, DType::Float8E5M2};
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    check(static_cast<std::size_t>(dtypes[i]) == i && kAllDTypes[i] == dtypes[i]);
    check(dtypeNamed(toString(dtypes[i])) == dtypes[i]);
    check(visit(dtypes[i], [](auto x) { return std::int64_t{sizeof(x)}; }) == itemSize(dtypes[i]));
  }
  check(isFloat(kDTypeOf<BFloat16>) && isInteger(DType::UInt8) && !isSignedInteger(DType::UInt8));
  check(cast<Float16>(1.0).bits == 0x3C00 && cast<Float8E5M2>(1).bits == 0x3C && cast<Float8E4M3FN>(1).bits == 0x38);
  check(cast<Bool>(2).byte == 1 && cast<std::uint8_t>(300.0) == 255);

  const Scalar number = 300;
  check(number.dtype() == DType::Int64 && !number.fits(DType::Int8) && number.castTo(DType::UInt8).to<int>() == 44);
  Dims dims = Dims::filled(2, 3);
  dims.append(4);
  dims.insert(0, 2);
  dims.erase(1);
  check(dims == Shape{2, 3, 4} && dims[-1] == 4 && dims.product() == 24 && !dims.empty() && dims.size() < kMaxRank);
  const Layout layout = Layout::dense(dims, Order::ColumnMajor);
  check(layout.strides == Strides{1, 2, 6} && layout.offset == 0 && layout.span().last == 23);
  check(!layout.isContiguous() && !layout.overlapsItself());

  std::ostringstream text;
  text << dims << DType::Int8 << Device("cpu");
  check(text.str() == "[2, 3, 4]int8cpu" && fmt::format("{}{}{}", dims, DType::Int8, Device("cpu")) == text.str());
  check(toString(number) == "300" && toString(tensor({1, 2})) == fmt::format("{}", tensor({1, 2})));
}

void tensors() {
  is(zeros({1}) + ones({1}) + full({1}, 2.5) + arange(1) + empty({0}).size(), {3.5});
  is(concat({arange(1.0, 4, 2), linspace(0, 1, 3)}), {1, 3, 0, 0.5, 1});
  is(eye(2)[1] + eye(1, 2)[0] + tensor(std::vector{1, 2}) + tensor(std::array{1, 2}, {1, 2})[0], {3, 5});

  Tensor x({2, 3}, DType::Float32, Device(), Order::RowMajor);
  x.copyCast(std::vector{0, 1, 2, 3, 4, 5});
  check(x.defined() && x.rank() == 2 && x.size() == 6 && x.size(-1) == 3 && x.strides() == x.layout().strides);
  check(x.dtype() == DType::Float32 && x.device() == Device() && x.isContiguous() && x.capacity() >= 6);
  is(x.at({1, 2}) + x.select(1, 1)[0], 6);
  is(x.slice(1, {.start = 2, .stop = 0, .step = -1}).flip(0), {{5, 4}, {2, 1}});
  is(x.permute({1, 0}).transpose().view({-1}).slidingWindows(0, 2, 3), {{0, 1}, {3, 4}});
  is(x.reshape({6, 1}).squeeze(1).unsqueeze(0).squeeze().expand({2, 6})[1], {0, 1, 2, 3, 4, 5});
  is(x.withLayout({{2}, {3}, 1}), {1, 4});
  check(x.contiguous().sharesStorage(x) && !x.clone().sharesStorage(x) && arrayEqual(x.to("reference"), x));
  check(x.to(DType::Int8, {.checked = true}).toVector<int>()[5] == 5 && x.to("cpu", DType::Bool)[0][1].item<bool>());

  std::array<double, 2> host{7, 8};
  x.copyCast(host.data(), DType::Float64, 2, 1);
  x[1].copyCast(x[0], {.checked = false});
  x.copyCastTo(host.data(), DType::Float64, 2, 3);
  check(host == std::array<double, 2>{0, 7});
  x.reserve(8);
  x.resize({8});
  x.fill(2);
  check(Access<const float>(x).data()[7] == 2 && Access<void>(x).data() != nullptr);
  x.freeze();
  throws<ValueError>(ErrorCode::Value, [&] { x.fill(0); });

  bool isDeleted = false;
  is(Tensor::wrap(&host[1], {2}, DType::Float64, "cpu", {.strides = Strides{-1}, .deleter = [&] { isDeleted = true; }}),
     {7, 0});
  is(Tensor::wrap(static_cast<const void*>(host.data()), {}, DType::Float64, "cpu"), 0);
  check(isDeleted && Tensor::pinned({1}, DType::Int8, Device()).device().isHost());
}

void runtime() {
  const Device device("absent,cpu:0");
  check(device.backend() == "cpu" && device.index() == 0 && !device.description().empty() && !version().empty());
  addBackendFolder(std::filesystem::current_path());
  const BackendInfo info = backendInfo(backendNames().front());
  check(info.devices[0].name == "cpu" && !info.devices[0].description.empty() && info.devices[0].memory >= 0);
  for (const LibraryInfo& library : info.libraries) check(!library.name.empty() && !library.version.empty());
  check(info.dtypes.size() >= 15);

  const Stream stream(device);
  const StreamScope scope(stream);
  const Event event = stream.record();
  stream.wait(event);
  event.synchronize();
  stream.synchronize();
  device.synchronize();
  check(event.isDone() && Stream::current(device) == stream && stream.device() == device);

  setThreadCount(1);
  releaseCachedMemory(device);
  const MemoryStats stats = memoryStats(device, MemoryKind::Device);
  check(threadCount() == 1 && stats.cached == 0 && stats.peakInUse == stats.inUse);
  check(stats.allocations >= stats.systemAllocations && memoryStats(device, MemoryKind::Pinned).inUse == 0);
  setMemoryLimit(device, 0);
  throws<OutOfMemoryError>(ErrorCode::OutOfMemory, [] { return ones({64}); });
  setMemoryLimit(device, std::nullopt);

  startTrace("trace.json");
  setCheckMode(true);
  is(ones({}) + 1, 2);
  setCheckMode(false);
  stopTrace();
  check(std::filesystem::file_size("trace.json") > 0);

  throws<ShapeError>(ErrorCode::Shape, [] { return ones({2}) + ones({3}); });
  throws<DTypeError>(ErrorCode::DType, [] { return ~ones({2}); });
  throws<IndexError>(ErrorCode::Index, [] { return ones({2})[2]; });
  throws<DeviceError>(ErrorCode::Device, [] { return Device("absent"); });
  throws<FileError>(ErrorCode::File, [] { return load("absent.npy"); });
  throws<UnsupportedError>(ErrorCode::Unsupported, [] { return deviceFromDLPack({.type = 99, .index = 0}); });
  throws<BackendError>(ErrorCode::Backend, [] { throw BackendError("an application's own"); });
  throws<DeviceError>(ErrorCode::Device, [&] { return cuda::borrowStream(device, nullptr); });
  throws<DeviceError>(ErrorCode::Device, [&] {
    cuda::Op op(device);
    const Tensor x = ones({1});
    return std::tuple(op.stream(), op.cudnn(), op.descriptor(x), op.read(x), op.write(x));
  });
}

void files() {
  const NestedList matrix{{0, 1, 2}, {3, 4, 5}};
  is(load("x.npy"), matrix);
  is(loadRaw("x.raw", {2, 3}, DType::Float32), matrix);
  for (const char* name : {"all.npz", "all.safetensors", "shards.safetensors.index.json"}) {
    const TensorFile file(name);
    check(file.format() == formatFor(name) && file.names() == std::vector<std::string>{"n", "x"});
    check(file.info("x").shape == Shape{2, 3} && file.info("n").dtype == DType::Int64);
    is(file.loadAll({.dtype = DType::Float16, .device = "cpu"}).at("x"), matrix);
    is(file.load("n"), 7);
  }
  check(TensorFile("all.safetensors").metadata() == Metadata{{"by", "0.1"}} && formatFor("x.npy") == FileFormat::Npy);
  throws<FileError>(ErrorCode::File, [] { return TensorFile::fromMemory({}); });
  const std::array<std::byte, 1> byte{std::byte{9}};
  is(loadRaw(byte, {}, DType::UInt8), 9);

  std::int64_t written = 0;
  const Progress progress = [&](std::int64_t bytes) { written += bytes; };
  save("a.npy", ones({2}), {.progress = progress});
  save("a.npz", {{"x", ones({2})}}, {.compress = true});
  saveInTurn("a.safetensors.index.json",
             {{"x", DeferredTensor{TensorInfo{{2}, DType::Float32}, [] { return ones({2}); }}}},
             {.metadata = {{"k", "v"}}, .shardBytes = 8});
  is(load("a.npy") + load("a.npz") + load("a.safetensors.index.json"), {3, 3});
  saveRaw("a.raw", arange(4.0));
  is(loadRnnWeights("a.raw", {.cell = Cell::Tanh, .features = 1, .units = 1})[0].recurrent, {{1}});
  check(written == 8);

  is(fromDLPack(toDLPack(ones({2}), {.stream = dlpackStream("cpu"), .copy = true})), {1, 1});
  check(deviceToDLPack("cpu").type == 1);
}

void models() {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return a * b + 1; }, {.capacity = 2});
  const Compiled<std::pair<Tensor, Tensor>(const Tensor&)> g([](const Tensor& a) { return std::pair(-a, a + 1); });
  const CompiledFunction h([](std::span<const Tensor> in) { return std::vector{in[0] * 2}; });
  const std::array pair{f(ones({}), ones({})), zeros({})};
  f.into(pair[0], pair[0], pair[1]);
  g.into(pair[1], {pair[0], pair[1]});
  h.into(std::span(pair).first(1), std::span(pair).first(1));
  is(h(pair)[0] + g(pair[1]).second, -13);

  const onnx::Model model("affine.onnx", "cpu");
  const onnx::Tensors outputs = model.run({{"x", ones({1, 3})}});
  is(outputs.at("y"), {{3, 12}});
  const onnx::Summary summary = onnx::summarize("affine.onnx");
  check(summary.opset == 21 && summary.operators.at("MatMul") == 1 && summary.unsupported.empty());
  const onnx::Port& x = model.summary().inputs[0];
  const std::vector<onnx::Dimension> shape = x.shape.value();
  check(x.name == "x" && x.dtype == DType::Float32 && !x.hasDefault && shape[0].name == "batch" &&
        shape[1].extent == 3);
  check(onnx::describe(x) == "float32 [batch, 3]" && summary.outputs[0].name == "y" && model.device() == "cpu");
  throws<FileError>(ErrorCode::File, [] { return onnx::Model::fromMemory({}, "cpu", "."); });
}

}  // namespace

int main() try {
  values();
  tensors();
  runtime();
  files();
  models();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
