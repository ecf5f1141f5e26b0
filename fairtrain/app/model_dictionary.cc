#include "fairtrain/app/model_dictionary.h"

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::app {

namespace fs = std::filesystem;

text::Dictionary dictionary_of(const models::Pretrained& source, const fs::path& data_folder) {
  if (!source.head) {
    throw UserError({.what = "this model has no output layer, so it cannot transcribe",
                     .where = source.source,
                     .fix = "fine-tune it first, with fairtrain-train and model.w2v_path"});
  }
  if (!source.head->symbols.empty()) return text::Dictionary::restore(source.head->symbols);

  const int64_t outputs = source.head->weight.size(0);
  for (const fs::path& folder : {fs::absolute(source.source).parent_path(), data_folder}) {
    const fs::path file = folder / "dict.ltr.txt";
    if (folder.empty() || !fs::exists(file)) continue;
    text::Dictionary dictionary = text::Dictionary::read(file);
    if (dictionary.size() != outputs) continue;
    log::notice("the model has no dictionary of its own; using {}", file.string());
    return dictionary;
  }
  throw UserError({.what = fmt::format("this model does not name its {} output symbols", outputs),
                   .where = source.source,
                   .fix = "put the dict.ltr.txt that it was trained with in the same folder"});
}

}  // namespace fairtrain::app
