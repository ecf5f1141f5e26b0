#include "fairtrain/models/wav2vec2/convert/adapters.h"

#include <algorithm>
#include <array>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"

namespace fairtrain::wav2vec2 {
namespace {

[[noreturn]] void refuse_language(const std::string& language, const std::string& where) {
  throw UserError({fmt::format("this model has no adapter for the language '{}'", language), where,
                   "MMS names languages by ISO 639-3, such as fra or cmn-script_simplified. To "
                   "train a new one, leave the language out and set model.new_adapters=16"});
}

}  // namespace

std::vector<std::string> adapter_file_names(const std::string& language) {
  return {fmt::format("adapter.{}.safetensors", language), fmt::format("adapter.{}.bin", language)};
}

std::filesystem::path adapter_in_folder(const std::filesystem::path& folder,
                                        const std::string& language) {
  for (const std::string& name : adapter_file_names(language)) {
    if (is_file(folder / name)) return folder / name;
  }
  refuse_language(language, folder.string());
}

const checkpoint::Node& adapter_in_checkpoint(const checkpoint::Node& content,
                                              const std::string& language) {
  const checkpoint::Node* all = content.find("adapter");
  if (all == nullptr || all->find(language) == nullptr) refuse_language(language, "");
  return all->at(language);
}

std::pair<std::string, at::Tensor> from_fairseq_adapter(const std::string& name,
                                                        const at::Tensor& tensor,
                                                        const std::string& source) {
  constexpr auto kNames =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"W_a", "linear_1.weight"},
                                                                    {"b_a", "linear_1.bias"},
                                                                    {"W_b", "linear_2.weight"},
                                                                    {"b_b", "linear_2.bias"},
                                                                    {"ln_W", "norm.weight"},
                                                                    {"ln_b", "norm.bias"}});
  for (const auto& [theirs, ours] : kNames) {
    if (!name.ends_with(fmt::format(".adapter_layer.{}", theirs))) continue;
    if (tensor.dim() == 0 || tensor.size(0) != 1)
      refuse_model("the adapters of several languages in one tensor", source);
    return {name.substr(0, name.size() - theirs.size()).append(ours), tensor[0]};
  }
  return {name, tensor};
}

void renew_adapters(Pretrained& model, int64_t inner_width, RandomKey key) {
  const nn::SpeechTransformerShape shape = Architecture::read(model.architecture).transformer;
  if (!shape.norm_first || shape.variant.is_conformer()) {
    throw UserError({"adapters need transformer layers whose norms come first", model.source,
                     "start from MMS or XLS-R; or use LoRA, with optimization.lora_rank"});
  }
  model.architecture.set("layer_type", config::Value(std::string("trf_adp")));
  model.architecture.set("adp_dim", config::Value(inner_width));
  const at::Generator generator = at::detail::createCPUGenerator(key.bits());
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    const auto put = [&](std::string_view name, const at::Tensor& values) {
      model.weights[fmt::format("encoder.layers.{}.adapter_layer.{}", layer, name)] = values;
    };
    put("norm.weight", at::ones({shape.width}));
    put("norm.bias", at::zeros({shape.width}));
    put("linear_1.weight", at::zeros({inner_width, shape.width}).normal_(0, 0.02, generator));
    put("linear_1.bias", at::zeros({inner_width}));
    put("linear_2.weight", at::zeros({shape.width, inner_width}));
    put("linear_2.bias", at::zeros({shape.width}));
  }
}

}  // namespace fairtrain::wav2vec2
