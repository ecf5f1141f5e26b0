#include "fairtrain/tasks/cuts/cut_task.h"

#include "fairtrain/base/files.h"
#include "fairtrain/tasks/cuts/cut_dataset.h"
#include "fairtrain/text/transducer_tokens.h"

namespace fairtrain::tasks {
namespace {

text::PieceModel read_cut_pieces(const std::filesystem::path& file) {
  if (is_file(file)) return text::PieceModel::read(file);
  throw UserError({"there is no SentencePiece model here", file.string(),
                   "name one with --bpe-model: icefall's bpe.model, or what 'fairtrain-prepare "
                   "--units sentencepiece' writes"});
}

class CutTask : public Task {
 public:
  explicit CutTask(CutOptions options)
      : options_(std::move(options)),
        pieces_(read_cut_pieces(options_.piece_model)),
        dictionaries_{{std::string(kTarget), text::transducer_tokens(pieces_)}} {}

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const Model& model) const override {
    return std::make_unique<CutDataset>(subset, purpose, options_, pieces_, dictionary(kTarget),
                                        require_capability<Transducer>(model, "task lhotse_cuts"));
  }

 private:
  CutOptions options_;
  text::PieceModel pieces_;
  Dictionaries dictionaries_;
};

}  // namespace

void register_cut_task(Catalog& catalog) {
  catalog.tasks.add(
      {kCutTaskName, "Filter banks with transcripts, from lhotse's cuts or from audio manifests.",
       [](const config::Reader& reader) -> TaskBuilder {
         config::Section task = reader.section("task");
         return
             [options = CutOptions::declare(task)] { return std::make_unique<CutTask>(options); };
       }});
}

}  // namespace fairtrain::tasks
