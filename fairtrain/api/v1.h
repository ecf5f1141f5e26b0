#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

/// fairtrain's installed interface. It needs C++17, and none of LibTorch's headers. Everything
/// declared here keeps working in later releases.
namespace fairtrain::v1 {

/// The only exception thrown. what() is the message that a program would print.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, int exit_status)
      : std::runtime_error(message), exit_status_(exit_status) {}

  /// The exit status: 2 if the config or the data is wrong, 128 plus the signal for a run that was
  /// stopped, else 1.
  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

/// fairtrain's version, as MAJOR.MINOR.PATCH.
std::string version();

/// One training job: its options, composed and checked.
class Job {
 public:
  /// The arguments are those of fairtrain-train. Reads the YAML files and nothing else.
  Job(const std::filesystem::path& config_dir, const std::string& config_name,
      const std::vector<std::string>& overrides = {});

  /// Every option with the value in force, as one JSON object.
  std::string to_json() const;

  std::filesystem::path run_folder() const;
  std::filesystem::path checkpoint_folder() const;

  /// Trains, or resumes, and returns fairtrain-train's exit status. That program does the work, in
  /// a process of its own, so a failed rank cannot take the caller down. It shares the caller's
  /// stdout and stderr, and if the caller dies it saves and stops.
  [[nodiscard]] int train() const;

  /// train(), but unless the run finishes this throws an Error with the program's message and exit
  /// status.
  void train_or_throw() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

struct Word {
  std::string text;
  double start_seconds = 0;
  double end_seconds = 0;
};

struct Transcript {
  std::string text;
  std::vector<Word> words;
};

/// Mono audio in memory, with full scale at 1.
struct Samples {
  std::vector<float> values;
  int64_t rate = 16000;
};

/// A recording of any sample rate and length: a file, or samples.
using Audio = std::variant<std::filesystem::path, Samples>;

struct ScoredWord : Word {
  /// From 0 to 1: a transcript's confidence, or an alignment's score.
  std::optional<double> confidence;
};

struct ScoredTranscript {
  std::string text;
  std::vector<ScoredWord> words;
  double seconds = 0;  ///< The recording's length.
};

// Any thread may use the models below. Calls on one model, or on its copies, take turns.

/// While it lives, a model's calls on this thread ask `wanted` between pieces of work, such as
/// windows of audio and batches of texts. If it returns true, the call throws an Error with the
/// exit status 130, and the model can still be used.
class InterruptCheck {
 public:
  explicit InterruptCheck(std::function<bool()> wanted);
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

 private:
  std::function<bool()> outer_;
};

/// A fine-tuned model of speech.
class Transcriber {
 public:
  /// `model` and `flags` are those of fairtrain-transcribe, as in {"--lm", "words.arpa", "--cpu"}.
  explicit Transcriber(const std::string& model, const std::vector<std::string>& flags = {});

  /// Transcribes an audio file of any sample rate and length.
  Transcript transcribe(const std::filesystem::path& audio) const;

  /// transcribe() for samples too, and with each word's confidence.
  ScoredTranscript transcribe_scored(const Audio& audio) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Finds when each word of a known text is spoken.
class Aligner {
 public:
  /// `model` is a CTC model. `flags` are fairtrain-align's --exact, --cpu and rules for text.
  explicit Aligner(const std::string& model, const std::vector<std::string>& flags = {});

  ScoredTranscript align(const Audio& audio, const std::string& text) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

struct Features {
  std::vector<float> values;  ///< One frame after another.
  int64_t width = 0;          ///< The values in a frame.
};

/// Gives the output of one of a model's layers.
class FeatureExtractor {
 public:
  /// `model` and `flags` are those of fairtrain-features, as in {"--layer", "6"}.
  FeatureExtractor(const std::string& model, const std::vector<std::string>& flags);

  double frames_per_second() const;
  Features extract(const Audio& audio) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// A model of text.
class TextGenerator {
 public:
  /// `model` is fairtrain-generate's --path, and `flags` are those that go with its --input.
  explicit TextGenerator(const std::string& model, const std::vector<std::string>& flags = {});

  /// For each text its translation, its summary, its label, or the text with each <mask> filled.
  /// With --json, each answer is a JSON object.
  std::vector<std::string> generate(const std::vector<std::string>& texts) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fairtrain::v1

#pragma GCC visibility pop
