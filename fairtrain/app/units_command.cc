#include <algorithm>
#include <fstream>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/units/feature_reader.h"
#include "fairtrain/units/kmeans.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;

struct UnitsArguments {
  std::string data;
  std::string out;
  std::string name = "km";
  std::string model;
  std::optional<int64_t> layer;
  std::string centroids;
  std::optional<int64_t> asked_clusters;
  std::string fitted_subset = "train";
  double sample_gb = 1;
  int64_t seed = 1;
  std::vector<std::string> subsets;
  bool drop_silence = false;
  bool skip_unreadable = false;
  bool overwrite = false;
  bool cpu = false;

  int64_t clusters() const { return asked_clusters.value_or(model.empty() ? 100 : 500); }
  std::string labels_file(const std::string& subset) const { return subset + "." + name; }
  std::string dictionary_file() const { return "dict." + name + ".txt"; }
  std::string centroids_file() const { return name + ".centroids.pt"; }
};

void require(bool holds, std::string what, std::string fix) {
  if (!holds) throw UserError({.what = std::move(what), .fix = std::move(fix)});
}

void validate(const UnitsArguments& given) {
  require(given.model.empty() == !given.layer, "--model and --layer go together",
          "give both, such as --layer 6; or neither, for MFCCs");
  require(!given.asked_clusters || given.centroids.empty(), "--centroids fixes the clusters",
          "leave out --clusters");
  require(given.clusters() >= 2 && given.clusters() <= 20'000,
          fmt::format("--clusters is {}", given.clusters()), "give a number from 2 to 20000");
  require(given.sample_gb > 0 && given.sample_gb < 1e6,
          fmt::format("--sample-gb is {}", given.sample_gb), "give a positive number");
  const std::set<std::string> taken = {"", "tsv", "wrd", "ltr", "phn", "spm"};
  require(!taken.contains(given.name) && given.name.find_first_of("/ ") == std::string::npos,
          fmt::format("--name cannot be '{}'", given.name), "use one such as km or km500");
}

std::vector<std::string> manifests_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".tsv") names.insert(entry.path().stem());
  }
  if (names.empty()) {
    throw UserError({"there are no manifests here", folder, "name the folder with the .tsv files"});
  }
  return {names.begin(), names.end()};
}

/// The files of an earlier run that this run invalidates. New centroids invalidate all the old
/// labels.
std::vector<fs::path> stale_files(const UnitsArguments& given) {
  const fs::path out = given.out;
  std::error_code absent;
  const bool same_centroids = fs::equivalent(given.centroids, out / given.centroids_file(), absent);
  std::vector<fs::path> files;
  for (const std::string& subset : same_centroids ? given.subsets : manifests_in(given.data)) {
    files.push_back(out / given.labels_file(subset));
  }
  if (!same_centroids) {
    files.insert(files.end(), {out / given.dictionary_file(), out / given.centroids_file()});
  }
  std::erase_if(files, [&](const fs::path& file) { return !fs::exists(file, absent); });
  if (files.empty() || given.overwrite) return files;
  throw UserError({.what = "this file exists already",
                   .where = files.front(),
                   .fix = "choose another --name or --out, or replace it with --overwrite"});
}

at::Tensor read_centroids(const fs::path& file, const units::FrameFeatures& features) {
  const Node content = checkpoint::read(file);
  const Node *stored = content.find("centroids"), *name = content.find("features");
  const at::Tensor* centroids = stored != nullptr ? stored->get<at::Tensor>() : nullptr;
  if (centroids == nullptr || name == nullptr || centroids->dim() != 2 || centroids->size(0) == 0) {
    throw UserError({"this file holds no centroids", file, "name one that fairtrain-units wrote"});
  }
  if (name->as<std::string>() != features.name || centroids->size(1) != features.width) {
    throw UserError({.what = fmt::format("these are centroids of {}, {} wide, not of {}, {} wide",
                                         name->as<std::string>(), centroids->size(1), features.name,
                                         features.width),
                     .where = file,
                     .fix = "give the --model and --layer that made them"});
  }
  return centroids->to(at::kFloat);
}

at::Tensor fit(const UnitsArguments& given, const units::FrameFeatures& features,
               at::Device device) {
  const int64_t clusters = given.clusters();
  const RandomKey key(given.seed);
  const units::FeatureReader reader(data::find_manifest(given.data, given.fitted_subset, "--fit"),
                                    features, device, given.skip_unreadable);
  const double bytes = given.sample_gb * (1U << 30U);
  const at::Tensor points =
      reader.sample(std::llround(bytes / sizeof(float) / features.width), key.child("sample"));
  require(points.size(0) >= clusters,
          fmt::format("{} frames cannot make {} clusters", points.size(0), clusters),
          "lower --clusters, or give more audio or a larger --sample-gb");
  log::info("fitting {} clusters to {} frames of {}", clusters, points.size(0), features.name);
  report::ProgressBar bar;
  return units::fit_centroids(points, clusters, key.child("clusters"),
                              [&](double done) { bar.show("clustering", done); });
}

