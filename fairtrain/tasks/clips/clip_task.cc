#include "fairtrain/tasks/clips/clip_task.h"

#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/tasks/clips/clip_dataset.h"

namespace fairtrain::tasks {
namespace {

class ClipTask : public Task {
 public:
  explicit ClipTask(ClipOptions options) : options_(std::move(options)) {
    if (!std::filesystem::is_directory(options_.data)) {
      throw UserError({"task.data is not a folder", options_.data.string(),
                       "name the folder that holds the .tsv manifests"});
    }
    if (options_.for_decoder) pieces_ = text::PieceModel::read(options_.piece_model.value_or(""));
    for (size_t set = 0; set < options_.labels.size(); ++set) {
      dictionaries_.emplace(
          options_.stream_of(set),
          text::Dictionary::read(options_.label_folder /
                                 fmt::format("dict.{}.txt", options_.labels[set])));
    }
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const Model& model) const override {
    const data::ClipFormat& format =
        require_capability<ClipModel>(model, "this task").clip_format();
    const auto* decoder = dynamic_cast<const SequenceGenerator*>(&model);
    if (options_.for_decoder != (decoder != nullptr)) {
      throw UserError({.what = fmt::format("task.is_s2s is {}, but the model has {} decoder",
                                           options_.for_decoder, decoder != nullptr ? "a" : "no"),
                       .fix = fmt::format("set task.is_s2s={}, or choose another model._name",
                                          !options_.for_decoder)});
    }
    const bool training = purpose == Purpose::kTraining;
    return std::make_unique<ClipDataset>(ClipDataset::Settings{
        .options = options_,
        .format = format,
        .subset = subset,
        .subset_option = training ? "dataset.train_subset" : "dataset.valid_subset",
        .dictionaries = dictionaries_,
        .pieces = pieces_,
        .longest_target =
            decoder != nullptr ? std::optional(decoder->longest_output()) : std::nullopt,
        .for_training = training});
  }

 private:
  std::string how_to_get(std::string_view /*stream*/) const override {
    return "to fine-tune, set task.fine_tuning=true, and leave task.label_rate unset";
  }

  ClipOptions options_;
  std::optional<text::PieceModel> pieces_;
  Dictionaries dictionaries_;
};

}  // namespace

void register_clip_task(Catalog& catalog) {
  catalog.tasks.add({kClipTaskName,
                     "Videos of a mouth and their sound, with a unit for each frame; or with "
                     "fine_tuning, with transcripts.",
                     [](const config::Reader& reader) -> TaskBuilder {
                       return [options = ClipOptions::declare(reader)] {
                         return std::make_unique<ClipTask>(options);
                       };
                     }});
}

}  // namespace fairtrain::tasks
