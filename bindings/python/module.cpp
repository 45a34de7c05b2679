// The module, its errors, and the runtime's settings.

#include <list>

#include "binding.hpp"

namespace tenon::python {
namespace {

PyObject* exceptionFor(ErrorCode code) {
  switch (code) {
    case ErrorCode::Shape:
    case ErrorCode::Value: return PyExc_ValueError;
    case ErrorCode::DType: return PyExc_TypeError;
    case ErrorCode::Index: return PyExc_IndexError;
    case ErrorCode::OutOfMemory: return PyExc_MemoryError;
    case ErrorCode::File: return PyExc_OSError;
    case ErrorCode::Unsupported: return PyExc_NotImplementedError;
    case ErrorCode::Cancelled: return PyExc_InterruptedError;
    case ErrorCode::Device:
    case ErrorCode::Backend: break;
  }
  return PyExc_RuntimeError;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  if (!thrown) sleepUntilExit();  // It is no C++ exception, but Python ending this thread.
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  PyErr_Format(exceptionFor(error.code()), "%s", error.what());  // Unlike PyErr_SetString, it takes any bytes.
}

struct Entered {
  explicit Entered(const Stream& given) : stream(given), scope(given) {}

  Stream stream;
  StreamScope scope;
};

thread_local std::list<Entered> scopes;  // The innermost first.

/// Generators and tasks may leave the streams of different devices in any order.
void leave(const Stream& stream, const nb::args& /*exception*/) {
  const auto innermost = std::ranges::find(scopes, stream.device(), [](const Entered& x) { return x.stream.device(); });
  if (innermost == scopes.end() || innermost->stream != stream)
    throw ValueError("Stream: it is not this thread's innermost");
  scopes.erase(innermost);
}

struct ExactMode {
  bool on;
};

thread_local std::list<ExactScope> exactScopes;  // The innermost first.

void bindExactMode(nb::module_& m) {
  m.def("is_exact", isExact, "Whether this thread is in exact mode.");
  nb::class_<ExactMode>(m, "ExactScope",
                        "Within `with ExactScope():`, this thread's ops give the same bits everywhere.")
      .def(nb::init<bool>(), "on"_a = true)
      .def("__enter__", [](const ExactMode& self) { exactScopes.emplace_front(self.on); })
      .def(
          "__exit__",
          [](const ExactMode& /*self*/, const nb::args& /*exception*/) {
            if (exactScopes.empty()) throw ValueError("ExactScope: this thread has not entered it");
            exactScopes.pop_front();
          },
          nb::sig("def __exit__(self, *exception: object) -> None"));
}

void bindRuntime(nb::module_& m) {
  m.def("_version", version);
  m.def("backend_names", backendNames, "The names of the backends, usable or not.");
  m.def("default_device", [] { return toString(Device()); }, "What TENON_DEVICE names, or cpu.");
  m.def(
      "synchronize", [](const DeviceName& device) { deviceNamed(device).synchronize(); }, "device"_a = nb::none(),
      kReleasesGil);
  m.def("thread_count", threadCount);
  m.def("set_thread_count", setThreadCount, "count"_a);
  m.def(
      "release_cached_memory", [](const DeviceName& device) { releaseCachedMemory(deviceNamed(device)); },
      "device"_a = nb::none(), kReleasesGil);
  m.def(
      "set_memory_limit",
      [](std::optional<std::int64_t> bytes, const DeviceName& device) { setMemoryLimit(deviceNamed(device), bytes); },
      "limit"_a.none(), nb::kw_only(), "device"_a = nb::none(), kReleasesGil);

  nb::class_<MemoryStats>(m, "MemoryStats", "In bytes, as rounded up by the allocator. Outside memory is not counted.")
      .def_ro("in_use", &MemoryStats::inUse)
      .def_ro("peak_in_use", &MemoryStats::peakInUse)
      .def_ro("cached", &MemoryStats::cached)
      .def_ro("allocations", &MemoryStats::allocations)
      .def_ro("system_allocations", &MemoryStats::systemAllocations);
  m.def(
      "memory_stats", [](const DeviceName& device) { return memoryStats(deviceNamed(device)); },
      "device"_a = nb::none(), kReleasesGil);

  nb::class_<Event>(m, "Event", "A point in a stream's work.")
      .def("is_done", &Event::isDone, kReleasesGil)
      .def("synchronize", &Event::synchronize, kReleasesGil);
  nb::class_<Stream>(m, "Stream", "Within `with stream:`, this thread's work on the stream's device goes to it.")
      .def(
          "__init__", [](Stream* self, const DeviceName& device) { new (self) Stream(deviceNamed(device)); },
          "device"_a = nb::none())
      .def("synchronize", &Stream::synchronize, kReleasesGil)
      .def("record", &Stream::record, kReleasesGil, "The point after everything queued so far.")
      .def("wait", &Stream::wait, "event"_a, kReleasesGil, "Holds later work on this stream back until `event`.")
      .def(
          "__enter__", [](Stream& self) -> Stream& { return scopes.emplace_front(self), self; }, nb::rv_policy::none)
      .def("__exit__", leave, nb::sig("def __exit__(self, *exception: object) -> None"));
}

}  // namespace

NB_MODULE(_core, m) {            // NOLINT(performance-unnecessary-value-param, modernize-avoid-c-arrays)
  nb::set_leak_warnings(false);  // Other libraries may hold tensors past the interpreter's end.
  nb::register_exception_translator(translate);
  awaitOpsAtExit();
  Class tensor(m, "Tensor", "A view of typed storage on some device.");
  bindTensor(tensor, m);
  bindIndexing(tensor);
  bindElementwise(tensor, m);
  bindDLPack(tensor, m);
  bindCreation(m);
  bindOps(m);
  bindQuantize(m);
  bindLayers(m);
  bindAttention(m);
  bindNumpy(m);
  bindFiles(m);
  bindCompile(m);
  bindOnnx(m);
  bindExactMode(m);
  bindRuntime(m);
}

}  // namespace tenon::python
