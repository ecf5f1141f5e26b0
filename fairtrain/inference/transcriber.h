#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "fairtrain/base/command_line.h"
#include "fairtrain/data/clips/clip_files.h"
#include "fairtrain/data/cuts/cut.h"
#include "fairtrain/decode/ctc/joint_decoder.h"
#include "fairtrain/decode/subtitles.h"
#include "fairtrain/inference/recognizer.h"

namespace fairtrain::inference {

/// What fairtrain-eval and fairtrain-transcribe have in common.
struct TranscriberFlags {
  std::string model;
  std::string language_model;
  std::string lexicon;
  std::optional<int64_t> beam;
  std::string lm_weights;  ///< Numbers, separated by commas; empty for the default.
  std::string word_scores;
  bool takes_lists = false;  ///< Whether those two may have several numbers.
  std::string decoder = "joint";
  double second_weight = decode::JointOptions().second_weight;
  std::optional<double> window_seconds;
  double batch_seconds = 0;
  std::string modalities;
  std::string tokens;
  std::optional<int64_t> chunk_size;
  std::optional<int64_t> left_context_frames;
  std::string attention_heads;
  bool cpu = false;
  bool half = false;

  /// Declares the flags. The model is the first positional argument.
  void declare(CommandLine& line);

  /// Each pair of a language model's weight and a word score. Throws UserError.
  std::vector<decode::Weights> weights() const;
  /// The beam search's options, with the first weights(); nothing for greedy decoding. Throws
  /// UserError if any flag is out of range.
  std::optional<decode::SearchOptions> search() const;

  /// Throws UserError for an unknown `decoder`.
  Recognizer::Heads heads() const;

  /// Those of the flags that are options of the group `model`; null if none was given.
  config::Value model_options() const;
};

/// From recordings of any length to timed words.
class Transcriber {
 public:
  /// The recordings to transcribe, and what to call for each. The calls come in their order.
  struct Job {
    int64_t count;
    std::function<data::ClipFiles(int64_t)> files;
    /// If set, it gives each recording's filter banks, and `files` only names it. Only for a
    /// transcriber that reads_filter_banks().
    std::function<data::FilterBanks(int64_t)> filter_banks;
    std::function<void(int64_t, const decode::Transcript&)> take;
    /// Called for a recording that cannot be read, or on which the model's output is not finite. It
    /// may throw, which ends the job.
    std::function<void(const UserError&)> fail;
    /// Called with the fraction of the recordings that is done.
    std::function<void(double)> show_progress;
  };

  /// What to call while audio is still coming.
  struct Listener {
    /// Called with each further bit of the text, as soon as it is certain.
    std::function<void(std::string_view)> take_text;
    /// Called with each word, once the next has begun or the audio has ended.
    std::function<void(const decode::TimedWord&)> take_word;
  };

  /// One that suits the model. `data_folder` is as for load_for_inference(). Throws UserError.
  static std::unique_ptr<Transcriber> open(const TranscriberFlags& flags, const Catalog& catalog,
                                           const std::filesystem::path& data_folder = {});

  virtual ~Transcriber() = default;

  virtual const text::Dictionary& dictionary() const = 0;

  /// Whether training put its transcripts in lower case, whatever their files had.
  virtual bool writes_lower_case() const { return false; }

  /// Whether its text is the class of a recording.
  virtual bool writes_classes() const { return false; }
  virtual bool reads_filter_banks() const { return false; }

  /// The files that the model reads when a user names `file`.
  virtual data::ClipFiles files_of(const std::filesystem::path& file) const { return {file, file}; }

  /// Checks the files of a manifest that the model will read. Throws UserError.
  virtual void audit(data::Manifest& manifest) const = 0;

  /// No result depends on another recording.
  virtual void run(const Job& job) const = 0;

  /// Transcribes standard input as it comes. Throws UserError, also if the model cannot do that.
  virtual void listen(const Listener& listener) const;
};

}  // namespace fairtrain::inference
