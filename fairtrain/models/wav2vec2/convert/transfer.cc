#include "fairtrain/models/wav2vec2/convert/transfer.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::wav2vec2 {
namespace {

[[noreturn]] void refuse(const Pretrained& source, std::string what) {
  throw UserError({.what = std::move(what),
                   .where = source.source,
                   .fix = "use a whole wav2vec 2.0 or HuBERT model, as its trainer saved it"});
}

/// For each symbol of the dictionary, its row in the head if it has one.
std::vector<std::optional<int64_t>> match_rows(const PretrainedHead& head,
                                               const text::Dictionary& dictionary) {
  const int64_t rows = head.weight.size(0);
  std::vector<std::optional<int64_t>> matches(dictionary.size());
  if (head.symbols.empty() && rows != dictionary.size()) return matches;
  for (int64_t row = 0; row < rows; ++row) {
    const auto index = head.symbols.empty() ? row : dictionary.find(head.symbols.at(row));
    if (index && !matches[*index]) matches[*index] = row;
  }
  // A letter sounds the same in the other case.
  using enum text::LetterCase;
  for (int64_t row = 0; row < std::ssize(head.symbols); ++row) {
    if (dictionary.find(head.symbols[row])) continue;
    for (const auto letter_case : {kUpper, kLower}) {
      const auto index = dictionary.find(text::with_case(head.symbols[row], letter_case));
      if (!index || matches[*index]) continue;
      matches[*index] = row;
      break;
    }
  }
  return matches;
}

void carry_head(const Pretrained& source, const PretrainedHead& head, std::string_view name,
                const text::Dictionary& dictionary, CtcModel& model) {
  const int64_t width = model.shape().encoder.architecture.transformer.width;
  if (head.weight.dim() != 2 || head.weight.size(1) != width ||
      head.bias.numel() != head.weight.size(0)) {
    refuse(source, fmt::format("the output layer has the shape {}, but the encoder's width is {}",
                               head.weight.sizes().vec(), width));
  }

  std::vector<int64_t> from, to;
  std::vector<std::string> fresh;
  const auto matches = match_rows(head, dictionary);
  for (int64_t index = 0; index < dictionary.size(); ++index) {
    if (matches[index]) {
      from.push_back(*matches[index]);
      to.push_back(index);
    } else {
      fresh.push_back(dictionary.symbols()[index]);
    }
  }

  Parameters& parameters = model.parameters();
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (!entry.name.starts_with(fmt::format("{}.", name))) continue;
    const at::Tensor& stored = entry.name.ends_with("weight") ? head.weight : head.bias;
    parameters.assign(entry, parameters.value(entry).cpu().index_copy(
                                 0, upload(to, at::kCPU), ops::take_rows(stored, from)));
  }

  if (head.symbols.empty()) {
    log::notice("{} does not name its {} output symbols, so {}", source.source, head.weight.size(0),
                to.empty() ? "the output layer starts afresh"
                           : "they are taken to be the dictionary's, in its order");
  } else if (head.symbols != dictionary.symbols()) {
    constexpr size_t kShown = 20;
    log::notice(
        "the dictionary differs from the model's, so its output layer is remapped: {} "
        "symbols carried over, {} dropped, {} new{}{}",
        to.size(), head.symbols.size() - to.size(), fresh.size(), fresh.empty() ? "" : ": ",
        fmt::join(fresh.begin(), fresh.begin() + std::min(kShown, fresh.size()), " "));
  }
}

}  // namespace

ModelShape shape_of(const Pretrained& source) {
  EncoderShape shape{.variant = source.variant,
                     .architecture = Architecture::read(source.architecture)};
  shape.projects_features =
      source.weights.contains("post_extract_proj.weight") ||
      shape.architecture.convolutions.channels() != shape.architecture.transformer.width;
  if (const auto found = source.weights.find("label_embs_concat"); found != source.weights.end()) {
    shape.label_embeddings = found->second.sizes().vec();
  }
  return {.encoder = shape,
          .sample_rate = source.sample_rate.value_or(ModelShape().sample_rate),
          .normalize = source.normalizes(),
          .from_hugging_face = source.from_hugging_face,
          .drop_silence = source.drop_silence};
}

OutputShape outputs_of(const Pretrained& source) {
  const auto rows = [](const auto& head) { return head ? head->weight.size(0) : 0; };
  return {rows(source.head), source.extra_layers(), rows(source.second_head)};
}

at::Tensor stored_weight(const Pretrained& source, const std::string& name,
                         const std::vector<int64_t>& shape) {
  return fairtrain::stored_weight(source.weights, name, shape, source.source);
}

NamedTensors encoder_weights(const Pretrained& source, const Parameters& parameters,
                             std::string_view prefix) {
  NamedTensors weights;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (!entry.name.starts_with(prefix)) continue;
    const std::string name = entry.name.substr(prefix.size() + 1);
    if (name != "mask_emb" || source.weights.contains(name))
      weights[entry.name] = stored_weight(source, name, entry.shape);
  }
  return weights;
}

void transfer_weights(const Pretrained& source, const Dictionaries& dictionaries, RandomKey key,
                      CtcModel& model) {
  NamedTensors weights = encoder_weights(source, model.parameters(), kEncoderName);
  for (const Parameters::Entry& entry : model.parameters().entries()) {
    if (source.weights.contains(entry.name))
      weights[entry.name] = stored_weight(source, entry.name, entry.shape);
  }
  model.parameters().allocate(weights, key);

  if (source.extra_layers() > model.outputs().extra_layers) {
    log::notice("{} has {} layers after its encoder, of which this model keeps {}", source.source,
                source.extra_layers(), model.outputs().extra_layers);
  }
  if (source.head) {
    carry_head(source, *source.head, kHeadName, dictionaries.find(kTarget)->second, model);
  }
  if (source.second_head && model.outputs().second_symbols > 0) {
    carry_head(source, *source.second_head, kSecondHeadName,
               dictionaries.find(kSecondTarget)->second, model);
  }
}

std::unique_ptr<CtcModel> load_encoder(Pretrained source, Runtime runtime) {
  ModelShape shape = shape_of(source);
  shape.encoder.label_embeddings.clear();
  source.head.reset();
  source.second_head.reset();
  auto model = std::make_unique<CtcModel>(
      runtime, shape, OutputShape{.symbols = 1, .extra_layers = source.extra_layers()},
      CtcOptions());
  transfer_weights(source, {}, RandomKey(0), *model);
  return model;
}

}  // namespace fairtrain::wav2vec2
