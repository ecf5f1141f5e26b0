#include "fairtrain/app/decode_command.h"

#include <algorithm>

#include "fairtrain/app/plugins.h"
#include "fairtrain/app/train_arguments.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/log.h"
#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/inference/clip_decoding.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::app {
namespace {

std::string list_decoding_options() {
  const config::Reader reader = config::Reader::describing();
  inference::ClipDecoding::declare(reader);
  std::string lines;
  for (const config::OptionInfo& option : reader.options())
    lines += fmt::format("\n  {}={}\n      {}", option.key, to_json(option.fallback), option.help);
  return lines;
}

}  // namespace

bool names_a_config(const std::vector<std::string>& argv) {
  return std::ranges::any_of(argv, [](std::string word) {
    spell_out(word);
    return word.starts_with("--config-");
  });
}

int decode_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  config::Request request{.config_name = "config"};
  std::string folder, user_dir;
  CommandLine line("fairtrain-generate",
                   "Decodes a subset of clips with an AV-HuBERT model, and scores it.",
                   "fairtrain-generate --config-dir configs/av_hubert --config-name s2s_decode "
                   "dataset.gen_subset=test \\\n"
                   "      common_eval.path=checkpoint_best.pt common_eval.results_path=results "
                   "'override.modalities=[video]'\n\nKeys:" +
                       list_decoding_options());
  line.option("--config-dir,--config-path", folder, "Folder of the YAML files.",
              CommandLine::Need::kRequired);
  line.option("--config-name", request.config_name, "The main file, less '.yaml'.");
  line.option("overrides", request.overrides, "KEY=VALUE, +KEY=VALUE, ++KEY=VALUE or ~KEY.");
  declare_user_dir(line, user_dir);
  std::vector<std::string> words = argv;
  std::ranges::for_each(words, spell_out);
  if (!line.parse(words)) return 0;
  log::set_console(log::Console::kStderr);
  request.config_dir = folder;

  const config::Jobs composed = config::compose_jobs(request, /*multirun=*/false);
  if (composed.multirun)
    throw UserError({"decoding takes one job, and this config is a sweep", "hydra.mode",
                     "run a command for each"});
  const Catalog all = with_plugins(with_plugins(catalog, user_dir), composed.jobs);
  const config::Reader reader(composed.jobs.front().config);
  const auto decoding = inference::ClipDecoding::declare(reader);
  if (!all.plugins.empty()) run::declare_user_dir(reader);
  for (const std::string& notice : reader.finish()) log::notice("{}", notice);
  configure_libtorch();
  decoding.run(all, reader.effective());
  return 0;
}

}  // namespace fairtrain::app
