#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::decode {

/// An n-gram model of words, read by KenLM. Scores are base-10 logarithms, as in an ARPA file.
/// Any thread may query it.
class LanguageModel {
 public:
  using WordId = uint32_t;
  /// The preceding words, as far as they matter.
  using Context = std::array<uint32_t, 11>;
  static constexpr WordId kUnknown = 0;

  /// Reads an ARPA file, gzipped or not, or a KenLM binary. Throws UserError.
  static std::unique_ptr<LanguageModel> read(const std::filesystem::path& file);

  /// A model that knows no words, and scores everything 0.
  static std::unique_ptr<LanguageModel> none();

  virtual ~LanguageModel() = default;

  /// The model's words, without <s>, </s> and <unk>.
  virtual const std::vector<std::string>& vocabulary() const = 0;
  virtual WordId find(std::string_view word) const = 0;

  virtual Context sentence_start() const = 0;
  /// Returns log10 P(word | context), and moves `context` past the word.
  virtual float score(Context& context, WordId word) const = 0;
  virtual float score_sentence_end(Context context) const = 0;
  /// The word's unigram score.
  virtual float score_alone(WordId word) const = 0;
};

}  // namespace fairtrain::decode
