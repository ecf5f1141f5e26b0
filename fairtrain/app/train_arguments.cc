#include "fairtrain/app/train_arguments.h"

#include <algorithm>

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/config/fairseq/flags.h"
#include "fairtrain/config/help.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/override.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;
using config::Setting;
using config::Value;
using Texts = std::vector<std::string>;

constexpr std::string_view kSaveFolder = "checkpoint.save_dir";

constexpr std::string_view kExample =
    R"(fairtrain-train --config-dir configs/finetune --config-name base \
      task.data=/data/manifests model.w2v_path=wav2vec_small.pt

Every option is also a flag, as in fairseq-train:
  fairtrain-train /data/manifests --task audio_finetuning --labels ltr --criterion ctc \
      --arch wav2vec_ctc --w2v-path wav2vec_small.pt --max-tokens 3200000 --lr 3e-5 --fp16

Groups of options. --help GROUP or --help KEY explains one, and --help all lists every option.
)";

/// Answers `--help TOPIC`, if that was asked.
bool explain_topic(const Texts& words, const config::Declarations& declarations) {
  for (size_t at = 0; at < words.size(); ++at) {
    std::string topic;
    if (words[at].starts_with("--help=")) topic = words[at].substr(words[at].find('=') + 1);
    const bool asks = words[at] == "--help" || words[at] == "-h";
    if (asks && at + 2 == words.size() && words.back().find('=') == std::string::npos) {
      topic = words.back();
    }
    if (topic.empty()) continue;
    fmt::print("{}",
               topic == "all" ? option_reference(declarations) : explain(declarations, topic));
    return true;
  }
  return false;
}

/// Takes fairseq-train's DATA, the one argument that is neither a flag nor an override.
void take_data(Texts& overrides, std::vector<Setting>& settings) {
  const auto data = std::ranges::find_if(overrides, [](const std::string& word) {
    std::error_code ignored;
    const bool deletes = word.starts_with('~') && !word.starts_with("~/");
    return (word.find('=') == std::string::npos && !deletes) || fs::is_directory(word, ignored);
  });
  if (data == overrides.end()) return;
  settings.insert(settings.begin(),
                  {"task.data", Value(config::escape_interpolations(*data)), *data});
  overrides.erase(data);
}

/// fairseq-train has no folder for a run, so its outputs are relative to where it was typed.
void anchor_outputs(std::vector<Setting>& settings) {
  for (Setting& setting : settings) {
    if (setting.key != kSaveFolder && setting.key != "common.log_file" &&
        setting.key != "common.tensorboard_logdir") {
      continue;
    }
    if (setting.value.is_null()) continue;
    const fs::path here = config::escape_interpolations(fs::current_path().string());
    setting.value = Value((here / to_text(setting.value)).string());
  }
}

void add_as_overrides(const std::vector<Setting>& settings, config::Request& request) {
  Texts overrides;
  for (const Setting& setting : settings) {
    overrides.push_back(setting.key + '=' + to_override_text(setting.value));
    request.typed_as[overrides.back()] = setting.typed;
  }
  request.overrides.insert(request.overrides.begin(), overrides.begin(), overrides.end());
}

/// Fills in what a command in fairseq-train's style leaves unsaid. Its log and its config go beside
/// its checkpoints.
void complete_flags(std::vector<Setting>& settings, config::Request& request, bool multirun,
                    const std::string& default_folder) {
  if (request.config_name.empty()) take_data(request.overrides, settings);
  if (request.config_name.empty() && !settings.empty() && !multirun) {
    if (std::ranges::count(settings, kSaveFolder, &Setting::key) == 0) {
      settings.push_back({std::string(kSaveFolder), Value(default_folder)});
    }
    const bool moved = std::ranges::any_of(request.overrides, [](const std::string& text) {
      return config::parse_override(text).key == kSaveFolder;
    });
    if (!moved) settings.push_back({"hydra.run.dir", Value(fmt::format("${{{}}}", kSaveFolder))});
  }
  anchor_outputs(settings);
}

}  // namespace

void spell_out(std::string& word) {
  const std::string flag = word.substr(0, word.find('='));
  if (flag == "-cd") word.replace(0, flag.size(), "--config-dir");
  if (flag == "-cp") word.replace(0, flag.size(), "--config-path");
  if (flag == "-cn") word.replace(0, flag.size(), "--config-name");
}

std::optional<TrainArguments> TrainArguments::parse(const Texts& argv,
                                                    const config::Declarations& declarations) {
  Texts words(argv.begin() + 1, argv.end());
  if (words.empty()) {
    throw UserError(
        {.what = "there is nothing to train",
         .fix = "give --config-dir DIR --config-name NAME; see fairtrain-train --help"});
  }
  if (explain_topic(words, declarations)) return std::nullopt;
  std::ranges::for_each(words, spell_out);
  const config::FlagStyle flag_style = flag_style_of(words, declarations);
  std::vector<Setting> settings =
      take_flags(words,
                 {"--help", "--version", "--config-dir", "--config-path", "--config-name",
                  "--multirun", "--run", "--cfg", "--resolve", "--local-rank"},
                 declarations);

  TrainArguments parsed;
  config::Request& request = parsed.request;
  std::string folder, first_folder, show;
  bool single = false;
  int64_t local_rank = -1;
  CommandLine line("fairtrain-train", "Trains a model. The same command again resumes the run.",
                   std::string(kExample) + list_groups(declarations));
  line.option("--config-dir", folder, "Folder of the YAML files. Also -cd.");
  line.option("--config-path", first_folder, "The same; with both, searched first. Also -cp.");
  line.option("--config-name", request.config_name, "The main file, less '.yaml'. Also -cn.");
  line.flag("-m,--multirun", parsed.multirun, "Run a sweep: a job for each value in KEY=1,2.");
  line.flag("-r,--run", single, "Run one job, which is the default.");
  line.option("-c,--cfg", show, "With 'job': print the composed config, and do not train.");
  line.flag("--resolve", parsed.resolve, "With --cfg: replace each ${...} by its value.");
  line.option("--local-rank,--local_rank", local_rank, "Set by torch.distributed.launch.");
  line.option("overrides", request.overrides, "KEY=VALUE, +KEY=VALUE, ++KEY=VALUE or ~KEY.");
  words.insert(words.begin(), argv.front());
  if (!line.parse(words)) return std::nullopt;

  parsed.print_config = !show.empty();
  if (parsed.print_config && show != "job") {
    throw UserError({.what = fmt::format("--cfg cannot show '{}'", show), .fix = "use --cfg job"});
  }
  if (parsed.resolve && !parsed.print_config) {
    throw UserError({.what = "--resolve only applies to --cfg", .fix = "add --cfg job"});
  }
  if (single && parsed.multirun) {
    throw UserError({.what = "--run and --multirun exclude each other", .fix = "remove one"});
  }
  if (local_rank >= 0) parsed.local_rank = static_cast<int>(local_rank);
  request.config_dir = first_folder.empty() ? folder : first_folder;
  if (!first_folder.empty()) request.second_dir = folder;
  if (request.config_name.empty() && !request.config_dir.empty()) request.config_name = "config";
  complete_flags(settings, request, parsed.multirun, flag_style.save_folder);
  add_as_overrides(settings, request);
  return parsed;
}

}  // namespace fairtrain::app
