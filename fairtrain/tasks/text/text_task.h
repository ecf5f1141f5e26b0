#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/data/tokenizer_files.h"
#include "fairtrain/tasks/text/text_dataset.h"

namespace fairtrain::tasks {

/// The options that all text tasks have.
struct TextTaskOptions {
  std::string data;  ///< A folder, or several separated by colons.
  bool skip_long = false;
  data::TokenizerOptions bpe;

  static TextTaskOptions declare(const config::Reader& reader);
  /// Throws UserError unless each is a folder.
  std::vector<std::filesystem::path> folders() const;
};

/// A head that classifies sentences, or gives numbers for them.
struct ClassificationHead {
  std::string name = "sentence_classification_head";
  int64_t classes = 0;
  bool regression = false;
};

/// What a text task needs of its model.
struct TextDemands {
  std::string task;  ///< The task's name.
  bool generates = false;
  TextFormat format;  ///< Without a tokenizer.
  std::optional<ClassificationHead> head;
};

/// A task on binarized text. Where the source's dictionary is also the target's, it is listed once,
/// as kTarget's.
class TextTask : public Task {
 public:
  const Dictionaries& dictionaries() const override { return dictionaries_; }
  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const Model& model) const override;

  virtual TextDemands demands() const = 0;
  /// The tokenizer for checkpoints to carry: the one that the options name, or the data's, or else
  /// `of_model`. Training does not need one, so a failure to load it is only logged.
  std::optional<text::Tokenizer> tokenizer(std::optional<text::Tokenizer> of_model) const;

 protected:
  explicit TextTask(TextTaskOptions options)
      : options_(std::move(options)), folders_(options_.folders()) {}

  /// Which subset to read, and how.
  struct Reading {
    std::filesystem::path folder;
    std::string subset;
    bool training;
    bool skips_long;
    const TextFormat& model;
    int64_t checked_bytes;  ///< As for data::TokenFile. Folders that alternate share the amount.
  };

  const std::filesystem::path& first_folder() const { return folders_.front(); }

  Dictionaries dictionaries_;

 private:
  virtual std::unique_ptr<TextDataset> read(const Reading& reading) const = 0;

  TextTaskOptions options_;
  std::vector<std::filesystem::path> folders_;
};

/// The dictionary of kSourceText, which may be listed as kTarget's.
const text::Dictionary& source_dictionary(const Dictionaries& dictionaries);

/// The tokenizer that fairtrain-preprocess left in a data folder of any text task.
std::optional<text::Tokenizer> tokenizer_of_data(const std::filesystem::path& folder);

/// Adds translation, masked_lm and sentence_prediction.
void register_text_tasks(Catalog& catalog);

}  // namespace fairtrain::tasks
