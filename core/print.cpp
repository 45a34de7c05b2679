#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

#include <fmt/format.h>

#include <tenon/tensor.hpp>

#include "core/device_state.hpp"
#include "core/host_reader.hpp"
#include "core/recorder.hpp"

namespace tenon {
namespace {

// NumPy's default print options.
constexpr std::int64_t kThreshold = 1000;
constexpr std::int64_t kEdge = 3;
constexpr int kPrecision = 8;
constexpr std::size_t kLineWidth = 75;

using Words = std::vector<std::string>;

/// Copies the elements that are shown, and no others.
void fetchShown(const Tensor& from, Tensor to, int axis) {
  if (axis == from.rank()) return to.copyCast(from);
  if (from.size(axis) == to.size(axis)) return fetchShown(from, to, axis + 1);
  for (const Slice edge : {Slice{.stop = kEdge}, Slice{.start = -kEdge}}) {
    fetchShown(from.slice(axis, edge), to.slice(axis, edge), axis + 1);
  }
}

/// The fewest decimals, up to the precision, that read back as the same element.
int decimalsFor(double value, DType dtype, std::chars_format format) {
  int decimals = 0;
  for (std::array<char, 64> text{}; decimals < kPrecision; ++decimals) {
    double parsed = 0;
    std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), value, format, decimals).ptr, parsed);
    if (Scalar(parsed).fits(dtype) && Scalar(parsed).castTo(dtype).to<double>() == value) break;
  }
  return decimals;
}

Words formatFloats(const std::vector<double>& values, DType dtype) {
  double least = HUGE_VAL;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool scientific = most >= 1e8 || least < 1e-4 || most > 1e3 * least;
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;

  Words words;
  std::size_t fraction = 0;
  for (const double value : values) {
    const int decimals = decimalsFor(std::isfinite(value) ? value : 0, dtype, format);
    std::string word = scientific ? fmt::format("{:#.{}e}", value, decimals) : fmt::format("{:#.{}f}", value, decimals);
    if (std::isnan(value)) word = "nan";
    if (const std::size_t point = word.find('.'); point != std::string::npos) {
      const std::size_t end = std::min(word.find('e'), word.size());
      const std::size_t last = word.find_last_not_of('0', end - 1);
      word.erase(last + 1, end - last - 1);
      fraction = std::max(fraction, last - point);
    }
    words.push_back(std::move(word));
  }
  for (std::string& word : words) {
    const std::size_t point = word.find('.');
    const std::size_t end = std::min(word.find('e'), word.size());
    if (point != std::string::npos) word.insert(end, fraction - (end - point - 1), scientific ? '0' : ' ');
  }
  return words;
}

/// One word an element, all of one width.
Words formatElements(const Tensor& shown) {
  Words words;
  std::size_t width = 0;
  if (isFloat(shown.dtype())) {
    words = formatFloats(shown.toVector<double>(), shown.dtype());
  } else if (shown.dtype() == DType::Bool) {
    for (const bool value : shown.toVector<bool>()) words.emplace_back(value ? "True" : "False");
    width = shown.rank() > 0 ? 5 : 0;
  } else {
    detail::HostReader reader(shown);
    std::generate_n(std::back_inserter(words), shown.size(), [&] { return toString(reader.next()); });
  }
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

class Printer {
 public:
  Printer(const Shape& whole, const Tensor& shown)
      : whole_(whole), shown_(shown.shape()), words_(formatElements(shown)) {}

  std::string print() && {
    printAxis(0);
    return std::move(text_);
  }

 private:
  void printAxis(int axis) {
    if (axis == shown_.size()) {
      text_ += words_[next_++];
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i == kEdge && shown_[axis] < whole_[axis]) {
        separate(axis, 3);
        text_ += "...";
      }
      if (i > 0) separate(axis, words_[next_].size());
      printAxis(axis + 1);
    }
    text_ += ']';
  }

  /// Writes what comes between two items of `axis`, when the second starts with a word of `width`.
  void separate(int axis, std::size_t width) {
    const auto rank = static_cast<std::size_t>(shown_.size());
    const auto indent = static_cast<std::size_t>(axis) + 1;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (indent == rank && column + 1 + width + rank <= kLineWidth) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max<std::size_t>(rank - indent, 1), '\n').append(indent, ' ');
  }

  Shape whole_;
  Shape shown_;
  Words words_;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string toString(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  if (tensor.size() == 0) return "[]";
  detail::refuseWhileRecording("toString");
  Shape shape = tensor.shape();
  if (tensor.size() > kThreshold) {
    for (std::int64_t& extent : shape) extent = std::min(extent, 2 * kEdge);
  }
  const Tensor shown(shape, tensor.dtype(), detail::hostDevice());
  fetchShown(tensor, shown, 0);
  return Printer(tensor.shape(), shown).print();
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << toString(tensor); }

}  // namespace tenon
