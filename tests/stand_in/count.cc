#include "tests/stand_in/count.h"

#include <algorithm>
#include <array>
#include <map>

#include "fairtrain/base/files.h"
#include "fairtrain/base/machine.h"
#include "tests/stand_in/corpus.h"
#include "tests/stand_in/watched_run.h"
#include "tests/support/files.h"

namespace fairtrain::stand_in {
namespace {

/// The first pass also makes what follows from the weights, and the last also steps them. So it
/// takes three to have an ordinary one.
constexpr int64_t kCountedPasses = 3;
constexpr int64_t kSamplesPerSecond = 16000;
constexpr int64_t kLettersPerSecond = 14;

/// A workload of tools/bench/workloads.py, on utterances of 14 s, LibriSpeech's commonest.
struct Workload {
  std::string recipes;
  std::string recipe;
  int64_t utterances;  ///< In a microbatch.
  std::vector<std::string> overrides;
};

Workload workload_named(const std::string& name) {
  if (name == "pretrain") return {"pretrain", "wav2vec2_base", 6, {"model.encoder_layerdrop=0"}};
  Workload workload{"finetune",
                    "base",
                    8,
                    {"model.freeze_finetune_updates=0", "model.layerdrop=0", "model.mask_prob=0.5",
                     "model.mask_channel_prob=0.1"}};
  if (name == "base") return workload;
  if (name != "large") {
    throw UserError({.what = fmt::format("there is no workload '{}'", name),
                     .fix = "use --count base, large or pretrain"});
  }
  workload.utterances = 5;
  for (const char* size : {"encoder_embed_dim=1024", "encoder_ffn_embed_dim=4096",
                           "encoder_layers=24", "encoder_attention_heads=16", "conv_bias=true",
                           "extractor_mode=layer_norm", "layer_norm_first=true"}) {
    workload.overrides.push_back(fmt::format("model.w2v_args.model.{}", size));
  }
  return workload;
}

struct Count {
  int64_t launches = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;

  int64_t bytes() const { return bytes_read + bytes_written; }
};

using Counts = std::array<Count, 2>;  ///< With reference kernels, and with tuned ones.

void print_table(std::string_view title, const std::array<WatchedRun, 2>& runs,
                 const std::function<bool(const Launch&)>& counts) {
  std::map<std::string, Counts> by_op;
  for (size_t side = 0; side < runs.size(); ++side) {
    for (const Launch& launch : runs[side].launches_of(0)) {
      if (!counts(launch)) continue;
      for (Count* count : {&by_op[launch.op][side], &by_op["in all"][side]}) {
        ++count->launches;
        count->bytes_read += launch.bytes_read;
        count->bytes_written += launch.bytes_written;
      }
    }
  }
  if (by_op.empty()) return;
  std::vector<std::pair<std::string, Counts>> rows(by_op.begin(), by_op.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
    return std::pair(row.second[1].bytes(), row.second[0].bytes());
  });
  fmt::print("\n| {:<36} | Reference | MB read | written | Tuned | MB read | written |\n", title);
  fmt::print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  for (const auto& [op, both] : rows) {
    const auto& [reference, tuned] = both;
    fmt::print("| {:<36} | {:9} | {:7.0f} | {:7.0f} | {:5} | {:7.0f} | {:7.0f} |\n", op,
               reference.launches, reference.bytes_read / 1e6, reference.bytes_written / 1e6,
               tuned.launches, tuned.bytes_read / 1e6, tuned.bytes_written / 1e6);
  }
}

void print_launches(const WatchedRun& run) {
  fmt::print("\n");
  for (const Launch& launch : run.launches_of(0)) {
    fmt::print("pass {} {:8.1f} MB  {} {}{}\n", launch.stage.pass,
               (launch.bytes_read + launch.bytes_written) / 1e6, launch.op, launch.shapes,
               launch.only_weights ? "  (only weights)" : "");
  }
}

/// The memory that the run in `folder` said it would take.
std::string planned_memory(const std::filesystem::path& folder) {
  const std::string log = read_file(folder / "hydra_train.log");
  const size_t begin = log.find("in all ") + std::string_view("in all ").size();
  return log.substr(begin, log.find(" of ", begin) - begin);
}

}  // namespace

void print_counts(std::vector<std::string> arguments) {
  const bool lists = std::erase(arguments, "--list") > 0;
  const Workload workload = workload_named(arguments.empty() ? "" : arguments.front());
  const testing::TempFolder folder;
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < kCountedPasses * workload.utterances; ++i) {
    lengths.push_back(14 * kSamplesPerSecond + 80 * i);
  }
  write_corpus(folder, "train", lengths, kSamplesPerSecond / kLettersPerSecond);

  std::array<WatchedRun, 2> runs;
  for (size_t side = 0; side < runs.size(); ++side) {
    const std::string kernels = side == 0 ? "reference" : "fused";
    std::vector<std::string> overrides = {
        "task.data=" + folder.path().string(),
        "common.kernels=" + kernels,
        fmt::format("dataset.batch_size={}", workload.utterances),
        fmt::format("optimization.update_freq={}", kCountedPasses),
        "optimization.merge_batches=false",
        "optimization.max_update=1",
        "dataset.disable_validation=true",
        "checkpoint.no_save=true"};
    overrides.insert(overrides.end(), workload.overrides.begin(), workload.overrides.end());
    overrides.insert(overrides.end(), arguments.begin() + 1, arguments.end());
    runs[side] = watch_run({.config_dir = testing::source_path("configs") / workload.recipes,
                            .config_name = workload.recipe,
                            .overrides = overrides},
                           kDevice, folder.path() / kernels, Arithmetic::kSkipped);
    fmt::print("common.kernels={}: the tensors peak at {}, and the plan was {}\n", kernels,
               describe_bytes(runs[side].journal.peak_bytes),
               planned_memory(folder.path() / kernels));
  }
  print_table("Launches of the second pass", runs,
              [](const Launch& launch) { return launch.stage.pass == 2; });
  print_table(fmt::format("An update of {} microbatches", kCountedPasses), runs,
              [](const Launch& /*launch*/) { return true; });
  if (lists) print_launches(runs.back());
}

}  // namespace fairtrain::stand_in
