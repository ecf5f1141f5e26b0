#include "fairtrain/models/wav2vec2/convert/export_side_files.h"

#include <fmt/format.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using text::Dictionary;

void write_tokenizer(const Pretrained& model, const PretrainedHead& head, const char* processor,
                     const fs::path& folder) {
  const std::string joining = model.post_process.value_or("letter");
  Node::Dict settings = {{"pad_token", "<pad>"},
                         {"bos_token", "<s>"},
                         {"eos_token", "</s>"},
                         {"unk_token", "<unk>"},
                         {"clean_up_tokenization_spaces", false},
                         {"processor_class", processor}};
  if (joining == "none") {
    settings.emplace_back("tokenizer_class", kPhoneTokenizer);
    settings.emplace_back("do_phonemize", false);
  } else if (joining == "letter" || joining == "sentencepiece") {
    settings.emplace_back("tokenizer_class", "Wav2Vec2CTCTokenizer");
  } else {
    throw UserError({.what = fmt::format("transformers has no CTC tokenizer that joins symbols as "
                                         "criterion.post_process='{}' does",
                                         joining),
                     .where = model.source,
                     .fix = "use --format fairseq, or train with letter, sentencepiece or none"});
  }

  write_json(folder / "vocab.json", hugging_face_vocabulary(model, head));
  write_json(folder / "tokenizer_config.json", settings);
}

}  // namespace

void write_json(const fs::path& file, const Node::Dict& object) {
  const auto json = [](const Node& node) { return to_json(checkpoint::to_config(node, "")); };
  std::string text;
  for (const auto& [key, value] : object) {
    text += fmt::format("{}\n  {}: {}", text.empty() ? "" : ",", json(key), json(value));
  }
  write_file(file, "{" + text + "\n}\n");
}

Node::Dict hugging_face_vocabulary(const Pretrained& model, const PretrainedHead& head) {
  const Dictionary dictionary = Dictionary::restore(head.symbols);
  Node::Dict vocabulary;
  for (int64_t row = 0; row < dictionary.size(); ++row) {
    std::string token = dictionary.symbols()[row];
    // A symbol that a later row overwrote is never a label, and tokens must differ.
    if (dictionary.find(token) != row) token = fmt::format("<row_{}>", row);
    // transformers joins tokens as they are, so a piece that begins a word begins with a space.
    vocabulary.emplace_back(
        model.post_process == "sentencepiece" ? replace_all(token, kPieceBoundary, " ") : token,
        row);
  }
  // The blank is fairseq's "<s>", but transformers' pad token. The rows stay where they are.
  std::swap(vocabulary[Dictionary::kBlank].first, vocabulary[Dictionary::kPad].first);
  return vocabulary;
}

void write_processor(const Pretrained& model, const fs::path& folder) {
  const Architecture architecture = Architecture::read(model.architecture);
  if (model.head)
    write_tokenizer(model, *model.head,
                    architecture.reads_filter_banks ? "Wav2Vec2BertProcessor" : "Wav2Vec2Processor",
                    folder);
  const fs::path file = folder / "preprocessor_config.json";
  const int64_t rate = model.sample_rate.value_or(16000);
  if (architecture.reads_filter_banks) {
    return write_json(file, {{"feature_extractor_type", "SeamlessM4TFeatureExtractor"},
                             {"sampling_rate", rate},
                             {"padding_value", 1.0}});
  }
  write_json(file, {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
                    {"feature_size", int64_t{1}},
                    {"sampling_rate", rate},
                    {"do_normalize", model.normalizes()},
                    {"padding_value", 0.0},
                    // transformers gives a mask only to the models whose norms cannot see padding.
                    {"return_attention_mask",
                     architecture.convolution_norm == FrontEnd::Norm::kEveryLayer}});
}

}  // namespace fairtrain::wav2vec2
