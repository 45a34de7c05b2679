#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <vector>

#include <tenon/kernels/sort.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

/// The index breaks ties, so any sort is stable.
struct SortEntry {
  std::uint64_t key;
  std::int64_t index;

  [[nodiscard]] bool operator<(const SortEntry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// For entries that are in the order of their indices. It passes over the bytes that all keys share.
void radixSort(std::vector<SortEntry>& entries, std::vector<SortEntry>& spare) {
  std::uint64_t differing = 0;
  for (const SortEntry& entry : entries) differing |= entry.key ^ entries.front().key;
  spare.resize(entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xFF) == 0) continue;
    std::array<std::size_t, 256> places{};
    for (const SortEntry& entry : entries) ++places[entry.key >> shift & 0xFF];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
    for (const SortEntry entry : entries) spare[places[entry.key >> shift & 0xFF]++] = entry;
    entries.swap(spare);
  }
}

/// The first `k` in order of the elements that it is offered, which come by rising index.
class Leaders {
 public:
  Leaders(std::int64_t k, std::int64_t length)
      : k_(k),
        sortsAll_(k > kMaxSorted && 8 * k > length),
        entries_(sortsAll_         ? length
                 : k <= kMaxSorted ? k
                                   : 2 * k) {}

  /// How many of a row's first elements go straight into `entries()`, before `start()`.
  [[nodiscard]] std::int64_t capacity() const { return std::ssize(entries_); }
  [[nodiscard]] SortEntry* entries() { return entries_.data(); }

  [[gnu::noinline]] void start() {
    count_ = capacity();
    if (sortsAll_) return radixSort(entries_, spare_);
    if (k_ > kMaxSorted) return dropLosers();
    std::ranges::sort(entries_, std::less());
  }

  /// Nothing that comes after it in the order can lead.
  [[nodiscard]] const SortEntry& bar() const { return entries_[k_ - 1]; }

  /// For one that comes before the bar.
  [[gnu::noinline]] void add(SortEntry entry) {
    if (k_ > kMaxSorted) {
      entries_[count_++] = entry;
      if (count_ == capacity()) dropLosers();
      return;
    }
    std::int64_t place = k_ - 1;
    for (; place > 0 && entry.key < entries_[place - 1].key; --place) entries_[place] = entries_[place - 1];
    entries_[place] = entry;
  }

  [[gnu::noinline]] void finish(std::int64_t* indices) {
    if (k_ > kMaxSorted && !sortsAll_) {
      dropLosers();
      std::sort(entries_.begin(), entries_.begin() + k_);
    }
    for (std::int64_t i = 0; i < k_; ++i) indices[i] = entries_[i].index;
  }

 private:
  /// So many are kept in order. More pile up behind the first `k`, and are thinned out now and then.
  static constexpr std::int64_t kMaxSorted = 64;

  void dropLosers() {
    if (count_ > k_) std::nth_element(entries_.begin(), entries_.begin() + k_ - 1, entries_.begin() + count_);
    count_ = k_;
  }

  std::int64_t k_;
  bool sortsAll_;
  std::vector<SortEntry> entries_;
  std::vector<SortEntry> spare_;
  std::int64_t count_ = 0;
};

/// Whether a value may come before `bar`. It is cheaper than the keys, vectorises, and leaves NaN to them.
template <bool Descending, class T>
bool mayLead(T value, T bar) {
  using C = kernels::Compute<T>;
  return Descending ? !(cast<C>(value) <= cast<C>(bar)) : !(cast<C>(value) >= cast<C>(bar));
}

template <bool Descending, class T>
void offerRow(Leaders& leaders, const T* values, std::int64_t length) {
  constexpr std::int64_t kBlock = 32;
  for (std::int64_t i = 0; i < leaders.capacity(); ++i)
    leaders.entries()[i] = {kernels::sortKey(values[i], Descending), i};
  leaders.start();
  T bar = values[leaders.bar().index];
  for (std::int64_t first = leaders.capacity(); first < length; first += kBlock) {
    if (first + kBlock <= length) {
      int hits = 0;
#pragma GCC unroll 1  // Unrolled before it is vectorised, it would stay scalar.
      for (std::int64_t i = 0; i < kBlock; ++i) hits += mayLead<Descending>(values[first + i], bar) ? 1 : 0;
      if (hits == 0) continue;
    }
    for (std::int64_t i = first; i < std::min(first + kBlock, length); ++i) {
      if (!mayLead<Descending>(values[i], bar)) continue;
      const std::uint64_t key = kernels::sortKey(values[i], Descending);
      if (key >= leaders.bar().key) continue;
      leaders.add({key, i});
      bar = values[leaders.bar().index];
    }
  }
}

template <class T>
bool argsort(Context& /*context*/, Tensor& indices, const Tensor& x, bool descending) {
  if (backend::isDryRun()) return true;
  const std::int64_t length = x.size(1);
  const std::int64_t k = indices.size(1);
  const auto offer = descending ? offerRow<true, T> : offerRow<false, T>;
  backend::parallelFor(x.size(0), backend::ceilDiv(kGrain / 8, length), [&](std::int64_t begin, std::int64_t end) {
    Leaders leaders(k, length);
    for (std::int64_t row = begin; row < end; ++row) {
      offer(leaders, backend::data<const T>(x) + row * length, length);
      leaders.finish(backend::data<std::int64_t>(indices) + row * k);
    }
  });
  return true;
}

const backend::Startup sortStartup([] {
  kernels::registerEach<kernels::Argsort, Domain::All>(kName, []<class T>() { return argsort<T>; });
});

}  // namespace
}  // namespace tenon::cpu
