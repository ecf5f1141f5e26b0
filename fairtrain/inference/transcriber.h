#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "fairtrain/audio/silence.h"
#include "fairtrain/base/command_line.h"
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
  decode::Weights weights;
  std::string decoder = "joint";
  double second_weight = decode::JointOptions().second_weight;
  double window_seconds = 40;
  double batch_seconds = 0;
  bool cpu = false;

  /// Declares the flags. The model is the first positional argument.
  void declare(CommandLine& line);

  /// The beam search's options; nothing for greedy decoding. Throws UserError if any flag is out of
  /// range.
  std::optional<decode::SearchOptions> search() const;

  /// Throws UserError for an unknown `decoder`.
  Recognizer::Heads heads() const;
};

/// From audio files of any length to timed words.
class Transcriber {
 public:
  /// The files to transcribe, and what to call for each. The calls come in the files' order.
  struct Job {
    int64_t count;
    std::function<std::filesystem::path(int64_t)> file;
    std::function<void(int64_t, const decode::Transcript&)> take;
    /// Called for a file that cannot be read, or on which the model's output is not finite. It may
    /// throw, which ends the job.
    std::function<void(const UserError&)> fail;
    /// Called with the fraction of the files that is done.
    std::function<void(double)> show_progress;
  };

  /// `data_folder` is as for Recognizer. Throws UserError.
  Transcriber(const TranscriberFlags& flags, const Catalog& catalog,
              const std::filesystem::path& data_folder = {});

  int64_t sample_rate() const { return recognizer_.audio_input().sample_rate; }
  const text::Dictionary& dictionary() const { return recognizer_.dictionaries().front(); }

  /// A file that fits the window goes through the model whole, and a longer one in windows that
  /// overlap. No result depends on another file.
  void run(const Job& job) const;

 private:
  struct Waiting {
    std::vector<int64_t> items;
    std::vector<std::vector<float>> waveforms;
    std::vector<audio::Sounding> kept;
    int64_t samples = 0;
  };

  void transcribe_batch(Waiting waiting, const Job& job) const;
  decode::Transcript transcribe_windows(const std::filesystem::path& file,
                                        const std::function<void(double)>& show_progress) const;
  decode::Transcript with_times(const std::vector<decode::Word>& words,
                                const audio::Sounding& kept) const;

  std::optional<decode::SearchOptions> search_;
  Recognizer recognizer_;
  std::unique_ptr<decode::Decoder> decoder_;
  int64_t window_samples_;
  int64_t batch_samples_;
};

}  // namespace fairtrain::inference
