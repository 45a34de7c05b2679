#include <cstring>
#include <fstream>

#include "onnx/runner.hpp"
#include "onnx/warm_up.hpp"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

/// The file stays open, so all of the model comes from one version of it, even if it is replaced meanwhile. Its
/// external data is opened anew for each read.
file::Source sourceOf(const fs::path& path) {
  std::error_code error;
  static_cast<void>(fs::file_size(path, error));  // Refuses a pipe, which opening would wait on.
  if (error) fail<FileError>("cannot read it: {}", error.message());
  const auto stream = std::make_shared<std::ifstream>(path, std::ios::binary | std::ios::ate);
  if (!*stream) fail<FileError>("cannot read it: {}", std::generic_category().message(errno));
  const auto read = [stream](void* to, std::int64_t offset, std::int64_t count) {
    if (!stream->seekg(offset).read(static_cast<char*>(to), count))
      fail<FileError>("cannot read it: it has been cut short, or its disk has failed");
  };
  return {std::make_shared<const ByteSource>(stream->tellg(), read),
          file::DataDirectory{path.parent_path(), fs::canonical(path, error).parent_path()}};
}

file::Source sourceOf(std::span<const std::byte> bytes, const std::optional<fs::path>& folder) {
  const auto read = [bytes](void* to, std::int64_t offset, std::int64_t count) {
    std::memcpy(to, bytes.data() + offset, static_cast<std::size_t>(count));
  };
  return {std::make_shared<const ByteSource>(std::ssize(bytes), read),
          folder ? std::optional(file::DataDirectory{*folder}) : std::nullopt};
}

/// Nothing of the parsed file outlives this call, so a weight goes as soon as a pass has replaced it.
Program read(const file::Source& source, const ModelOptions& options) { return link(file::parse(source), options); }

/// Calls `load`, and names the model in any error.
template <class Load>
auto loading(const std::string& name, const Load& load) try {
  return load();
} catch (const Error& error) {
  rethrowAt(name, error);
} catch (const std::bad_alloc&) {
  fail<OutOfMemoryError>("{}: out of memory while loading it", name);
}

}  // namespace

Summary summarize(const fs::path& path) {
  return loading(path.string(), [&] { return read(sourceOf(path), {}).summary; });
}

Model::Model(const fs::path& path, Device device, const ModelOptions& options) {
  loading(path.string(), [&] {
    const ExactScope mode(options.exact || isExact());
    runner_ = std::make_shared<Runner>(read(sourceOf(path), options), device, options);
    warmUp(*this, options.warmUp);
  });
}

Model Model::fromMemory(std::span<const std::byte> bytes, Device device, const std::optional<fs::path>& folder,
                        const ModelOptions& options) {
  return loading("the model in memory", [&] {
    const ExactScope mode(options.exact || isExact());
    Model model(std::make_shared<Runner>(read(sourceOf(bytes, folder), options), device, options));
    warmUp(model, options.warmUp);
    return model;
  });
}

const Summary& Model::summary() const noexcept { return runner_->summary(); }
Device Model::device() const noexcept { return runner_->device(); }

Tensors Model::run(const Tensors& inputs, const RunOptions& options) const {
  return runner_->run(inputs, {}, options, /*onlyTensors=*/true).tensors;
}

Values Model::runValues(const Values& inputs, const RunOptions& options) const {
  return runner_->run(inputs.tensors, inputs.sequences, options, /*onlyTensors=*/false);
}

}  // namespace tenon::onnx
