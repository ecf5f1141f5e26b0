#include "fairtrain/models/wav2vec2/convert/model_dictionary.h"

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/frame_classifier.h"

namespace fairtrain::wav2vec2 {

namespace {

namespace fs = std::filesystem;

text::Dictionary dictionary_of(PretrainedHead& head, const std::string& name, const fs::path& model,
                               const fs::path& data_folder) {
  if (!head.symbols.empty()) return text::Dictionary::restore(head.symbols);
  const int64_t outputs = head.weight.size(0);
  for (const fs::path& folder : {fs::absolute(model).parent_path(), data_folder}) {
    const fs::path file = folder / name;
    if (folder.empty() || !fs::exists(file)) continue;
    text::Dictionary dictionary = text::Dictionary::read(file);
    if (dictionary.size() != outputs) continue;
    log::notice("the model has no dictionary of its own; using {}", file.string());
    head.symbols = dictionary.symbols();
    return dictionary;
  }
  throw UserError(
      {.what = fmt::format("this model does not name its {} output symbols", outputs),
       .where = model.string(),
       .fix = fmt::format("put the {} that it was trained with in the same folder", name)});
}

}  // namespace

Dictionaries name_symbols(Pretrained& source, const fs::path& data_folder) {
  if (source.head_lacks_names) {
    throw UserError({.what = "this model has no vocab.json to name its output symbols",
                     .where = source.source,
                     .fix = "put its tokenizer's vocab.json beside the weights"});
  }
  if (!source.head) {
    throw UserError({.what = "this model has no output layer, so it cannot transcribe",
                     .where = source.source,
                     .fix = "fine-tune it first, with fairtrain-train and model.w2v_path"});
  }
  Dictionaries all;
  all.emplace(kTarget, dictionary_of(*source.head, "dict.ltr.txt", source.source, data_folder));
  if (source.second_head) {
    all.emplace(kSecondTarget,
                dictionary_of(*source.second_head, "add_dict.ltr.txt", source.source, data_folder));
  }
  return all;
}

}  // namespace fairtrain::wav2vec2
