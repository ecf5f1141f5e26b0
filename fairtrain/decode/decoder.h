#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "fairtrain/decode/beam_search.h"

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
  /// Decodes greedily if there is no `search`. Throws UserError.
  Decoder(const text::Dictionary& dictionary, std::string_view post_process,
          const std::optional<SearchOptions>& search);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  const Pieces& pieces() const { return pieces_; }

  /// One sentence's words, each from the first frame of its first symbol to the last of its last.
  std::vector<Word> decode(const Emissions& emissions) const;

 private:
  Pieces pieces_;
  std::unique_ptr<LanguageModel> model_;
  std::unique_ptr<Speller> speller_;
  Beam beam_;
};

}  // namespace fairtrain::decode
