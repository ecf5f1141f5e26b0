#include "fairtrain/text/pieces.h"

#include <fmt/ranges.h>
#include <sentencepiece_processor.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::text {

PieceModel PieceModel::read(const std::filesystem::path& file) {
  return {read_file(file), file.string()};
}

PieceModel::PieceModel(std::string_view bytes, const std::string& where)
    : processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (bytes.empty() || !processor_->LoadFromSerializedProto(bytes).ok()) {
    throw UserError({.what = "this is not a SentencePiece model",
                     .where = where,
                     .fix = "name the .model file, which fairtrain-prepare or spm_train writes"});
  }
}

std::string PieceModel::split(std::string_view words) const {
  return fmt::format("{}", fmt::join(processor_->EncodeAsPieces(words), " "));
}

std::vector<std::string> PieceModel::all_pieces() const {
  std::vector<std::string> all(processor_->GetPieceSize());
  for (int id = 0; id < std::ssize(all); ++id) all[id] = processor_->IdToPiece(id);
  return all;
}

std::vector<std::string> PieceModel::pieces() const {
  std::vector<std::string> all;
  for (int id = 0; id < processor_->GetPieceSize(); ++id) {
    if (!processor_->IsControl(id) && !processor_->IsUnknown(id)) {
      all.push_back(processor_->IdToPiece(id));
    }
  }
  return all;
}

}  // namespace fairtrain::text