void write_labels(const fs::path& file, const units::FeatureReader& reader,
                  const at::Tensor& centroids) {
  std::ofstream lines(file, std::ios::binary);
  const units::FeatureReader::Labelled labelled = reader.label(centroids, lines);
  lines.close();
  if (!lines) throw RunError({"cannot write the labels", file, "check that the disk has room"});
  fmt::print("{}: {} frames, {} of {} units used, mean squared error {:.6g}\n",
             file.filename().string(), labelled.frames,
             centroids.size(0) - std::ranges::count(labelled.counts, 0), centroids.size(0),
             labelled.squared_error / std::max<int64_t>(labelled.frames, 1));
}

/// Everything is written aside first, so that labels of two runs never lie together.
void make_units(const UnitsArguments& given, const Catalog& catalog) {
  configure_libtorch();
  const at::Device device = inference::choose_device(given.cpu);
  const std::vector<fs::path> stale = stale_files(given);
  units::FrameFeatures features =
      given.model.empty() ? units::FrameFeatures::mfcc(device)
                          : units::FrameFeatures::layer_of(catalog.find_model(given.model),
                                                           given.layer.value_or(0), {device});
  require(!features.clips || !given.drop_silence,
          "--del-silence would part the audio from its video", "leave it out");
  features.input.drop_silence = given.drop_silence;
  std::vector<units::FeatureReader> readers;
  for (const std::string& subset : given.subsets) {
    readers.emplace_back(data::find_manifest(given.data, subset, "--subset"), features, device,
                         given.skip_unreadable);
  }
  const fs::path out = given.out, aside = out / (".partial-" + given.name);
  fs::remove_all(aside);
  make_folders(aside);
  try {
    const at::Tensor centroids = given.centroids.empty()
                                     ? fit(given, features, device)
                                     : read_centroids(given.centroids, features).to(device);
    checkpoint::write(aside / given.centroids_file(),
                      Node::Dict{{"centroids", centroids.cpu()}, {"features", features.name}});
    std::string dictionary;
    for (int64_t unit = 0; unit < centroids.size(0); ++unit)
      dictionary += fmt::format("{} 1\n", unit);
    write_file(aside / given.dictionary_file(), dictionary);
    for (size_t i = 0; i < readers.size(); ++i) {
      write_labels(aside / given.labels_file(given.subsets[i]), readers[i], centroids);
    }
  } catch (...) {
    fs::remove_all(aside);
    throw;
  }
  for (const fs::path& file : stale) fs::remove(file);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(aside), {})) {
    fs::rename(file, out / file.filename());
  }
  fs::remove(aside);
  fmt::print(
      "train with: task.data={} task.label_dir={} 'task.labels=[{}]' model.label_rate={}{}\n",
      given.data, given.out, given.name, features.frames_per_second,
      given.drop_silence ? " task.del_silence=true" : "");
}

}  // namespace

int units_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  UnitsArguments given;
  CommandLine line("fairtrain-units",
                   "Labels each frame of a data folder with its k-means cluster, for HuBERT.",
                   "fairtrain-units data\n"
                   "  fairtrain-units data --model checkpoint_best.pt --layer 6 --name km500");
  line.option("data", given.data, "The folder with the manifests.", CommandLine::Need::kRequired);
  line.option("--out", given.out, "The folder for the labels; by default the data folder.");
  line.option("--name", given.name, "The label files' extension; default km.");
  line.flag("--overwrite", given.overwrite, "Replace the labels of that name.");
  line.option("--model", given.model, "Cluster a layer of this model, rather than MFCCs.");
  line.option("--layer", given.layer, "That transformer layer, counted from 1.");
  line.option("--clusters", given.asked_clusters, "By default 100 for MFCCs and 500 for a layer.");
  line.option("--fit", given.fitted_subset, "The subset to find the clusters in; default train.");
  line.option("--sample-gb", given.sample_gb, "The most GiB of its features to use; default 1.");
  line.option("--seed", given.seed, "Decides that sample and the clusters; default 1.");
  line.option("--centroids", given.centroids,
              "Use the clusters of an earlier run: NAME.centroids.pt.");
  line.option("--subset", given.subsets, "The subsets to label; by default every manifest.");
  line.flag("--del-silence", given.drop_silence, "Cut silence first, as task.del_silence does.");
  line.flag("--skip-unreadable", given.skip_unreadable, "Give unreadable audio an empty line.");
  line.flag("--cpu", given.cpu, inference::kCpuHelp);
  std::string user_dir;
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  validate(given);
  if (given.out.empty()) given.out = given.data;
  if (given.subsets.empty()) given.subsets = manifests_in(given.data);
  make_units(given, with_plugins(catalog, user_dir));
  return 0;
}

}  // namespace fairtrain::app
