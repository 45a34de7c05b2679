// Python's side of DLPack: capsules, and the struct from before version 1.

#include <memory>

#include <dlpack/dlpack.h>

#include "binding.hpp"

namespace tenon::python {
namespace {

using Versioned = DLManagedTensorVersioned;
using Legacy = DLManagedTensor;

template <class Managed>
constexpr const char* kName = std::is_same_v<Managed, Legacy> ? "dltensor" : "dltensor_versioned";
template <class Managed>
constexpr const char* kUsedName = std::is_same_v<Managed, Legacy> ? "used_dltensor" : "used_dltensor_versioned";

template <class Managed>
void end(Managed* managed) {
  if (managed->deleter != nullptr) callingPython([&] { managed->deleter(managed); });
}

/// One struct around another, which it owns.
template <class To, class From>
To* converted(From* from) {
  std::unique_ptr<From, decltype(&end<From>)> owner(from, end<From>);
  auto* const to = new To;
  if constexpr (std::is_same_v<To, From>) {
    to->version = from->version, to->flags = from->flags;
  } else if constexpr (std::is_same_v<To, Versioned>) {
    to->version = {1, 0}, to->flags = 0;
  }
  to->dl_tensor = from->dl_tensor;
  to->manager_ctx = owner.release();
  to->deleter = [](To* self) {
    end(static_cast<From*>(self->manager_ctx));
    delete self;
  };
  return to;
}

/// It owns the tensor until a consumer renames it.
template <class Managed>
nb::any capsuleOf(Managed* managed) {
  PyObject* const capsule = PyCapsule_New(managed, kName<Managed>, [](PyObject* self) {
    const nb::error_scope keepsPendingError;
    if (PyCapsule_IsValid(self, kName<Managed>) != 0)
      end(static_cast<Managed*>(PyCapsule_GetPointer(self, kName<Managed>)));
  });
  if (capsule != nullptr) return nb::steal<nb::any>(capsule);
  end(managed);
  throw nb::python_error();
}

/// Null if the capsule holds something else.
template <class Managed>
Managed* take(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kName<Managed>) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kName<Managed>));
  PyCapsule_SetName(capsule.ptr(), kUsedName<Managed>);
  return managed;
}

Tensor fromCapsule(nb::handle capsule) {
  auto* managed = take<Versioned>(capsule);
  if (managed != nullptr && managed->version.major != DLPACK_MAJOR_VERSION) return fromDLPack(managed);  // It refuses.
  if (managed != nullptr) {
    managed = converted<Versioned>(managed);  // For the sake of its deleter, which may ask for the GIL.
  } else if (auto* const legacy = take<Legacy>(capsule)) {
    managed = converted<Versioned>(legacy);
  } else {
    throw ValueError("from_dlpack: __dlpack__ gave no unused DLPack capsule");
  }
  return fromDLPack(managed);
}

using Pair = std::pair<std::int32_t, std::int32_t>;

Pair placeOf(const Tensor& x) {
  const auto [type, index] = deviceToDLPack(x.device());
  return {type, index};
}

Versioned* share(const Tensor& x, const std::optional<Pair>& place, const DLPackOptions& options) try {
  const ReleasedGil released;
  if (!place || *place == placeOf(x)) return toDLPack(x, options);
  if (options.copy == false) throw ValueError("__dlpack__: another device takes a copy");
  Versioned* const managed = toDLPack(x.to(deviceFromDLPack({place->first, place->second})), {options.stream});
  managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  return managed;
} catch (const Error& error) {
  if (error.code() != ErrorCode::Value && error.code() != ErrorCode::Unsupported) throw;
  throw nb::buffer_error(error.what());
}

nb::any toCapsule(const Tensor& x, std::optional<std::intptr_t> stream, std::optional<Pair> version,
                  std::optional<Pair> place, std::optional<bool> copy) {
  Versioned* const managed = share(x, place, {stream, copy});
  if (version && version->first >= 1) return capsuleOf(managed);
  if (copy == false && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    end(managed);
    throw nb::buffer_error("__dlpack__: only DLPack 1.0 and later can say that a tensor is read-only");
  }
  return capsuleOf(converted<Legacy>(managed));
}

/// What owns the memory, its address, whether it is read-only, and its strides.
std::tuple<nb::any, std::uintptr_t, bool, std::vector<std::int64_t>> lend(const Tensor& x, std::optional<bool> copy) {
  Versioned* const managed = share(x, {}, {.copy = copy});
  const DLTensor& lent = managed->dl_tensor;
  return {capsuleOf(managed),
          reinterpret_cast<std::uintptr_t>(lent.data),
          (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
          {lent.strides, lent.strides + lent.ndim}};
}

}  // namespace

void bindDLPack(Class& tensor, nb::module_& m) {
  tensor.def("__dlpack_device__", placeOf)
      .def("__dlpack__", toCapsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none());
  m.def("_from_capsule", fromCapsule, "capsule"_a);
  m.def("_lend", lend, "x"_a, "copy"_a = nb::none());
  m.def(
      "_dlpack_stream", [](Pair place) { return dlpackStream(deviceFromDLPack({place.first, place.second})); },
      kReleasesGil);
}

}  // namespace tenon::python
