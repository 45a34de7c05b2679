#include <tenon/io/save.hpp>

#include "commands.hpp"
#include "progress.hpp"

namespace tenon::cli {

void convert(const Conversion& conversion) {
  const Device device(conversion.device);
  const FileFormat format = formatFor(conversion.output);
  const TensorFile input(conversion.input);

  std::map<std::string, DeferredTensor> tensors;
  Progress progress;
  std::int64_t total = 0;  // Read and written.
  for (const std::string& name : input.names()) {
    const TensorInfo stored = input.info(name);
    const bool isKept = conversion.floatsOnly && !isFloat(stored.dtype);
    const TensorInfo info{stored.shape, isKept ? stored.dtype : conversion.dtype.value_or(stored.dtype)};
    tensors[name] = {info, [&, name, dtype = info.dtype] { return input.load(name, {dtype, device, progress}); }};
    total += bytesOf(stored) + bytesOf(info);
  }

  Meter meter(total);
  progress = meter.callback();
  const bool keepsMetadata = format == FileFormat::Safetensors || format == FileFormat::SafetensorsIndex;
  saveInTurn(conversion.output, tensors,
             {keepsMetadata ? input.metadata() : Metadata(), conversion.compress, conversion.shardBytes, progress});
  if (!keepsMetadata && !input.metadata().empty())
    fmt::print(stderr, "tenon: the metadata was left out, as only safetensors can store it\n");
}

}  // namespace tenon::cli
