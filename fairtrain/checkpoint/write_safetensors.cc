#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/foreign.h"

namespace fairtrain::checkpoint {

void write_safetensors(const std::filesystem::path& file,
                       const std::map<std::string, at::Tensor>& tensors) {
  Node::Dict entries = {{"__metadata__", Node::Dict{{"format", "pt"}}}};
  int64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const int64_t begin = end;
    end += static_cast<int64_t>(tensor.nbytes());
    entries.emplace_back(
        name, Node::Dict{{"dtype", std::string(element_type(tensor.scalar_type()).safetensors)},
                         {"shape", Node::List(tensor.sizes().begin(), tensor.sizes().end())},
                         {"data_offsets", Node::List{begin, end}}});
  }
  std::string header = config::to_json(to_config(entries, ""));
  // Readers map the file, so the data starts on a boundary.
  const uint64_t header_bytes = (header.size() + 7) / 8 * 8;
  header.resize(header_bytes, ' ');

  write_atomically(file, [&](const std::filesystem::path& partial) {
    AppendFile out(partial);
    out.append({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
    out.append(header);
    for (const auto& [name, tensor] : tensors) {
      const at::Tensor host = tensor.contiguous().cpu();
      out.append({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
    }
  });
}

}  // namespace fairtrain::checkpoint
