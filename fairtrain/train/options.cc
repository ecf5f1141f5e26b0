#include "fairtrain/train/options.h"

#include "fairtrain/base/strings.h"

namespace fairtrain::train {
namespace {

using config::at_least;

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> parts;
  for (const std::string_view part : split_at(text, ',')) {
    if (!trim(part).empty()) parts.emplace_back(trim(part));
  }
  return parts;
}

}  // namespace

DatasetOptions DatasetOptions::declare(config::Section& dataset) {
  config::Section incidental = dataset.incidental();
  DatasetOptions options{
      .train_subset = dataset.comma_separated().option<std::string>(
          "train_subset", "train", "The training manifest, or several separated by commas."),
      .valid_subsets = split_at_commas(dataset.comma_separated().option<std::string>(
          "valid_subset", "valid",
          "Validation manifests, separated by commas. The first ranks the checkpoints.")),
      .train_limits =
          {.max_samples = dataset.optional<int64_t>(
               "max_tokens",
               "The most samples in a batch, or for text the most tokens, padding included.",
               at_least(1)),
           .max_utterances = dataset.optional<int64_t>(
               "batch_size", "The most utterances or sentences in a batch.", at_least(1)),
           .multiple = dataset.option<int64_t>("required_batch_size_multiple", 8,
                                               "Batches above this size hold a multiple of it.",
                                               at_least(1))},
      .valid_limits = {.max_samples = dataset.optional<int64_t>(
                           "max_tokens_valid", "By default max_tokens.", at_least(1)),
                       .max_utterances = dataset.optional<int64_t>(
                           "batch_size_valid", "By default batch_size.", at_least(1))},
      .max_seconds = dataset.optional<double>(
          "max_duration", "The most seconds of audio in a batch, padding included.",
          config::in_range(0.01, 1e6)),
      .skip_long_valid =
          dataset.option("skip_invalid_size_inputs_valid_test", false,
                         "Skip validation utterances or sentences longer than max_tokens_valid."),
      .max_valid_steps = dataset.optional<int64_t>(
          "max_valid_steps", "Validate on this many batches per rank, and one more.", at_least(0)),
      .curriculum = dataset.option<int64_t>(
          "curriculum", 0, "Epochs at the start whose batches are not shuffled.", at_least(0)),
      .threads = incidental.option<int64_t>("num_workers", 1,
                                            "Threads per rank that read the data; 0 counts as 1.",
                                            config::in_range(0, 1024)),
      .prefetch = incidental.option<int64_t>("data_buffer_size", 10,
                                             "Batches per rank that are read ahead.", at_least(0)),
  };
  const data::BatchLimits& train = options.train_limits;
  data::BatchLimits& valid = options.valid_limits;
  if (!valid.max_samples) valid.max_samples = train.max_samples;
  if (!valid.max_utterances) valid.max_utterances = train.max_utterances;
  valid.multiple = train.multiple;
  dataset.require(
      dataset.is_set("max_tokens") || dataset.is_set("batch_size") ||
          dataset.is_set("max_duration"),
      "max_tokens", "the size of a batch is not set",
      "set dataset.max_tokens, such as 3200000 samples or 4096 tokens, or dataset.batch_size");

  const bool disabled = dataset.pacing().option("disable_validation", false,
                                                "Never validate, and read no validation file.");
  dataset.require(disabled || !options.valid_subsets.empty(), "valid_subset",
                  "dataset.valid_subset names no subset",
                  "name one, or set dataset.disable_validation=true");
  if (disabled) options.valid_subsets.clear();
  return options;
}

OptimizationOptions OptimizationOptions::declare(config::Section& optimization) {
  OptimizationOptions options{
      .lr = optimization.option<std::vector<double>>(
          "lr", {0.25}, "The peak learning rate; for the fixed schedule, one per epoch.",
          at_least(0)),
      .update_freq = optimization.option<std::vector<int64_t>>(
          "update_freq", {1}, "Batches per rank in an update; one number, or one per epoch.",
          config::in_range(1, 1 << 20)),
      .clip_norm = optimization.option(
          "clip_norm", 0.0, "Scale the gradient down to this norm; 0 never does.", at_least(0)),
      .skip_remainder_batch = optimization.option(
          "skip_remainder_batch", false, "Skip an epoch's last update if it has too few batches."),
      .average_period = optimization.option<int64_t>(
          "average_period", 0,
          "Keep a running average of the model, sampled every so many updates; 0 keeps none.",
          at_least(0)),
      .merge_batches = optimization.incidental().choice<std::optional<bool>>(
          "merge_batches", {{"auto", std::nullopt}, {"true", true}, {"false", false}},
          "Run as many of an update's batches in one pass as memory allows; auto does so on a GPU. "
          "The update stays the same."),
  };
  optimization.require(!options.lr.empty(), "lr", "optimization.lr is an empty list",
                       "write it like [3e-5]");
  optimization.require(!options.update_freq.empty(), "update_freq",
                       "optimization.update_freq is an empty list", "write it like [1]");
  return options;
}

