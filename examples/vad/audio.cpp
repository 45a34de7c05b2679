#include "vad/audio.hpp"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace vad {
namespace {

constexpr int kLowestRate = 4000;

/// libsndfile reads a short WAV file to its end without complaint, so the size that it declares is checked here.
bool promisesMore(SNDFILE* file, const std::filesystem::path& path) {
  constexpr unsigned kUnknownSize = 0x7FFF0000;  // From here up: what a program writes when it streams to a pipe.
  constexpr unsigned kMinHeader = 44;
  SF_CHUNK_INFO chunk{.id = "data", .id_size = 4, .datalen = 0, .data = nullptr};
  const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file, &chunk);
  return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR && chunk.datalen < kUnknownSize &&
         is_regular_file(path) && chunk.datalen + kMinHeader > file_size(path);
}

/// A recorder that is killed leaves a header that counts none of its last samples, and libsndfile stops where the
/// header says. So this looks at what comes next in `stream`, which in a sound file is padding or a named chunk.
bool hasUncountedSamples(std::FILE* stream, int format) {
  constexpr std::array kCounted{SF_FORMAT_WAV,  SF_FORMAT_WAVEX, SF_FORMAT_RF64, SF_FORMAT_W64,
                                SF_FORMAT_AIFF, SF_FORMAT_CAF,   SF_FORMAT_AU};
  if (std::ranges::count(kCounted, format & SF_FORMAT_TYPEMASK) == 0) return false;
  int first = 0;
  while (first == 0) first = std::getc(stream);
  std::array<unsigned char, 8> start{static_cast<unsigned char>(first)};
  if (first == EOF || std::fread(&start[1], start.size() - 1, 1, stream) != 1) return false;
  const auto isNamePart = [](unsigned char c) { return std::isalnum(c) != 0 || c == ' ' || c == '_' || c == '('; };
  return !std::all_of(start.begin(), start.begin() + 3, isNamePart);  // ID3 tags have names of three letters.
}

/// The next few thousand frames, mixed down. It is empty at the end.
std::vector<float> readMono(SNDFILE* file, int channels) {
  constexpr sf_count_t kFrames = 4096;
  std::vector<float> block(kFrames * channels);
  std::vector<float> mono(sf_readf_float(file, block.data(), kFrames));
  for (auto frame = block.begin(); float& sample : mono) {
    sample = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
    frame += channels;
  }
  return mono;
}

class Resampler {
 public:
  Resampler(double from, double to) : ratio_(to / from) {
    if (from == to) return;
    soxr_error_t error = nullptr;
    state_.reset(soxr_create(from, to, 1, &error, nullptr, nullptr, nullptr));
    check(error);
  }

  /// Appends what `samples` give. No samples mean the end, and give what the filter still holds.
  void convert(const std::vector<float>& samples, std::vector<float>& results) {
    if (!state_) {
      results.insert(results.end(), samples.begin(), samples.end());
      return;
    }
    const std::size_t start = results.size();
    const double most = soxr_delay(state_.get()) + static_cast<double>(samples.size()) * ratio_;
    results.resize(start + static_cast<std::size_t>(most) + 2);
    std::size_t made = 0;
    check(soxr_process(state_.get(), samples.empty() ? nullptr : samples.data(), samples.size(), nullptr,
                       &results[start], results.size() - start, &made));
    results.resize(start + made);
  }

 private:
  static void check(soxr_error_t error) {
    if (error != nullptr) throw std::runtime_error(std::string("cannot resample: ") + error);
  }

  double ratio_;
  std::unique_ptr<soxr, decltype(&soxr_delete)> state_{nullptr, soxr_delete};
};

}  // namespace

void readAudio(const std::filesystem::path& path, int rate, std::size_t piece, const Listener& listener) {
  const auto refuse = [&](const std::string& reason) { throw std::runtime_error(path.string() + ": " + reason); };
  SF_INFO info{};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(
      std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rbe"), std::fclose);
  if (!stream) refuse("cannot read it as audio: " + std::generic_category().message(errno));
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open_fd(fileno(stream.get()), SFM_READ, &info, SF_FALSE),
                                                           sf_close);
  if (!file) refuse(std::string("cannot read it as audio: ") + sf_strerror(nullptr));
  if (info.samplerate < kLowestRate) refuse("its sample rate is below " + std::to_string(kLowestRate) + " Hz");

  Resampler resampler(info.samplerate, rate);
  std::vector<float> pending;
  sf_count_t frames = 0;
  for (bool hasEnded = false; !hasEnded;) {
    const std::vector<float> mono = readMono(file.get(), info.channels);
    if (!std::ranges::all_of(mono, [](float sample) { return std::isfinite(sample); }))
      refuse("it holds NaN or infinity");
    frames += std::ssize(mono);
    hasEnded = mono.empty();
    resampler.convert(mono, pending);
    for (; pending.size() >= piece; pending.erase(pending.begin(), pending.begin() + piece))
      listener({pending.data(), piece});
  }
  const bool knowsLength = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX;
  if (sf_error(file.get()) != SF_ERR_NO_ERROR || promisesMore(file.get(), path) ||
      (knowsLength && frames < info.frames)) {
    refuse("it is truncated or damaged: its audio ends after " + std::to_string(frames) + " samples");
  }
  if (hasUncountedSamples(stream.get(), info.format)) {
    refuse("its header counts " + std::to_string(frames) +
           " samples and more follow, as when a recorder is stopped before it can finish; `sox --ignore-length` mends "
           "that");
  }
  if (!pending.empty()) listener(pending);
}

}  // namespace vad
