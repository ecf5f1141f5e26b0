#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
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

  /// The exit status: 2 if the config or the data is wrong, else 1.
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

/// A fine-tuned model.
class Transcriber {
 public:
  /// `model` and `flags` are those of fairtrain-transcribe, as in {"--lm", "words.arpa", "--cpu"}.
  explicit Transcriber(const std::string& model, const std::vector<std::string>& flags = {});

  /// Transcribes an audio file of any sample rate and length.
  Transcript transcribe(const std::filesystem::path& audio) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fairtrain::v1

#pragma GCC visibility pop
