#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/checkpoint/average.h"
#include "fairtrain/checkpoint/model_files.h"
#include "fairtrain/checkpoint/running_average.h"
#include "fairtrain/core/task.h"

namespace fairtrain {

namespace decode {
struct SearchOptions;
}

using checkpoint::ModelFiles;

struct LoadRequest {
  enum class Part {
    kWhole,    ///< The model with its output layer. One that is only pre-trained is refused.
    kEncoder,  ///< Only the encoder is sure to have the stored weights.
  };

  Runtime runtime;
  Part part = Part::kWhole;
  /// A further place to look for the dictionary of a checkpoint that has none; may be empty.
  std::filesystem::path data_folder;
  /// The dictionaries of the data that the model will read, which must suit it; may be empty.
  Dictionaries dictionaries;
  /// The symbols of a model whose file has none, as tokens.txt or bpe.model; may be empty.
  std::filesystem::path tokens;
  /// Options of the group `model` that the user has given; may be null.
  config::Value options;
};

/// A stored model, ready for inference.
struct LoadedModel {
  std::unique_ptr<Model> model;
  Dictionaries dictionaries;
  std::string post_process;  ///< How its symbols join into words, as `criterion.post_process`.
  /// For each row of the file's own output layer, its place among the first head's logits. Empty if
  /// the orders are the same.
  std::vector<int64_t> file_order;
};

/// Writes a model for another program.
struct Exporter {
  std::string format;  ///< The value of --format.
  bool writes_folder;  ///< If so, `write` fills a folder that exists. Otherwise it writes a file.
  std::function<void(const ModelFiles&, const std::filesystem::path& out)> write;
  /// Adds a search's language model to the folder that `write` filled, and returns its path within
  /// that. Null if the format has no place for one.
  std::function<std::string(const decode::SearchOptions&, const std::filesystem::path& folder)>
      add_language_model;
};

/// Reads the stored models of one family for the programs that do not train. All functions but
/// name() and recognizes() may throw UserError.
class Family {
 public:
  virtual ~Family() = default;

  /// For messages, such as "wav2vec 2.0 and HuBERT".
  virtual std::string name() const = 0;
  /// Whether the files hold a model of this family. A folder may have only its config.json so far.
  virtual bool recognizes(const ModelFiles& files) const = 0;

  /// Whether load() uses ModelFiles::language.
  virtual bool has_languages() const { return false; }
  /// The files of a Hugging Face model that are needed beside config.json and the weights. Throwing
  /// here saves the download of a model that cannot be run.
  virtual std::vector<std::string> files_to_fetch(const ModelFiles& /*files*/) const { return {}; }

  virtual LoadedModel load(const ModelFiles& files, const LoadRequest& request) const = 0;

  /// Adds the family's facts to those of `fairtrain-checkpoint info`, and checks that the model is
  /// complete.
  virtual void describe(const ModelFiles& files, checkpoint::Node& /*facts*/) const {
    load(files, {});
  }

  /// The model without training state, for averaging. The default reads fairtrain's own
  /// checkpoints.
  virtual checkpoint::BareModel bare_model(const ModelFiles& files) const {
    return checkpoint::BareModel::of_own_checkpoint(files);
  }

  /// The mean of the weights over the whole run so far. The default reads fairtrain's own
  /// checkpoints.
  virtual checkpoint::RunningAverage running_average(const ModelFiles& files) const {
    return checkpoint::RunningAverage::of_own_checkpoint(files);
  }

  virtual std::vector<Exporter> exporters() const { return {}; }
};

}  // namespace fairtrain
