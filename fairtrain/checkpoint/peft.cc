#include "fairtrain/checkpoint/peft.h"

#include <set>

#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/foreign.h"

namespace fairtrain::checkpoint {

std::vector<std::string> trained_parts(const Node& content) {
  std::vector<std::string> parts;
  if (const Node* given = content.find_path("fairtrain.config.optimization.train_only")) {
    for (const Node& part : given->as<Node::List>()) parts.push_back(part.as<std::string>());
  }
  return parts;
}

void write_peft(const ModelFiles& files,
                const std::function<std::string(const std::string&)>& rename,
                const std::map<std::string, at::Tensor>& head,
                const std::filesystem::path& folder) {
  if (files.low_rank.tensors.empty())
    throw UserError({"this model has no LoRA of its own", files.source,
                     "name a checkpoint of a run with optimization.lora_rank; an average has its "
                     "updates merged"});
  if (!trained_parts(files.content).empty())
    throw UserError(
        {"the run had optimization.train_only, and an adapter holds only LoRA's factors and the "
         "head",
         files.source, "use --format huggingface, which merges them"});
  const std::string wrapper = "base_model.model.";
  const auto module_of = [](const std::string& name) { return name.substr(0, name.rfind('.')); };
  std::map<std::string, at::Tensor> tensors;
  std::set<std::string> updated, saved;
  int64_t rank = 0;
  for (const auto& [name, factor] : files.low_rank.tensors) {
    const std::string theirs = rename(name);
    tensors[wrapper + theirs] = factor;
    updated.insert(module_of(module_of(theirs)));
    if (module_of(theirs).ends_with(LowRankFactors::kDown)) rank = factor.size(0);
  }
  for (const auto& [name, tensor] : head) {
    tensors[wrapper + name] = tensor;
    saved.insert(name.substr(0, name.find('.')));
  }
  const nlohmann::json config = {{"peft_type", "LORA"},
                                 {"r", rank},
                                 {"lora_alpha", files.low_rank.alpha},
                                 {"target_modules", updated},
                                 {"modules_to_save", saved}};
  write_file(folder / "adapter_config.json", config.dump(2) + '\n');
  write_safetensors(folder / "adapter_model.safetensors", tensors);
}

}  // namespace fairtrain::checkpoint
