#include <zlib.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include <tenon/backend/mutex.hpp>

#include "io/formats.hpp"
#include "io/npy_header.hpp"
#include "io/zip.hpp"
#include "io/zip_names.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr std::uint64_t kBestDeflation = 1032;  // No deflate stream grows by more.

/// What the archive's directory says of a member.
struct MemberInfo {
  mz_uint index;
  std::string name;
  std::uint64_t size;
  std::uint64_t compressedSize;
  std::uint32_t checksum;
  int method;
  bool isEncrypted;
};

struct Archive {
  explicit Archive(InputFile input) : file(std::move(input)) {
    zip.get()->m_pRead = read;
    zip.get()->m_pIO_opaque = this;
    check(mz_zip_reader_init(zip.get(), file.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY));
  }

  MemberInfo info(mz_uint index) {
    mz_zip_archive_file_stat stat;
    check(mz_zip_reader_file_stat(zip.get(), index, &stat));
    std::string name(mz_zip_reader_get_filename(zip.get(), index, nullptr, 0), '\0');  // `stat` cuts a long one short.
    name.resize(mz_zip_reader_get_filename(zip.get(), index, name.data(), static_cast<mz_uint>(name.size())) - 1);
    std::ranges::replace(name, '\0', ' ');
    return {index,         decodedZipName(name),           stat.m_uncomp_size, stat.m_comp_size, stat.m_crc32,
            stat.m_method, stat.m_is_encrypted != MZ_FALSE};
  }

  InputFile file;
  backend::Mutex mutex;
  Zip zip;

 private:
  static std::size_t read(void* self, mz_uint64 offset, void* data, std::size_t bytes) noexcept {
    auto& archive = *static_cast<Archive*>(self);
    const auto size = static_cast<mz_uint64>(archive.file.size());
    if (offset > size || bytes > size - offset) return 0;
    const bool isRead = archive.zip.attempt(
        [&] { archive.file.read(data, static_cast<std::int64_t>(offset), static_cast<std::int64_t>(bytes)); });
    return isRead ? bytes : 0;
  }

  void check(mz_bool succeeded) {
    if (succeeded == MZ_FALSE) file.refuse("the zip archive is truncated or damaged: {}", zip.takeError());
  }
};

/// One pass over one member.
class Member {
 public:
  Member(std::shared_ptr<Archive> archive, MemberInfo info) : archive_(std::move(archive)), info_(std::move(info)) {}
  ~Member() {
    const std::scoped_lock lock(archive_->mutex);
    if (stream_ != nullptr) mz_zip_reader_extract_iter_free(stream_);
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  /// Each read starts where the last ended.
  void read(std::byte* data, std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    const std::scoped_lock lock(archive_->mutex);
    mz_zip_archive* const zip = archive_->zip.get();
    mz_zip_clear_last_error(zip);
    // miniz passes stored bytes on unchecked, and zlib takes their checksum four times as fast.
    const bool isStored = info_.method == 0;
    if (stream_ == nullptr)
      stream_ = mz_zip_reader_extract_iter_new(zip, info_.index, isStored ? MZ_ZIP_FLAG_COMPRESSED_DATA : 0);
    if (stream_ == nullptr) refuse("it cannot be opened");
    expect(data, bytes, bytes);
    if (isStored) checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(data), bytes);
    if (std::cmp_less(offset + bytes, info_.size)) return;

    std::byte spare{};
    expect(&spare, 1, 0);
    if ((isStored ? checksum_ : stream_->file_crc32) != info_.checksum) refuse("CRC error");
  }

 private:
  void expect(std::byte* data, std::size_t asked, std::size_t expected) {
    const std::size_t given = mz_zip_reader_extract_iter_read(stream_, data, asked);
    if (stream_->status < TINFL_STATUS_DONE) refuse("its deflate stream is invalid");
    if (given != expected) refuse("its size is not what the archive says");
  }

  /// With miniz's own reason, if it has one.
  [[noreturn]] void refuse(std::string_view reason) {
    archive_->file.refuse("its member {} is damaged: {}", info_.name, archive_->zip.takeError(reason));
  }

  std::shared_ptr<Archive> archive_;
  MemberInfo info_;
  mz_zip_reader_extract_iter_state* stream_ = nullptr;
  uLong checksum_ = 0;
};

Stored open(const std::shared_ptr<Archive>& archive, const MemberInfo& info) {
  const InputFile& file = archive->file;
  const bool isDeflated = info.method == MZ_DEFLATED;
  if ((!isDeflated && info.method != 0) || info.isEncrypted) {
    file.refuse("its member {} is encrypted, or is neither stored nor deflated", info.name);
  }
  if (std::cmp_greater(info.compressedSize, file.size()) ||
      info.size > info.compressedSize * (isDeflated ? kBestDeflation : 1)) {
    file.refuse("its member {} claims {} bytes, which is more than the file can hold", info.name, info.size);
  }
  const auto read = std::bind_front(&Member::read, std::make_shared<Member>(archive, info));
  return readNpyHeader({fmt::format("{} in {}", info.name, file.name()), static_cast<std::int64_t>(info.size), read});
}

}  // namespace

Contents readNpz(const InputFile& file) {
  const auto archive = std::make_shared<Archive>(file);
  Contents contents{FileFormat::Npz, file.name()};
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(archive->zip.get()); ++i) {
    const MemberInfo info = archive->info(i);
    std::string_view name = info.name;
    if (name.ends_with("data.pkl")) refuseCheckpoint(file);
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;  // What a desktop adds on zipping a folder.
    if (name.ends_with(kEnding)) name.remove_suffix(kEnding.size());
    if (!contents.tensors.emplace(name, [archive, info] { return open(archive, info); }).second) {
      file.refuse("the name '{}' occurs twice", name);
    }
  }
  return contents;
}

}  // namespace tenon::io
