#include <tenon/io/dlpack.hpp>
#include <tenon/io/save.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

struct tenon_file {
  explicit tenon_file(const TensorFile& file) : value(file), names(file.names()) {
    for (const std::string& name : names) pointers.push_back(name.c_str());
    for (const auto& entry : value.metadata()) keys.push_back(entry.first.c_str());
  }

  TensorFile value;
  std::vector<std::string> names;
  std::vector<const char*> pointers;
  std::vector<const char*> keys;
};

namespace {

SaveOptions saveOptionsOf(const tenon_save_options* given) {
  if (given == nullptr) return {};
  SaveOptions options{.compress = given->compress};
  if (given->shard_bytes != 0) options.shardBytes = given->shard_bytes;
  const auto values = list(given->metadata_values, given->metadata_count);
  for (const char* key : list(given->metadata_keys, given->metadata_count)) {
    if (!options.metadata.emplace(required(key), required(values[options.metadata.size()])).second)
      throw ValueError(std::string("save: the key '") + key + "' occurs twice");
  }
  return options;
}

}  // namespace

tenon_status tenon_file_open(const char* path, tenon_file** result) {
  return give(result, [&] { return TensorFile(required(path)); });
}

tenon_status tenon_file_from_memory(const void* bytes, size_t size, tenon_file** result) {
  return give(result, [&] { return TensorFile::fromMemory(list(static_cast<const std::byte*>(bytes), size)); });
}

void tenon_file_free(tenon_file* file) { delete file; }

tenon_status tenon_file_names(const tenon_file* file, const char* const** names, size_t* count) {
  return attempt([&] { giveNames(required(file)->pointers, names, count); });
}

tenon_status tenon_file_metadata_keys(const tenon_file* file, const char* const** keys, size_t* count) {
  return attempt([&] { giveNames(required(file)->keys, keys, count); });
}

tenon_status tenon_file_metadata(const tenon_file* file, const char* key, const char** value) {
  return attempt([&] {
    const Metadata& metadata = of(file).metadata();
    const auto found = metadata.find(required(key));
    *required(value) = found != metadata.end() ? found->second.c_str() : nullptr;
  });
}

tenon_status tenon_file_load(const tenon_file* file, const char* name, tenon_dtype dtype, const char* device,
                             tenon_tensor** result) {
  return give(result, [&] { return of(file).load(required(name), {dtypeUnlessSame(dtype), deviceNamed(device)}); });
}

tenon_status tenon_file_quantization(const tenon_file* file, const char* name, const char** type) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
  return attempt([&] { *required(type) = of(file).quantization(required(name)).data(); });
}

tenon_status tenon_file_load_quantized(const tenon_file* file, const char* name, const char* device,
                                       tenon_quantized_matrix** result) {
  return give(result, [&] { return of(file).loadQuantized(required(name), deviceNamed(device)); });
}

tenon_status tenon_save(const char* path, const char* const* names, const tenon_tensor* const* tensors, size_t count,
                        const tenon_save_options* options) {
  return attempt([&] { save(required(path), byName("save", names, tensors, count), saveOptionsOf(options)); });
}

tenon_status tenon_load_raw(const char* path, const int64_t* shape, size_t rank, tenon_dtype stored, tenon_dtype dtype,
                            const char* device, tenon_tensor** result) {
  return give(result, [&] {
    return loadRaw(std::filesystem::path(required(path)), dims(shape, rank), dtypeOf(stored),
                   {dtypeUnlessSame(dtype), deviceNamed(device)});
  });
}

tenon_status tenon_save_raw(const char* path, const tenon_tensor* tensor) {
  return attempt([&] { saveRaw(required(path), of(tensor)); });
}

tenon_status tenon_dlpack_stream(const char* device, intptr_t* stream) {
  return attempt([&] { *required(stream) = dlpackStream(deviceNamed(device)).value_or(-1); });
}

tenon_status tenon_from_dlpack(struct DLManagedTensorVersioned* managed, tenon_tensor** result) {
  return attempt([&] {
    const Tensor tensor = fromDLPack(managed);
    giveAll({{required(result), tensor}});
  });
}

tenon_status tenon_to_dlpack(const tenon_tensor* tensor, intptr_t stream, struct DLManagedTensorVersioned** result) {
  return attempt([&] {
    required(result);
    *result = toDLPack(of(tensor), {stream});
  });
}
