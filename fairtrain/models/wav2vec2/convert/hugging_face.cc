#include "fairtrain/models/wav2vec2/convert/hugging_face.h"

#include <string>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/hub/model_folder.h"
#include "fairtrain/models/wav2vec2/convert/adapters.h"
#include "fairtrain/models/wav2vec2/convert/blank_probe.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_config.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_weights.h"

namespace fairtrain::wav2vec2 {
namespace {

// The bias of a symbol that is never predicted. Its exponential is zero in every precision, and it
// is finite in fp16.
constexpr double kNeverPredictedBias = -1e4;

/// A language brings adapters of its own width, also to a model that had none.
void fit_to_adapter(config::Value& architecture, const std::filesystem::path& file) {
  const checkpoint::Node weights = checkpoint::read(file);
  for (const auto& [name, value] : weights.as<checkpoint::Node::Dict>()) {
    if (!name.ends_with("adapter_layer.linear_1.bias")) continue;
    architecture.set("layer_type", config::Value(std::string("trf_adp"), file.string()));
    architecture.set("adp_dim", config::Value(value.as<at::Tensor>().numel(), file.string()));
  }
}

PretrainedHead reorder(const PretrainedHead& stored, const std::vector<OutputRow>& rows) {
  PretrainedHead head = {
      .weight = stored.weight.new_zeros({std::ssize(rows), stored.weight.size(1)}),
      .bias = stored.bias.new_full({std::ssize(rows)}, kNeverPredictedBias),
      .file_order = std::vector<int64_t>(stored.weight.size(0))};
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    head.symbols.push_back(rows[i].symbol);
    if (!rows[i].source) continue;
    head.file_order[*rows[i].source] = i;
    head.weight[i].copy_(stored.weight[*rows[i].source]);
    head.bias[i].copy_(stored.bias[*rows[i].source]);
  }
  return head;
}

}  // namespace

Pretrained read_hugging_face(const checkpoint::ModelFiles& files) {
  const std::filesystem::path& folder = files.path;
  HuggingFaceConfig config = read_hugging_face_config(folder);
  if (!files.language.empty())
    fit_to_adapter(config.architecture, adapter_in_folder(folder, files.language));
  const Architecture architecture = Architecture::read(config.architecture);
  const bool conv_layer_norm = architecture.convolution_norm == FrontEnd::Norm::kEveryLayer;
  if (!config.normalize) {
    log::notice(
        "{} has no preprocessor_config.json in {} to say whether its audio is normalised. Unless "
        "task.normalize says otherwise, it is {}normalised, as for the published models of its "
        "kind",
        files.source, folder.string(), conv_layer_norm ? "" : "not ");
  }
  Pretrained model = {.source = files.source,
                      .variant = config.hubert ? Variant::kHubert : Variant::kWav2Vec2,
                      .from_hugging_face = true,
                      .architecture = std::move(config.architecture),
                      .normalize = config.normalize,
                      .likely_normalized = conv_layer_norm,
                      .sample_rate = config.sample_rate};
  std::vector<std::filesystem::path> weight_files = hub::weight_files(folder);
  if (!files.language.empty()) weight_files.push_back(adapter_in_folder(folder, files.language));
  for (const std::filesystem::path& file : weight_files) {
    try {
      add_weights(model, checkpoint::read(file),
                  [&](const std::string& name) { return fairseq_weight_name(name, architecture); });
    } catch (const UserError& error) {
      throw checkpoint::placed_at(error, file);
    }
  }
  if (!config.classes.empty()) {
    if (!config.mixes_layers) {
      model.weights.erase(kLayerWeightsName);
    } else if (!model.weights.contains(kLayerWeightsName)) {
      throw UserError({"config.json has use_weighted_layer_sum, but layer_weights is missing",
                       model.source, "use the model as training wrote it"});
    }
    model.classifier = take_classifier(model, std::move(config.classes));
    model.classifier->mixes_before_norm = config.mixes_before_norm;
  }
  if (const std::optional<PretrainedHead> stored = take_head(model, "lm_head")) {
    const StoredOutputs outputs{folder, files.language, stored->weight.size(0)};
    model.head_lacks_names = files.language.empty() && !is_file(side_file(folder, "vocab.json"));
    if (model.head_lacks_names) {
      log::notice("{} has no vocab.json to name its symbols, so its output layer is left out.",
                  model.source);
    } else {
      const int64_t blank = find_blank(model, *stored, hugging_face_blank_candidates(outputs));
      model.head = reorder(*stored, hugging_face_output_rows(outputs, blank));
      model.post_process = hugging_face_post_process(outputs);
    }
  }
  return model;
}

}  // namespace fairtrain::wav2vec2
