#include "generate/model.hpp"

#include "generate/chat.hpp"
#include "generate/gguf_model.hpp"
#include "generate/json_file.hpp"

namespace generate {

Model openModel(const std::filesystem::path& path) {
  if (!is_regular_file(path)) {
    return {readModelInfo(path), Tokenizer::fromFile(path / "tokenizer.json"), [path] { return chatTemplateIn(path); },
            std::bind_front(openWeights, path)};
  }
  const GgufModel file(path);
  const auto chat = file.metadata().find("tokenizer.chat_template");
  return {file.info(), naming(path, [&] { return Tokenizer::fromGguf(file.metadata()); }),
          [source = chat != file.metadata().end() ? chat->second : ""] { return source; },
          std::bind_front(&GgufModel::weights, file)};
}

}  // namespace generate
