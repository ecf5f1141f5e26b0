#include "fairtrain/models/zipformer/icefall_flags.h"

#include <array>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/checkpoint/outline.h"
#include "fairtrain/checkpoint/running_average.h"
#include "fairtrain/config/hydra/interpolation.h"

namespace fairtrain::zipformer {
namespace {

using config::Setting;

constexpr const char* kDefaultFolder = "zipformer/exp";
constexpr const char* kLastSave = "checkpoint_last.pt";
constexpr std::string_view kOwnGroup = "icefall.";

/// Switches for what fairtrain lacks.
constexpr std::array kLacking = {"use_attention_decoder", "use_cr_ctc", "concatenate_cuts"};
/// Flags that only serve the switches in kLacking, or that change no result.
constexpr std::array kWithoutEffect = {"attention_decoder_dim",
                                       "attention_decoder_num_layers",
                                       "attention_decoder_attention_dim",
                                       "attention_decoder_num_heads",
                                       "attention_decoder_feedforward_dim",
                                       "attention_decoder_loss_scale",
                                       "cr_loss_scale",
                                       "time_mask_ratio",
                                       "duration_factor",
                                       "gap",
                                       "print_diagnostics",
                                       "inf_check",
                                       "return_cuts",
                                       "input_strategy"};
constexpr std::array kTranslated = {"tensorboard", "start_epoch", "start_batch"};

bool is_on(const Setting& setting) {
  if (const std::optional<bool> value = config::switch_value(to_text(setting.value))) return *value;
  throw UserError({"this flag takes 1 or 0", setting.typed});
}

/// The checkpoint with this number that the folder's run was restored from, even if that file has
/// since been deleted.
std::optional<std::filesystem::path> earlier_start(const std::filesystem::path& folder,
                                                   int64_t number, bool by_updates) {
  if (!is_file(folder / kLastSave)) return std::nullopt;
  const checkpoint::Node last = checkpoint::read_outline(folder / kLastSave);
  const checkpoint::Node* file = last.find_path("fairtrain.config.checkpoint.restore_file");
  if (file == nullptr || checkpoint::number_of_save(file->as<std::string>(), by_updates) != number)
    return std::nullopt;
  return file->as<std::string>();
}

/// A new run's files would later be taken for the continuation of icefall's.
void refuse_new_run_beside_icefalls(const std::filesystem::path& folder) {
  const auto saves = checkpoint::numbered_saves(folder, /*by_updates=*/false);
  if (saves.empty() || is_file(folder / kLastSave)) return;
  const auto& [epoch, file] = *saves.rbegin();
  if (!file.filename().native().starts_with("epoch-")) return;
  throw UserError(
      {"this folder holds a run of icefall's, and the command would begin another", file.string(),
       fmt::format("to carry it on, add --start-epoch {}; for a new run, choose another --exp-dir",
                   epoch + 1)});
}

/// --start-epoch E goes on from the save after the epoch before, and --start-batch from a save by
/// updates.
std::optional<Setting> starting_file(const Setting& start, const std::string& folder) {
  const bool by_updates = start.key.ends_with("start_batch");
  const std::optional<double> given = parse_finite(to_text(start.value));
  if (!given || *given < (by_updates ? 0 : 1) || *given > 1e15 ||
      *given != static_cast<int64_t>(*given))
    throw UserError({"this flag takes the number of an epoch or an update", start.typed});
  const int64_t number = static_cast<int64_t>(*given) - (by_updates ? 0 : 1);
  if (number == 0) return std::nullopt;
  const auto saves = checkpoint::numbered_saves(folder, by_updates);
  const auto file =
      saves.contains(number) ? saves.at(number) : earlier_start(folder, number, by_updates);
  if (!file) {
    throw UserError({fmt::format("{} has no checkpoint of {} {}", folder,
                                 by_updates ? "update" : "epoch", number),
                     start.typed,
                     "check --exp-dir; or leave the flag out, and the run resumes by itself"});
  }
  return Setting{"checkpoint.restore_file",
                 config::Value(config::escape_interpolations(file->string())), start.typed};
}

void translate_flags(std::vector<Setting>& settings) {
  std::string folder = kDefaultFolder;
  std::map<std::string, Setting> own;
  for (const Setting& setting : settings) {
    if (setting.key == "checkpoint.save_dir") folder = to_text(setting.value);
    if (setting.key.starts_with(kOwnGroup))
      own.insert_or_assign(setting.key.substr(kOwnGroup.size()), setting);
  }
  std::erase_if(settings,
                [](const Setting& setting) { return setting.key.starts_with(kOwnGroup); });

  for (const char* name : kLacking) {
    if (own.contains(name) && is_on(own.at(name)))
      throw UserError(
          {"fairtrain lacks this part of icefall's recipe, which would change the result",
           own.at(name).typed, "leave the flag out"});
  }
  if (own.contains("tensorboard") && !is_on(own.at("tensorboard")))
    settings.push_back({"common.tensorboard_logdir", {}, own.at("tensorboard").typed});
  for (const char* name : {"start_batch", "start_epoch"}) {
    const std::optional<Setting> file =
        own.contains(name) ? starting_file(own.at(name), folder) : std::nullopt;
    if (!file) continue;
    settings.push_back(*file);
    break;
  }
  const bool goes_on = std::ranges::any_of(settings, [](const Setting& setting) {
    return setting.key == "checkpoint.restore_file" || setting.key == "checkpoint.continue_once";
  });
  if (!goes_on) refuse_new_run_beside_icefalls(folder);
}

}  // namespace

config::FlagStyle icefall_flag_style() {
  config::FlagStyle flag_style{
      .keys = {{"--world-size", "distributed_training.distributed_world_size"},
               {"--master-port", "distributed_training.distributed_port"},
               {"--num-epochs", "optimization.max_epoch"},
               {"--base-lr", "optimization.lr"},
               {"--use-fp16", "common.fp16"},
               {"--use-bf16", "common.bf16"},
               {"--exp-dir", "checkpoint.save_dir"},
               {"--save-every-n", "checkpoint.save_interval_updates"},
               {"--keep-last-k", "checkpoint.keep_interval_updates"},
               {"--manifest-dir", "task.data"}},
      .switches_take_values = true,
      .save_folder = kDefaultFolder,
      .translate = translate_flags};
  const auto add = [&](const auto& names) {
    for (const std::string_view name : names)
      flag_style.keys.emplace("--" + replace_all(name, "_", "-"),
                              fmt::format("{}{}", kOwnGroup, name));
  };
  add(kLacking);
  add(kWithoutEffect);
  add(kTranslated);
  return flag_style;
}

config::Value icefall_defaults() {
  return config::parse_yaml(R"(
common: {seed: 42, log_interval: 50, tensorboard_logdir: tensorboard,
         fp16_init_scale: 1, fp16_scale_window: 400, min_loss_scale: 1.0e-5}
dataset: {max_duration: 200, required_batch_size_multiple: 1, num_workers: 2,
          validate_interval_updates: 3000}
optimization: {lr: [0.045], max_epoch: 30, average_period: 200}
checkpoint: {save_interval_updates: 4000, keep_interval_updates: 30}
)",
                            "the defaults of zipformer");
}

}  // namespace fairtrain::zipformer
