// Prints docs/op-table.md from the registrar. It needs both GPU modules, but no GPU.

#include <bitset>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <tenon/format.hpp>
#include <tenon/registry/module.hpp>

namespace {

using DTypes = std::bitset<tenon::kAllDTypes.size()>;

std::string describe(DTypes dtypes) {
  const std::vector<std::pair<const char*, DTypes>> groups{{"integers", 0x1FE}, {"floats", 0x1E00}, {"float8", 0x6000}};
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    for (const auto& [name, group] : groups) {
      if (!group[i] || (dtypes & group) != group) continue;
      names.emplace_back(name);
      dtypes &= ~group;
    }
    if (dtypes[i]) names.push_back(toString(tenon::kAllDTypes.at(i)));
  }
  return names.empty() ? "–" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

int main() {
  for (const char* devices : {"cuda,cpu", "vulkan,cpu"}) static_cast<void>(tenon::Device(devices));
  const std::set<std::string> notOps{"backend", "cudaInterop", "exchange", "fuse", "hostCopy", "packRnn"};
  std::map<std::string, std::map<std::string, DTypes>> slots;
  for (const auto& entry : tenon::registry::committedEntries()) {
    if (!notOps.contains(entry.slot) && !std::string_view(entry.slot).starts_with("exact "))
      slots[entry.slot][entry.backend].set(entry.key);
  }
  std::map<std::string, std::vector<std::string>> rows;
  for (auto& [slot, backends] : slots) {
    rows[fmt::format("{} | {} | {} | {}", describe(backends["reference"]), describe(backends["cpu"]),
                     describe(backends["cuda"]), describe(backends["vulkan"]))]
        .push_back(slot);
  }
  fmt::print(
      "# Kernels by backend and dtype\n\n"
      "`build/tests/op-table` generates this from the registrar. Where a backend has no kernel for `linear` or a "
      "layer,\n"
      "the op is composed of others on the same device. Where `cpu` lacks any other, that of `reference` runs.\n\n"
      "`tensor` is storage and `copyCast`, on which the ops that only move elements stand. `sort`, `topk` and `take`\n"
      "use `argsort` and `gather`. `resample` averages and resizes, and a 16-bit `rnn` runs as float32.\n\n"
      "| Kernels | `reference` | `cpu` | `cuda` | `vulkan` |\n| --- | --- | --- | --- | --- |\n");
  for (const auto& [support, names] : rows) fmt::print("| {} | {} |\n", fmt::join(names, ", "), support);
}
