#pragma once

#include <filesystem>
#include <string>

#include "fairtrain/core/family.h"
#include "fairtrain/models/transformer/text_transformer.h"
#include "fairtrain/tasks/text/sentence_pairs.h"

namespace fairtrain::transformer {

/// A text model as any kind of file holds it, with the names of today's fairseq.
struct StoredModel {
  std::string source;  ///< As the user named it.
  Blueprint blueprint;
  NamedTensors weights;
  Dictionaries dictionaries;   ///< Empty if none are known.
  tasks::Languages languages;  ///< Empty where they are not known.
  bool has_old_layout = false;

  /// Looks for what the files lack in `data_folder`, which may be empty, and then beside them.
  /// Throws UserError.
  static StoredModel read(const ModelFiles& files, const std::filesystem::path& data_folder = {});

  /// The names of the embeddings and of the output layer, with the source's embedding first.
  std::vector<std::string> embedding_names() const;
  /// Drops the last row of the embeddings where that is for a <mask> that `wanted` lacks, as in a
  /// pre-trained BART.
  void drop_mask_row(const Dictionaries& wanted);

  /// The model with these weights. Throws UserError if they do not make a whole one.
  std::unique_ptr<TextTransformer> build(Runtime runtime) const;
};

/// The weights that `stored` has for a model, which may have other heads. Throws UserError if any
/// other is missing, left over or of another shape.
NamedTensors weights_for(const Parameters& parameters, const StoredModel& stored);

/// The two readers behind StoredModel::read(). They fill in all but the numbers of symbols and the
/// positions of learned tables.
StoredModel read_checkpoint(const ModelFiles& files, const std::filesystem::path& data_folder);
StoredModel read_hugging_face(const ModelFiles& files);

/// The prefix of the names of the encoder's tensors.
inline std::string encoder_prefix(const Shape& shape) {
  return shape.has_decoder() ? "encoder." : "encoder.sentence_encoder.";
}

}  // namespace fairtrain::transformer
