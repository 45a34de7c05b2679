#include "target.hpp"

void tenon::fuzz::tryInput(std::span<const std::byte> bytes) {
  const TensorFile file = TensorFile::fromMemory(bytes);
  if (file.format() != FileFormat::TENON_FORMAT) return;  // That is another target's.
  for (const std::string& name : file.names()) {
    const TensorInfo info = file.info(name);
    const Tensor stored = file.load(name);
    expect(stored.shape() == info.shape && stored.dtype() == info.dtype, "a tensor is not as its header says");
    const Tensor widened = file.load(name, {.dtype = DType::Float64});
    expect(allClose(widened, stored, {.equalNan = true}), "a load that casts gives other values");
  }
}
