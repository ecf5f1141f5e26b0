#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "fairtrain/decode/ctc/beam_search.h"

namespace fairtrain::decode {

struct SearchOptions {
  std::filesystem::path language_model;  ///< Empty for none; the weights then have no effect.
  std::filesystem::path lexicon;         ///< Empty to allow any spelling.
  Weights weights;
  Beam beam;
};

/// From a CTC model's output to words. Any thread may use it.
class Decoder {
 public:
  /// Decodes greedily if there is no `search`. A `twin` has read the same language model, and
  /// shares it. Throws UserError.
  Decoder(const text::Dictionary& dictionary, std::string_view post_process,
          const std::optional<SearchOptions>& search, const Decoder* twin = nullptr);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  virtual ~Decoder() = default;

  /// The text of each symbol. With two alphabets, these are the first one's.
  const Pieces& pieces() const { return pieces_; }
  virtual int64_t columns() const { return pieces_.size(); }

  /// One sentence's words, each from the first frame of its first symbol to the last of its last.
  virtual std::vector<Word> decode(const Emissions& emissions) const;

  /// The n-best list: every hypothesis of the final beam. The decoder must not be a greedy one.
  std::vector<Hypothesis> hypotheses(const Emissions& emissions) const;

 private:
  Pieces pieces_;
  std::shared_ptr<const LanguageModel> model_;
  std::unique_ptr<Speller> speller_;
  Beam beam_;
};

/// The hypothesis's words, with their spans in frames.
std::vector<Word> timed_words(Hypothesis hypothesis, const Emissions& emissions);

}  // namespace fairtrain::decode
