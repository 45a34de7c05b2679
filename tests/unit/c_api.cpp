#include <tenon/tenon.h>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Ints = std::vector<std::int64_t>;

/// Owns a handle, and is also the place for a result.
class Handle {
 public:
  Handle() = default;
  Handle(const Tensor& x) {
    REQUIRE(tenon_empty(x.shape().begin(), x.rank(), static_cast<tenon_dtype>(x.dtype()), "mock", place()) == TENON_OK);
    REQUIRE(tenon_copy_cast_from_host(handle_, x.toVector<double>().data(), TENON_FLOAT64, x.size(), 0) == TENON_OK);
  }
  ~Handle() { tenon_tensor_free(handle_); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator tenon_tensor*() const { return handle_; }
  tenon_tensor** place() { return &handle_; }

  [[nodiscard]] Tensor value() const {
    tenon_tensor_info info{};
    REQUIRE(tenon_describe(handle_, &info) == TENON_OK);
    std::vector<double> values(info.size);
    REQUIRE(tenon_copy_cast_to_host(handle_, values.data(), TENON_FLOAT64, info.size, 0) == TENON_OK);
    return tensor(values, Shape(info.shape, info.shape + info.rank), like(static_cast<DType>(info.dtype)));
  }

 private:
  tenon_tensor* handle_ = nullptr;
};

template <class F, class... Arguments>
Tensor call(F f, const Arguments&... arguments) {
  Handle result;
  const tenon_status status = f(arguments..., result.place());
  INFO(tenon_last_error());
  REQUIRE(status == TENON_OK);
  return result.value();
}

void expectStatus(tenon_status status, tenon_status expected, const std::string& words) {
  const std::string message = tenon_last_error();
  CAPTURE(message, words);
  CHECK(status == expected);
  CHECK(message.find(words) != std::string::npos);
}

TEST_CASE("the C API's ops pass their arguments on") {
  const Tensor a = sample({2, 4, 6});
  const Tensor b = sample({4, 4, 3});
  const Tensor bias = sample({4});
  const Handle x(a);
  const Handle weight(b);
  const Handle offsets(bias);
  const auto expect = [](const Tensor& actual, const Tensor& expected, Location where = Location::current()) {
    expectClose(actual, expected, 1e-5, where);
  };
  expect(call(tenon_gelu, x), gelu(a));
  expect(call(tenon_subtract, x, Handle(make(2))), a - 2);
  expect(call(tenon_sum, x, nullptr, 0, false), sum(a));
  expect(call(tenon_var, x, Ints{0, 2}.data(), 2, true, 1), var(a, {{0, 2}, true, 1}));
  expect(call(tenon_argsort, x, 1, true), argsort(a, {1, true}));
  expect(call(tenon_slice, x, 2, INT64_MAX, INT64_MIN, -2), a.slice(2, {.step = -2}));
  expect(call(tenon_concat, std::vector<const tenon_tensor*>{x, x}.data(), 2, 1), concat({a, a}, 1));
  expect(call(tenon_pad, x, Ints{1, 0}.data(), Ints{0, 2}.data(), 2, TENON_PAD_EDGE, 0),
         pad(a, {{1, 0}, {0, 2}}, {PadMode::Edge}));
  expect(call(tenon_group_norm, x, 2, nullptr, offsets, 0.1), groupNorm(a, 2, {{}, bias, 0.1}));
  expect(call(tenon_interpolate, x, Ints{9}.data(), 1, TENON_INTERPOLATION_LINEAR_ALIGNED),
         interpolate(a, 9, {Interpolation::LinearAligned}));

  const tenon_windows windows{.stride = {2},
                              .dilation = {},
                              .pad_before = {1},
                              .pad_after = {},
                              .output_padding = {1},
                              .pad_same = false,
                              .ceil_mode = true,
                              .count_exclude_pad = true};
  const Padding padding = Padding::uneven(1, 0);
  expect(call(tenon_conv, x, weight, offsets, &windows, 1, TENON_ACTIVATION_SILU),
         conv(a, b, {bias, 2, padding, 1, 1, Activation::Silu}));
  expect(call(tenon_conv_transpose, x, weight, nullptr, &windows, 1, 0),
         convTranspose(a, b, {.stride = 2, .padding = padding, .outputPadding = 1}));
  expect(call(tenon_average_pool, x, Ints{2}.data(), 1, &windows), averagePool(a, 2, {2, padding, 1, true, false}));
  expect(call(tenon_max_pool, x, Ints{3}.data(), 1, nullptr), maxPool(a, 3));

  tenon_generator* generator = nullptr;
  REQUIRE(tenon_generator_create(7, 0, &generator) == TENON_OK);
  expect(call(tenon_uniform, generator, Ints{4}.data(), 1, 2, 3, TENON_FLOAT32, nullptr),
         Generator(7).uniform({4}, 2, 3));
  std::uint64_t position = 0;
  CHECK(tenon_generator_position(generator, &position) == TENON_OK);
  CHECK(position == 2);
  tenon_generator_free(generator);
}

TEST_CASE("the C API compiles a function, and passes on its failure") {
  struct Counts {
    int runs = 0;
    bool reads = true;
  } counts;
  const tenon_function square = [](void* context, const tenon_tensor* const* inputs, tenon_tensor** results) {
    auto& [runs, reads] = *static_cast<Counts*>(context);
    ++runs;
    float value = 0;
    return reads ? tenon_copy_cast_to_host(inputs[0], &value, TENON_FLOAT32, 1, 0)
                 : tenon_matmul(inputs[0], inputs[0], results);
  };
  tenon_compiled* f = nullptr;
  REQUIRE(tenon_compile(square, &counts, 1, 1, 0, &f) == TENON_OK);
  const Handle x(make({{1, 2}, {3, 4}}));
  const std::array<tenon_tensor*, 1> handles{x};
  CHECK(tenon_compiled_call(f, handles.data(), Handle().place()) == TENON_VALUE_ERROR);
  CHECK(std::string(tenon_last_error()).starts_with("copyCastTo"));
  counts.reads = false;
  expectValues(call(tenon_compiled_call, f, handles.data()), {{7, 10}, {15, 22}});
  CHECK(tenon_compiled_call_into(f, handles.data(), handles.data()) == TENON_OK);
  expectValues(call(tenon_compiled_call, f, handles.data()), {{199, 290}, {435, 634}});
  CHECK(counts.runs == 2);
  tenon_compiled_free(f);
}

TEST_CASE("the C API runs an LSTM on a stream") {
  const Inputs in{sample({8, 3}), sample({8, 2}), sample({8}), sample({2, 5, 3})};
  const std::array<Handle, 4> handles{in[0], in[1], in[2], in[3]};
  const tenon_rnn_weights weights{handles[0], handles[1], handles[2], nullptr};
  tenon_rnn* rnn = nullptr;
  tenon_stream* stream = nullptr;
  Handle cell;
  REQUIRE(tenon_rnn_create(TENON_CELL_LSTM, &weights, 1, TENON_DIRECTION_BACKWARD, TENON_ORDER_BATCH_TIME_FEATURES,
                           &rnn) == TENON_OK);
  REQUIRE(tenon_stream_create("mock", &stream) == TENON_OK);
  CHECK(tenon_stream_push(stream) == TENON_OK);
  CHECK(tenon_rnn_run(rnn, handles[3], nullptr, nullptr, Ints{5, 2}.data(), 2, nullptr, nullptr, cell.place()) ==
        TENON_OK);
  CHECK(tenon_stream_pop() == TENON_OK);
  expectStatus(tenon_stream_pop(), TENON_VALUE_ERROR, "no stream");
  tenon_stream_free(stream);
  tenon_rnn_free(rnn);
  const Rnn network(Cell::Lstm, {{in[0], in[1], in[2]}}, {Direction::Backward, SequenceOrder::BatchTimeFeatures});
  expectClose(cell.value(), network.finalState(in[3], {.lengths = {{5, 2}}}).cell.value(), 1e-5);
}

TEST_CASE("the C API adopts memory, and passes it through DLPack and a file") {
  std::array<float, 2> values{1.5, 2};
  int deletions = 0;
  const std::string path = programFolder() / "c-api.npz";
  {
    Handle adopted;
    Handle imported;
    DLManagedTensorVersioned* managed = nullptr;
    const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
    REQUIRE(tenon_wrap(values.data(), Ints{2}.data(), nullptr, 1, TENON_FLOAT32, "cpu", count, &deletions,
                       adopted.place()) == TENON_OK);
    REQUIRE(tenon_to_dlpack(adopted, -1, &managed) == TENON_OK);
    REQUIRE(tenon_from_dlpack(managed, imported.place()) == TENON_OK);
    values[1] = 3;
    REQUIRE(tenon_save(path.c_str(), std::array{"x"}.data(), imported.place(), 1, nullptr) == TENON_OK);
  }
  CHECK(deletions == 1);
  tenon_file* file = nullptr;
  const char* const* names = nullptr;
  std::size_t count = 0;
  REQUIRE(tenon_file_open(path.c_str(), &file) == TENON_OK);
  REQUIRE(tenon_file_names(file, &names, &count) == TENON_OK);
  REQUIRE(count == 1);
  expectSame(call(tenon_file_load, file, names[0], TENON_SAME_DTYPE, "mock"), make({1.5, 3}));
  tenon_file_free(file);
  std::filesystem::remove(path);
}

TEST_CASE("the C API's failures are statuses with a message, and write no result") {
  const Handle x(make({1, 2}));
  tenon_tensor* result = nullptr;
  tenon_file* file = nullptr;
  expectStatus(tenon_matmul(x, Handle(make({1})), &result), TENON_SHAPE_ERROR, "inner sizes differ");
  expectStatus(tenon_bitwise_invert(x, &result), TENON_DTYPE_ERROR, "float32");
  expectStatus(tenon_select(x, 0, 2, &result), TENON_INDEX_ERROR, "2");
  expectStatus(tenon_exp(nullptr, &result), TENON_VALUE_ERROR, "null");
  expectStatus(tenon_exp(x, nullptr), TENON_VALUE_ERROR, "null");
  expectStatus(tenon_to(x, nullptr, 256, &result), TENON_VALUE_ERROR, "256");
  expectStatus(tenon_to(x, "tpu", TENON_INT8, &result), TENON_DEVICE_ERROR, "tpu");
  expectStatus(tenon_full(Ints{1LL << 50}.data(), 1, 0, TENON_INT8, "cpu", &result), TENON_OUT_OF_MEMORY_ERROR,
               "bytes");
  expectStatus(tenon_file_open("absent.npy", &file), TENON_FILE_ERROR, "absent.npy");
  CHECK(result == nullptr);
}

}  // namespace
}  // namespace tenon::test
