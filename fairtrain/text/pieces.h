#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace fairtrain::text {

/// A SentencePiece model. Any thread may use it.
class PieceModel {
 public:
  /// Throws UserError.
  static PieceModel read(const std::filesystem::path& file);

  /// From the bytes of a model file, which `where` names. Throws UserError.
  PieceModel(std::string_view bytes, const std::string& where);

  /// The pieces of `words`, with spaces between them.
  std::string split(std::string_view words) const;

  /// Every piece but the special ones, in the model's order.
  std::vector<std::string> pieces() const;
  /// Every piece, by its id.
  std::vector<std::string> all_pieces() const;

 private:
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace fairtrain::text
