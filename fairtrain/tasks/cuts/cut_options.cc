#include "fairtrain/tasks/cuts/cut_options.h"

#include "fairtrain/base/strings.h"
#include "fairtrain/data/cuts/cut_list.h"

namespace fairtrain::tasks {

CutOptions CutOptions::declare(config::Section& task) {
  using config::at_least;
  return {
      .folder = task.paths().option<std::string>(
          "data", "data/fbank",
          "The folder with the manifests: lhotse's cuts, or fairtrain's own with .wrd files."),
      .piece_model = task.paths().option<std::string>(
          "bpe_model", "data/lang_bpe_500/bpe.model",
          "The SentencePiece model that cuts transcripts into tokens."),
      .full_libri = task.option(
          "full_libri", true, "In LibriSpeech, 'train' is train-all-shuf and not train-clean-100."),
      .mini_libri = task.option(
          "mini_libri", false, "In LibriSpeech, 'train' is train-clean-5 and 'valid' dev-clean-2."),
      .shortest_seconds = task.optional<double>("shortest_cut",
                                                "Skip training cuts of fewer seconds. By default 1 "
                                                "for lhotse's manifests, and 0 for fairtrain's.",
                                                at_least(0)),
      .longest_seconds =
          task.optional<double>("longest_cut",
                                "Skip training cuts of more seconds. By default 20 for lhotse's "
                                "manifests, and no limit for fairtrain's.",
                                at_least(0)),
      .in_buckets = task.option("bucketing_sampler", true, "Batch cuts of like duration together."),
      .buckets = task.option<int64_t>("num_buckets", 30, "The ranges of duration for that.",
                                      config::in_range(1, 10'000)),
      .shuffle = task.option("shuffle", true, "Take the cuts in a new order in each epoch."),
      .drop_last = task.option(
          "drop_last", true,
          "Leave out the batch that is not full, in an epoch of more batches than buckets."),
      .from_audio =
          task.option("on_the_fly_feats", false,
                      "Compute filter banks from the audio even where a cut has stored ones."),
      .spec_augment =
          task.option("enable_spec_aug", true, "Warp and mask the filter banks in training."),
      .time_warp = task.option<int64_t>(
          "spec_aug_time_warp_factor", 80,
          "The most frames by which the warp moves one; below 1 there is none."),
      .mixes_noise = task.optional<bool>("enable_musan",
                                         "Mix noise into half of the training cuts. By default on "
                                         "for lhotse's manifests, and off for fairtrain's."),
      .noise_manifest =
          task.option<std::string>("noise_subset", "musan_cuts", "The manifest of those noises."),
      .skip_unreadable = task.incidental().option(
          "skip_unreadable_cuts", false, "Skip and count cuts that cannot be read, and go on."),
  };
}

std::vector<std::filesystem::path> CutOptions::manifests_of(const std::string& subset,
                                                            std::string_view option) const {
  if (const auto file = data::find_cut_list(folder, subset)) return {*file};
  std::string names = replace_all(subset, "+", ",");
  if (subset == "train")
    names = mini_libri ? "train-clean-5" : (full_libri ? "train-all-shuf" : "train-clean-100");
  if (subset == "valid")
    names = mini_libri ? "dev-clean-2"
                       : (data::find_cut_list(folder, "dev") ? "dev" : "dev-clean,dev-other");
  std::vector<std::filesystem::path> files;
  for (const std::string_view part : split_at(names, ',')) {
    const std::string name(trim(part));
    const auto file = data::find_cut_list(folder, name);
    if (!file) data::refuse_cut_list(folder, name, option);
    files.push_back(*file);
  }
  return files;
}

}  // namespace fairtrain::tasks
