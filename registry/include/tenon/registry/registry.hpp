#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include <tenon/export.hpp>

/// The `<slot, backend, key>` tables. A slot is a type that names a function signature:
///
///     struct Matmul {
///       static constexpr std::string_view name = "matmul";
///       using Signature = bool(Context&, Tensor& out, const Tensor& a, const Tensor& b);
///     };
///
/// A key is a small integer or enumerator: a dtype, for kernels and storage.
namespace tenon::registry {

using BackendId = std::size_t;
using Function = void (*)();

inline constexpr std::size_t kMaxBackends = 32;
inline constexpr std::size_t kMaxKeys = 16;

/// A backend exists once it has a function in this slot. Kernels may be registered for it before that.
inline constexpr std::string_view kBackendSlot = "backend";

template <class S>
concept Slot = std::is_function_v<typename S::Signature> && std::is_convertible_v<decltype(S::name), std::string_view>;

/// One slot's functions, by backend and key. A cell is written once, so reading needs no lock.
using Table = std::array<std::array<std::atomic<Function>, kMaxKeys>, kMaxBackends>;

/// The table of a slot, valid for the life of the process. If the name already stands for another
/// signature, the table is one that stays empty.
TENON_API const Table& table(std::string_view slot, std::string_view signature);

template <Slot S>
[[nodiscard]] const Table& tableOf() {
  // Not a guarded static: a child that was forked during its initialisation would wait for that for ever.
  static std::atomic<const Table*> known{nullptr};
  const Table* functions = known.load(std::memory_order_acquire);
  if (functions == nullptr) [[unlikely]] {
    known = functions = &table(S::name, typeid(typename S::Signature).name());
  }
  return *functions;
}

template <class Signature, class Key>
[[nodiscard]] Signature* at(const Table& functions, BackendId backend, Key key) {
  const Function found = functions[backend][static_cast<std::size_t>(key)].load(std::memory_order_acquire);
  return reinterpret_cast<Signature*>(found);
}

/// What `backend` registered in slot `S` under `key`, or null.
template <Slot S, class Key = int>
[[nodiscard]] typename S::Signature* find(BackendId backend, Key key = {}) {
  return at<typename S::Signature>(tableOf<S>(), backend, key);
}

/// One registration. Its strings must live as long as the process.
struct Entry {
  const char* slot;
  const char* signature;
  const char* backend;
  std::size_t key;
  Function function;
};

/// What one program or shared library has registered. It takes effect all at once, when it is committed.
struct Local {
  std::vector<Entry> entries;
  std::exception_ptr failure;  ///< What its start-up threw.
};

/// The caller's.
TENON_LOCAL inline Local& local() {
  static Local instance;
  return instance;
}

/// Not inlined, since each of a few hundred slots would get a copy.
[[gnu::noinline]] TENON_LOCAL inline void addEntry(const Entry& entry) { local().entries.push_back(entry); }

template <Slot S, class Key>
[[gnu::noinline]] TENON_LOCAL void registerOne(const char* backend, Key key, typename S::Signature* function) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a name is a literal.
  addEntry({S::name.data(), typeid(typename S::Signature).name(), backend, static_cast<std::size_t>(key),
            reinterpret_cast<Function>(function)});
}

/// Registers a function when constructed, usually as a static object:
///
///     const Registrar<Matmul> registrar("cpu", {DType::Float32}, matmul);
template <Slot S>
struct TENON_LOCAL Registrar {
  using Signature = typename S::Signature;

  template <class Keys>
  Registrar(const char* backend, const Keys& keys, Signature* function) {
    for (const auto key : keys) registerOne<S>(backend, key, function);
  }

  template <class Key>
  Registrar(const char* backend, std::initializer_list<Key> keys, Signature* function) {
    for (const Key key : keys) registerOne<S>(backend, key, function);
  }

  /// For a slot that has one function a backend.
  Registrar(const char* backend, Signature* function) { registerOne<S>(backend, 0, function); }
};

}  // namespace tenon::registry
