#include <algorithm>
#include <cstdint>
#include <ctime>
#include <utility>

#include "io/formats.hpp"
#include "io/npy_header.hpp"
#include "io/output_file.hpp"
#include "io/zip.hpp"
#include "io/zip_names.hpp"

namespace tenon::io {
namespace {

/// A tensor as an npy file, made piece by piece as it is read in order.
class NpySource {
 public:
  NpySource(const std::string& name, const DeferredTensor& tensor, const Progress& progress)
      : deferred_(tensor),
        progress_(progress),
        piece_(formatNpyHeader(name, tensor.info)),
        size_(std::ssize(piece_) + bytesOf(tensor.info)) {}

  [[nodiscard]] std::int64_t size() const { return size_; }

  void read(std::byte* data, std::int64_t offset, std::int64_t bytes) {
    for (const std::int64_t end = offset + bytes; offset < end;) {
      if (offset == start_ + std::ssize(piece_)) fetchNext();
      const std::int64_t count = std::min(end, start_ + std::ssize(piece_)) - offset;
      data = std::copy_n(reinterpret_cast<const std::byte*>(piece_.data()) + (offset - start_), count, data);
      offset += count;
    }
  }

 private:
  void fetchNext() {
    if (!tensor_.defined()) tensor_ = deferred_.make();
    const std::int64_t item = itemSize(tensor_.dtype());
    const std::int64_t count = std::min((std::int64_t{8} << 20) / item, tensor_.size() - fetched_);
    start_ += std::ssize(piece_);
    piece_.resize(static_cast<std::size_t>(count * item));
    tensor_.copyCastTo(piece_.data(), tensor_.dtype(), count, std::exchange(fetched_, fetched_ + count));
    if (progress_) progress_(count * item);
  }

  const DeferredTensor& deferred_;
  const Progress& progress_;
  std::string piece_;
  std::int64_t size_;
  std::int64_t start_ = 0;    // Of the piece, in the file.
  std::int64_t fetched_ = 0;  // In elements.
  Tensor tensor_;
};

class NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& path) : path_(path.string()), file_(path) {
    zip_.get()->m_pWrite = writeArchive;
    zip_.get()->m_pIO_opaque = this;
    check(mz_zip_writer_init(zip_.get(), 0));
  }

  void add(const std::string& name, NpySource& source, bool compress) {
    source_ = &source;
    name_ = name + ".npy";
    // miniz refuses a name that starts with a slash, as ONNX's often do. It looks before it writes anything.
    firstLetter_ = std::exchange(name_[0], '_');
    // A member just under 4 GiB may deflate to more than that, which miniz would write without zip64.
    const bool mayOverflow = source.size() < UINT32_MAX && source.size() + source.size() / 256 >= UINT32_MAX;
    const mz_uint level = compress && !mayOverflow ? 6 : 0;  // NumPy's.
    const std::time_t now = std::time(nullptr);
    check(mz_zip_writer_add_read_buf_callback(zip_.get(), name_.c_str(), readMember, this, source.size(), &now, nullptr,
                                              0, level | MZ_ZIP_FLAG_WRITE_HEADER_SET_SIZE, nullptr, 0, nullptr, 0));
  }

  void commit() {
    check(mz_zip_writer_finalize_archive(zip_.get()));
    file_.commit();
  }

 private:
  static std::size_t writeArchive(void* self, mz_uint64 offset, const void* data, std::size_t bytes) noexcept {
    auto& writer = *static_cast<NpzWriter*>(self);
    if (!writer.name_.empty()) writer.name_[0] = writer.firstLetter_;
    const bool isWritten = writer.zip_.attempt([&] {
      if (std::exchange(writer.position_, offset + bytes) != offset)
        writer.file_.seek(static_cast<std::int64_t>(offset));
      writer.file_.write({static_cast<const char*>(data), bytes});
    });
    return isWritten ? bytes : 0;
  }

  static std::size_t readMember(void* self, mz_uint64 offset, void* data, std::size_t room) noexcept {
    auto& writer = *static_cast<NpzWriter*>(self);
    const auto start = static_cast<std::int64_t>(offset);
    const std::int64_t bytes = std::min(static_cast<std::int64_t>(room), writer.source_->size() - start);
    const bool isRead = writer.zip_.attempt([&] { writer.source_->read(static_cast<std::byte*>(data), start, bytes); });
    return isRead ? bytes : room + 1;  // To miniz, 0 is the end and too much is an error.
  }

  void check(mz_bool succeeded) {
    if (succeeded == MZ_FALSE) fail<FileError>(path_, "cannot write it: {}", zip_.takeError());
  }

  std::string path_;
  OutputFile file_;
  mz_uint64 position_ = 0;
  Zip zip_;
  // Of the member that is being added.
  NpySource* source_ = nullptr;
  std::string name_;
  char firstLetter_ = 0;
};

}  // namespace

void writeNpz(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options) {
  NpzWriter writer(path);
  for (const auto& [name, tensor] : tensors) {  // Any refusal comes before the first tensor is made.
    if (name.find('\0') != std::string::npos) fail<ValueError>("save", "a name in an npz file cannot hold a zero byte");
    if (!isUtf8(name)) fail<FileError>(path.string(), "cannot write it: the name {:?} is not UTF-8", name);
    static_cast<void>(formatNpyHeader(name, tensor.info));
  }
  for (const auto& [name, tensor] : tensors) {
    NpySource source(name, tensor, options.progress);
    writer.add(name, source, options.compress);
  }
  writer.commit();
}

}  // namespace tenon::io
