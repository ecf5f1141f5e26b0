#include "fairtrain/checkpoint/format.h"

#include <algorithm>

#include <ATen/ops/empty.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/version.h"

namespace fairtrain::checkpoint {

const Node* fairtrain_part(const Node& content, const std::filesystem::path& file) {
  const Node* part = content.find("fairtrain");
  if (part == nullptr) return nullptr;
  const Node* entry = part->find("version");
  const int64_t* format = entry == nullptr ? nullptr : entry->get<int64_t>();
  if (format == nullptr || *format < 1) {
    throw UserError({.what = "the checkpoint's 'fairtrain' entry has no valid format version",
                     .where = file.string(),
                     .fix = "use the file as fairtrain wrote it"});
  }
  if (*format > kFormatVersion) {
    throw UserError(
        {.what = fmt::format("the checkpoint has format version {}, and fairtrain {} reads up to "
                             "version {}",
                             *format, version(), kFormatVersion),
         .where = file.string(),
         .fix = "a newer fairtrain wrote it; upgrade to read it"});
  }
  return part;
}

const Node* stored_config(const Node& content, const std::filesystem::path& file) {
  const Node* ours = fairtrain_part(content, file);
  return ours != nullptr ? ours->find("config") : content.find("cfg");
}

std::vector<std::string> stored_symbols(const Node& content, std::string_view stream) {
  const Node* ours = content.find_path("fairtrain.dictionaries");
  const Node* stored =
      ours != nullptr ? ours->find(stream)
                      : content.find_path(fmt::format("task_state.{}_dictionary.symbols", stream));
  if (stored == nullptr) return {};
  std::vector<std::string> symbols;
  for (const Node& symbol : stored->as<Node::List>()) symbols.push_back(symbol.as<std::string>());
  return symbols;
}

void attach(const Attachments& files, Node& fairtrain_entry) {
  Node::Dict stored;
  for (const auto& [name, content] : files) {
    const at::Tensor bytes = at::empty({std::ssize(content)}, at::kByte);
    std::ranges::copy(content, bytes.data_ptr<uint8_t>());
    stored.emplace_back(name, bytes);
  }
  if (!stored.empty()) fairtrain_entry.set("attachments", std::move(stored));
}

Attachments stored_attachments(const Node& content) {
  Attachments files;
  const Node* stored = content.find_path("fairtrain.attachments");
  if (stored == nullptr) return files;
  for (const auto& [name, tensor] : stored->as<Node::Dict>()) {
    const at::Tensor bytes = tensor.as<at::Tensor>().to(at::kByte).contiguous();
    files[name].assign(bytes.const_data_ptr<uint8_t>(),
                       bytes.const_data_ptr<uint8_t>() + bytes.numel());
  }
  return files;
}

}  // namespace fairtrain::checkpoint
