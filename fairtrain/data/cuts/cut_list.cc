#include "fairtrain/data/cuts/cut_list.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/data/cuts/cut_features.h"
#include "fairtrain/data/cuts/packed_lines.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

UserError placed_at_row(const UserError& error, const std::string& where) {
  Problem problem = error.problems().front();
  problem.where = problem.where.empty() ? where : fmt::format("{}, for {}", problem.where, where);
  return UserError(std::move(problem));
}

class LhotseCuts : public CutList {
 public:
  explicit LhotseCuts(fs::path file) : file_(std::move(file)), lines_(file_) {
    if (lines_.size() == 0)
      throw UserError({"the manifest has no cuts", file_.string(), "write it again"});
  }

  int64_t size() const override { return lines_.size(); }
  Cut at(int64_t row) const override { return parse(lines_.line(row), row); }
  std::string where(int64_t row) const override {
    return fmt::format("{}:{}", file_.string(), lines_.number_of(row));
  }

  void for_each(const std::function<void(const Cut&, int64_t)>& visit) const override {
    lines_.for_each([&](std::string_view line, int64_t row) { visit(parse(line, row), row); });
  }

 private:
  Cut parse(std::string_view line, int64_t row) const {
    try {
      return Cut::parse(line);
    } catch (const UserError& error) {
      throw placed_at_row(error, where(row));
    }
  }

  fs::path file_;
  PackedLines lines_;
};

/// Each recording is a cut.
class ManifestCuts : public CutList {
 public:
  ManifestCuts(const fs::path& file, bool transcribed, bool skip_unreadable)
      : manifest_(Manifest::read(file)) {
    constexpr int64_t kMostAudited = 100'000;
    if (transcribed)
      words_.emplace(open_labels(fs::path(file).replace_extension("wrd"), manifest_));
    manifest_.audit(audio::KaldiFilterBank::kSampleRate,
                    {.full_limit = kMostAudited, .skip_unreadable = skip_unreadable});
  }

  int64_t size() const override { return manifest_.size(); }
  std::string where(int64_t row) const override { return manifest_.where(row); }

  Cut at(int64_t row) const override {
    const fs::path file = manifest_.audio_path(row);
    const int64_t samples = manifest_.samples(row);
    return {
        .id = file.string(),
        .text = words_ ? std::optional(words_->line(row)) : std::nullopt,
        .samples = samples,
        .frames = audio::KaldiFilterBank::frames(samples),
        .tracks = {{.samples = samples, .audio = CutAudio{.file = file, .is_whole_file = true}}}};
  }

  void for_each(const std::function<void(const Cut&, int64_t)>& visit) const override {
    visit_in_parallel(size(), [&](int64_t row) { visit(at(row), row); });
  }

 private:
  Manifest manifest_;
  std::optional<LineFile> words_;
};

/// The names of the folder's manifests, sorted.
std::vector<std::string> cut_lists_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') &&
        (name.ends_with(".jsonl.gz") || name.ends_with(".jsonl") || name.ends_with(".tsv")))
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::unique_ptr<CutList> CutList::read(const fs::path& file, bool transcribed,
                                       bool skip_unreadable) {
  if (file.extension() == ".tsv")
    return std::make_unique<ManifestCuts>(file, transcribed, skip_unreadable);
  return std::make_unique<LhotseCuts>(file);
}

FilterBanks CutList::filter_banks(const Cut& cut, int64_t row, bool from_audio) const {
  try {
    return read_filter_banks(cut, from_audio);
  } catch (const UserError& error) {
    throw placed_at_row(error, where(row));
  }
}

std::optional<fs::path> find_cut_list(const fs::path& folder, const std::string& name) {
  for (const char* ending : {".tsv", ".jsonl.gz", ".jsonl", ""}) {
    if (is_file(folder / (name + ending))) return folder / (name + ending);
  }
  std::vector<std::string> matches = cut_lists_in(folder);
  std::erase_if(matches, [&](const std::string& file) {
    return !file.ends_with("cuts_" + name + ".jsonl.gz") &&
           !file.ends_with("cuts_" + name + ".jsonl");
  });
  // An unpacked copy beside its archive is the same manifest.
  if (matches.size() == 2 && matches[1] == matches[0] + ".gz") return folder / matches[1];
  if (matches.size() > 1) {
    throw UserError(
        {fmt::format("several manifests are called '{}': {}", name, fmt::join(matches, ", ")),
         folder.string(), "give the whole name of one"});
  }
  if (!matches.empty()) return folder / matches.front();
  return is_file(name) ? std::optional<fs::path>(name) : std::nullopt;
}

bool has_lhotse_manifests(const fs::path& folder) {
  return std::ranges::any_of(cut_lists_in(folder),
                             [](const std::string& name) { return !name.ends_with(".tsv"); });
}

void refuse_cut_list(const fs::path& folder, const std::string& name, std::string_view option) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> names = cut_lists_in(folder);
  names.resize(std::min(names.size(), kMostListed));
  throw UserError({fmt::format("there is no manifest '{}'", name), folder.string(),
                   names.empty()
                       ? "name the folder with the manifests, in --manifest-dir or task.data"
                       : fmt::format("set {} to one of: {}", option, fmt::join(names, ", "))});
}

}  // namespace fairtrain::data
