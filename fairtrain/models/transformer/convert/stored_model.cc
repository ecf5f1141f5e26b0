#include "fairtrain/models/transformer/convert/stored_model.h"

#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/models/transformer/stacks.h"

namespace fairtrain::transformer {
namespace {

/// The rows of a stored matrix, or nothing if there is none.
std::optional<int64_t> rows_of(const NamedTensors& weights, const std::string& name) {
  const auto found = weights.find(name);
  return found != weights.end() && found->second.dim() == 2 ? std::optional(found->second.size(0))
                                                            : std::nullopt;
}

bool is_of_class_head(const std::string& name) { return name.starts_with("classification_heads."); }

/// The option that decides a tensor's size, as far as its name tells.
std::string remedy_for(const std::string& name, const StoredModel& stored) {
  if (name.find("embed_positions") != std::string::npos && rows_of(stored.weights, name)) {
    const char* flag = !stored.blueprint.shape.has_decoder()
                           ? "--max-positions (or --tokens-per-sample)"
                       : name.starts_with("decoder") ? "--max-target-positions"
                                                     : "--max-source-positions";
    return fmt::format("it has learned positions, and needs {} {}", flag,
                       *rows_of(stored.weights, name) - kFirstPosition);
  }
  return fmt::format(
      "a model's files give weights and never sizes, so give the --arch, sizes and dictionary that "
      "it has; "
      "fairtrain-checkpoint info {} lists them",
      stored.source);
}

}  // namespace

StoredModel StoredModel::read(const ModelFiles& files, const std::filesystem::path& data_folder) {
  StoredModel model =
      files.is_folder ? read_hugging_face(files) : read_checkpoint(files, data_folder);
  Blueprint& blueprint = model.blueprint;
  const auto symbols = [&](const std::string& name) {
    if (const auto rows = rows_of(model.weights, name); rows && *rows > text::Dictionary::kSpecials)
      return *rows;
    throw UserError({fmt::format("the model lacks its embedding, {}", name), files.source,
                     "get a whole copy of it"});
  };
  blueprint.source_symbols = symbols(model.embedding_names().front());
  blueprint.target_symbols = blueprint.shape.has_decoder() ? symbols("decoder.embed_tokens.weight")
                                                           : blueprint.source_symbols;
  for (const auto& [prefix, stack] :
       {std::pair{encoder_prefix(blueprint.shape), &blueprint.shape.encoder},
        {"decoder.", &blueprint.shape.decoder}}) {
    if (const auto rows = rows_of(model.weights, prefix + "embed_positions.weight"))
      stack->max_positions = std::max<int64_t>(*rows - kFirstPosition, 1);
    if (stack->max_positions == 0) stack->max_positions = 1024;
  }
  // fairseq's tasks for pre-training add <mask> to the dictionary that they read.
  for (auto& [stream, dictionary] : model.dictionaries) {
    const int64_t rows =
        stream == kSourceText ? blueprint.source_symbols : blueprint.target_symbols;
    if ((stream == kSourceText || stream == kTarget) && dictionary.size() + 1 == rows &&
        blueprint.shape.kind != Kind::kTransformer) {
      dictionary = dictionary.with(text::Dictionary::kMaskSymbol);
    }
  }
  if (!blueprint.format.tokenizer && !data_folder.empty())
    blueprint.format.tokenizer = tasks::tokenizer_of_data(data_folder);
  return model;
}

std::vector<std::string> StoredModel::embedding_names() const {
  if (!blueprint.shape.has_decoder())
    return {"encoder.sentence_encoder.embed_tokens.weight", "encoder.lm_head.weight"};
  return {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight",
          "decoder.output_projection.weight"};
}

void StoredModel::drop_mask_row(const Dictionaries& wanted) {
  const text::Dictionary& dictionary = tasks::source_dictionary(wanted);
  if (blueprint.shape.kind != Kind::kBart || blueprint.source_symbols != dictionary.size() + 1 ||
      blueprint.target_symbols != blueprint.source_symbols ||
      dictionary.find(text::Dictionary::kMaskSymbol)) {
    return;
  }
  blueprint.target_symbols = --blueprint.source_symbols;
  for (const std::string& name : embedding_names()) {
    if (rows_of(weights, name) == dictionary.size() + 1)
      weights[name] = weights[name].narrow(0, 0, dictionary.size());
  }
}

std::unique_ptr<TextTransformer> StoredModel::build(Runtime runtime) const {
  std::unique_ptr<TextTransformer> model = TextTransformer::make(blueprint, runtime);
  model->parameters().allocate(weights_for(model->parameters(), *this), RandomKey(0));
  return model;
}

NamedTensors weights_for(const Parameters& parameters, const StoredModel& stored) {
  const auto refuse = [&](const std::string& name, std::string what) {
    throw UserError({"the stored weights do not fit this model: " + std::move(what), stored.source,
                     remedy_for(name, stored)});
  };
  NamedTensors given;
  std::set<std::string> fresh_heads;
  const bool may_lack_token_head =
      stored.blueprint.head.has_value();  // As transformers' classifiers do.
  for (const Parameters::Entry& entry : parameters.entries()) {
    // A stack's `version` says whether it ends in a norm. The other buffer holds nothing.
    if (entry.name.ends_with("_float_tensor")) continue;
    const auto found = stored.weights.find(entry.name);
    if (found != stored.weights.end() && found->second.sizes() == at::IntArrayRef(entry.shape)) {
      given.insert(*found);
    } else if (is_of_class_head(entry.name)) {
      fresh_heads.insert(entry.name.substr(0, entry.name.rfind('.', entry.name.rfind('.') - 1)));
    } else if (found != stored.weights.end()) {
      refuse(entry.name, fmt::format("'{}' is {} there, and {} here", entry.name,
                                     found->second.sizes().vec(), entry.shape));
    } else if (entry.name.starts_with("encoder.lm_head.") &&
               (entry.kind == Parameters::Kind::kFrozen || may_lack_token_head)) {
      if (entry.optimized()) fresh_heads.insert("encoder.lm_head");
    } else if (entry.kind != Parameters::Kind::kBuffer) {
      refuse(entry.name, fmt::format("they lack '{}'", entry.name));
    }
  }
  for (const auto& [name, tensor] : stored.weights) {
    if (parameters.find(name) == nullptr && !is_of_class_head(name) &&
        !name.ends_with("_float_tensor"))
      refuse(name, fmt::format("it has no use for '{}'", name));
  }
  for (const std::string& head : fresh_heads) {
    std::erase_if(given, [&](const auto& weight) { return weight.first.starts_with(head + '.'); });
    log::info("{} has no {} of this size, so that starts at random", stored.source, head);
  }
  return given;
}

}  // namespace fairtrain::transformer
