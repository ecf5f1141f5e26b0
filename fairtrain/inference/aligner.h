#pragma once

#include <functional>

#include "fairtrain/base/command_line.h"
#include "fairtrain/decode/align/cutting.h"
#include "fairtrain/decode/subtitles.h"
#include "fairtrain/inference/recognizer.h"
#include "fairtrain/text/normalization_flags.h"

/// Finds when each word of a known text is spoken. Everything here may throw UserError.
namespace fairtrain::inference {

struct AlignerFlags {
  std::string model;
  text::NormalizationFlags rules;
  bool exact = false;
  bool cpu = false;

  /// Declares the flags. The model is the first positional argument.
  void declare(CommandLine& line);
};

/// The normalised words of a text.
class TextToAlign {
 public:
  /// `name` stands for the text in messages.
  TextToAlign(std::string name, text::Normalization rules)
      : name_(std::move(name)), rules_(std::move(rules)) {}

  void add_line(std::string_view line, int64_t number);
  void require_words() const;

  const std::string& name() const { return name_; }
  const std::vector<std::string>& words() const { return words_; }

 private:
  std::string name_;
  text::Normalization rules_;
  std::vector<std::string> words_;
};

struct Alignment {
  std::vector<decode::AlignedWord> words;
  double frame_seconds;
  double seconds;  ///< The recording's length.

  decode::Transcript transcript() const;
};

class Aligner {
 public:
  Aligner(const AlignerFlags& flags, const Catalog& catalog);

  /// `show_progress` is called with the fraction of the recording that has gone through the model.
  Alignment align(const std::filesystem::path& audio, const TextToAlign& text,
                  const std::function<void(double)>& show_progress) const;

 private:
  Recognizer recognizer_;
  bool exact_;
};

}  // namespace fairtrain::inference
