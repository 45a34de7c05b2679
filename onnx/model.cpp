#include <fstream>
#include <sstream>

#include <tenon/backend/plan_cache.hpp>

#include "onnx/inputs.hpp"
#include "onnx/interpreter.hpp"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostPlans = 16;

Program load(const std::string& name, std::istream& bytes, const std::optional<file::Folder>& folder) try {
  return link(file::read(bytes, folder));
} catch (const Error& error) {
  rethrowAt(name, error);
}

Program load(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);  // Refuses a pipe, which opening would wait on.
  if (error) fail<FileError>("{}: cannot read it: {}", path.string(), error.message());
  if (size > INT32_MAX)
    fail<FileError>("{}: it has {} bytes, and ONNX keeps what is past 2 GiB in external data", path.string(), size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail<FileError>("{}: cannot read it: {}", path.string(), std::generic_category().message(errno));
  return load(path.string(), stream, file::Folder{path.parent_path(), fs::canonical(path).parent_path()});
}

}  // namespace

class Model::Runner {
 public:
  Runner(const std::string& name, Program loaded, Device where) : program(std::move(loaded)), device(where) {
    if (const auto& reasons = program.summary.unsupported; !reasons.empty()) {
      fail<UnsupportedError>("{}: Tenon cannot run it:\n  {}", name, fmt::join(reasons, "\n  "));
    }
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    const InputSet steering = locked([&] { return steering_; });
    backend::PlanKey key;
    std::vector<Tensor> computed;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& input = inputs[i];
      key.push_back(input.defined() ? input.rank() : -1);
      if (!input.defined()) continue;
      key.insert(key.end(), input.shape().begin(), input.shape().end());
      key.insert(key.end(), {static_cast<std::int64_t>(input.dtype()), steers(steering, i, input) ? 1 : 0});
      if (steers(steering, i, input)) {
        key.resize(key.size() + input.size());
        input.copyCastTo(key.data() + key.size() - input.size(), input.dtype(), input.size());
      } else {
        computed.push_back(input.device() == device ? input.contiguous() : input.to(device));
      }
    }
    const auto none = [] { return nullptr; };
    if (const auto plan = locked([&] { return plans_.get(key, none); })) return runByPlan(*plan, computed);

    Outcome outcome = runAndPlan(program, device, valuesOf(inputs, computed, steering));
    const std::scoped_lock lock(mutex_);
    steering_ |= outcome.steering;
    plans_.get(key, none) = outcome.plan;
    return std::move(outcome.outputs);
  }

  const Program program;
  const Device device;

 private:
  static bool maySteer(std::size_t index, const Tensor& input) {
    return index < InputSet().size() && input.size() <= kMostSteeringValues;
  }
  static bool steers(const InputSet& steering, std::size_t index, const Tensor& input) {
    return maySteer(index, input) && steering[index];
  }

  static std::vector<Value> valuesOf(const std::vector<Tensor>& inputs, const std::vector<Tensor>& computed,
                                     const InputSet& steering) {
    std::vector<Value> values(inputs.size());
    for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined()) continue;
      if (steers(steering, i, inputs[i])) {
        values[i] = {Value::Level::Planned, std::make_shared<Known>(inputs[i].to("cpu"))};
      } else {
        const bool isSmall = maySteer(i, inputs[i]);
        values[i] = {Value::Level::Computed, {}, computed[next++], isSmall ? InputSet().set(i) : InputSet(), !isSmall};
      }
    }
    return values;
  }

  template <class F>
  std::invoke_result_t<F> locked(const F& f) {
    const std::scoped_lock lock(mutex_);
    return f();
  }

  std::mutex mutex_;
  InputSet steering_;  // The inputs whose values some run has needed on the host.
  backend::PlanCache<std::shared_ptr<const Plan>> plans_{kMostPlans};
};

Summary summarize(const fs::path& path) { return load(path).summary; }

Model::Model(const fs::path& path, Device device)
    : Model(std::make_shared<Runner>(path.string(), load(path), device)) {}

Model Model::fromMemory(std::span<const std::byte> bytes, Device device, const std::optional<fs::path>& folder) {
  const std::string name = "the model in memory";
  std::istringstream stream(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  return Model(std::make_shared<Runner>(
      name, load(name, stream, folder ? std::optional(file::Folder{*folder}) : std::nullopt), device));
}

const Summary& Model::summary() const noexcept { return runner_->program.summary; }
Device Model::device() const noexcept { return runner_->device; }

Tensors Model::run(const Tensors& inputs) const {
  std::vector<Tensor> results = runner_->run(checkedInputs(summary().inputs, inputs));
  Tensors outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs.emplace(summary().outputs[i].name, std::move(results[i]));
  return outputs;
}

}  // namespace tenon::onnx