AgendaOptions AgendaOptions::declare(const config::Reader& reader, const DatasetOptions& data) {
  config::Section common = reader.section("common").incidental();
  config::Section dataset = reader.section("dataset").pacing();
  config::Section optimization = reader.section("optimization").pacing();
  config::Section checkpoint = reader.section("checkpoint").pacing();
  const auto count = [](config::Section& section, std::string_view key, int64_t fallback,
                        std::string_view help) {
    return section.option<int64_t>(key, fallback, help, at_least(0));
  };
  return {
      .log_updates = count(common, "log_interval", 100, "Updates between log lines."),
      .validates = !data.valid_subsets.empty(),
      .validate_epochs = count(dataset, "validate_interval", 1, "Epochs between validations."),
      .validate_updates =
          count(dataset, "validate_interval_updates", 0, "Updates between validations; 0 is off."),
      .validate_after = count(dataset, "validate_after_updates", 0,
                              "No validation, and no save by updates, before this update."),
      .save_epochs = count(checkpoint, "save_interval", 1, "Epochs between saves."),
      .save_updates = count(checkpoint, "save_interval_updates", 0,
                            "Updates between saves, each with a validation; 0 is off."),
      .save_seconds = 60 * checkpoint.option("save_interval_minutes", 30.0,
                                             "Write checkpoint_last.pt at least this often; 0 is "
                                             "off.",
                                             at_least(0)),
      .max_update = count(optimization, "max_update", 0, "Stop at this update; 0 is no limit."),
      .max_epoch = count(optimization, "max_epoch", 0, "Stop after this epoch; 0 is no limit."),
      .max_seconds = 3600 * optimization.option("stop_time_hours", 0.0,
                                                "Stop after training this long, restarts added up; "
                                                "0 is no limit.",
                                                at_least(0)),
      .min_lr = optimization.option("stop_min_lr", -1.0,
                                    "Stop at the end of an epoch if the rate has fallen to this."),
      .patience = std::max<int64_t>(
          0, checkpoint.option<int64_t>(
                 "patience", -1,
                 "Stop after this many validations in a row without a better score; -1 is off.")),
  };
}

Ranking Ranking::declare(config::Section& checkpoint) {
  return {
      .metric = checkpoint.option<std::string>("best_checkpoint_metric", "loss",
                                               "The validation score that ranks checkpoints."),
      .maximize =
          checkpoint.option("maximize_best_checkpoint_metric", false, "A higher score is better."),
  };
}

SaveOptions SaveOptions::declare(config::Section& checkpoint) {
  config::Section section = checkpoint.incidental();
  SaveOptions options{
      .folder = section.paths().option<std::string>(
          "save_dir", "checkpoints",
          "The folder for checkpoints and metrics.jsonl. A relative one lies in the run's folder."),
      .suffix = section.option<std::string>("checkpoint_suffix", "",
                                            "Added to every checkpoint's name, before .pt."),
      .enabled = !section.pacing().option("no_save", false, "Write no checkpoint."),
      .epoch_files = !section.option("no_epoch_checkpoints", false, "Write no checkpointN.pt."),
      .last_file = !section.option("no_last_checkpoints", false,
                                   "Write checkpoint_last.pt only when a signal stops the run."),
      .optimizer_state = !section.pacing().option(
          "no_save_optimizer_state", false,
          "Leave the optimizer's state out; such a run cannot resume exactly."),
      .keep_updates = section.option<int64_t>(
          "keep_interval_updates", -1, "Keep this many of the saves by updates; -1 keeps all."),
      .keep_updates_multiple = section.option<int64_t>(
          "keep_interval_updates_pattern", -1, "Also keep those at multiples of this update."),
      .keep_epochs = section.option<int64_t>(
          "keep_last_epochs", -1, "Keep this many of the saves by epochs; -1 keeps all."),
      .keep_best = section.option<int64_t>(
          "keep_best_checkpoints", -1, "Keep this many best checkpoints, named by their scores."),
  };
  section.require(options.suffix.find('/') == std::string::npos, "checkpoint_suffix",
                  "checkpoint.checkpoint_suffix contains a slash",
                  "choose the folder with checkpoint.save_dir");
  return options;
}

RestoreOptions RestoreOptions::declare(config::Section& checkpoint) {
  const std::string last = "checkpoint_last.pt";
  const auto file = checkpoint.paths().option(
      "restore_file", last,
      "The checkpoint whose run to continue. Of a Hugging Face model, only the weights are taken.");
  const RestoreOptions options{
      .restore_file = file == last ? std::nullopt : std::optional(file),
      .continue_once = checkpoint.paths().optional<std::string>(
          "continue_once", "A checkpoint whose run to continue while save_dir has none."),
      .finetune_from = checkpoint.paths().optional<std::string>(
          "finetune_from_model",
          "A checkpoint or Hugging Face model whose weights to take while save_dir has no "
          "checkpoint."),
      .resets = {.optimizer = checkpoint.option(
                     "reset_optimizer", false,
                     "Take neither the optimizer state, the update count nor the best score."),
                 .data = checkpoint.option("reset_dataloader", false, "Start again at epoch 1."),
                 .meters = checkpoint.option(
                     "reset_meters", false, "Take neither the log's averages nor the best score.")},
  };
  const Resets& resets = options.resets;
  checkpoint.require(!options.finetune_from || !(resets.optimizer || resets.data || resets.meters ||
                                                 options.restore_file),
                     "finetune_from_model",
                     "checkpoint.finetune_from_model goes with neither restore_file nor reset_*",
                     "remove those: it takes the weights and resets all else by itself");
  return options;
}

}  // namespace fairtrain::train
