#include "fusion/linker.hpp"

#include <set>

#include <tenon/error.hpp>

namespace tenon::vulkan {

using spv::Op;

Linker::Linker(Code library) : preamble_(library.begin(), library.begin() + kHeaderWords) {
  std::vector<Code> decorations;
  std::unordered_map<std::uint32_t, Function*> owners;
  std::unordered_map<std::uint32_t, std::string_view> names;
  Function* current = nullptr;
  forEachInstruction(library, [&](Op op, Code instruction) {
    bool hasResult = false;
    bool hasType = false;
    spv::HasResultAndType(op, &hasResult, &hasType);
    if (op == Op::OpFunction) {
      current = &functions_[instruction[2]];
      const std::string_view name = names[instruction[2]];
      ids_.emplace(name.substr(0, name.find('(')), instruction[2]);  // The parameters' types follow.
    }
    if (op == Op::OpTypeInt && instruction[2] == 32 && instruction[3] == 0) uintType_ = instruction[1];
    if (current != nullptr) {
      append(current->body, instruction);
      if (hasResult) owners[instruction[hasType ? 2 : 1]] = current;
      if (op == Op::OpFunctionCall) current->callees.push_back(instruction[3]);
    } else if (op == Op::OpName) {
      names[instruction[1]] = reinterpret_cast<const char*>(&instruction[2]);
    } else if (op == Op::OpDecorate || op == Op::OpMemberDecorate) {
      decorations.push_back(instruction);
    } else {
      append(decorations.empty() ? preamble_ : globals_, instruction);
    }
  });
  for (const Code decoration : decorations) {
    const auto owner = owners.find(decoration[1]);
    append(owner != owners.end() ? owner->second->decorations : preamble_, decoration);
  }
}

// A call is its function's id, the number of its arguments, and their values.
void Linker::call(Words& calls, std::string_view function, std::initializer_list<Uint> arguments) const {
  const auto found = ids_.find(function);
  if (found == ids_.end()) throw UnsupportedError("vulkan: there is no shader function " + std::string(function));
  calls.insert(calls.end(), {found->second, Uint(arguments.size()).value});
  for (const Uint argument : arguments) calls.push_back(argument.value);
}

Words Linker::link(Code calls) const {
  const std::uint32_t programId = ids_.at("program");
  Function program = functions_.at(programId);
  const std::uint32_t voidType = program.body[1];
  program.body.resize(program.body.size() - 2);  // OpReturn and OpFunctionEnd

  Words module = preamble_;
  std::uint32_t nextId = module[kBoundWord];
  Words constants;
  for (; !calls.empty(); calls = calls.subspan(2 + calls[1])) {
    Words operands{voidType, nextId++, calls[0]};
    for (const std::uint32_t value : calls.subspan(2, calls[1]))
      append(constants, Op::OpConstant, {uintType_, operands.emplace_back(nextId++), value});
    append(program.body, Op::OpFunctionCall, operands);
    program.callees.push_back(calls[0]);
  }
  append(program.body, Op::OpReturn, {});
  append(program.body, Op::OpFunctionEnd, {});
  module[kBoundWord] = nextId;

  Words bodies;
  std::set<std::uint32_t> reached;
  for (Words pending{ids_.at("main")}; !pending.empty();) {
    const std::uint32_t id = pending.back();
    pending.pop_back();
    if (!reached.insert(id).second) continue;
    const Function& function = id == programId ? program : functions_.at(id);
    append(module, function.decorations);
    append(bodies, function.body);
    append(pending, function.callees);
  }
  for (const Code part : {Code(globals_), Code(constants), Code(bodies)}) append(module, part);
  return module;
}

}  // namespace tenon::vulkan
