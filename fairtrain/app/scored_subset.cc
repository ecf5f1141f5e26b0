#include "fairtrain/app/scored_subset.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// The lines of SUBSET.LABELS. By default those of SUBSET.wrd, or without that file SUBSET.ltr.
std::vector<std::string> read_references(const fs::path& folder, const std::string& subset,
                                         std::string labels, const data::Manifest& manifest) {
  const auto file_of = [&](const std::string& kind) { return folder / (subset + "." + kind); };
  if (labels.empty()) {
    labels = !fs::exists(file_of("wrd")) && fs::exists(file_of("ltr")) ? "ltr" : "wrd";
  }
  std::vector<std::string> references = data::read_labels(file_of(labels), manifest);
  for (std::string& line : references) {
    if (labels == "ltr") {
      std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
      std::ranges::replace(line, '|', ' ');
    }
    line = text::single_spaced(line);
  }
  if (std::ranges::all_of(references, &std::string::empty)) {
    throw UserError({.what = fmt::format("every transcript of '{}' is empty", subset),
                     .where = file_of(labels).string(),
                     .fix = "fairtrain-transcribe needs no transcripts"});
  }
  return references;
}

/// The lines of SUBSET.spk.
std::vector<std::string> read_speakers(const fs::path& folder, const std::string& subset,
                                       const data::Manifest& manifest) {
  const fs::path file = folder / (subset + ".spk");
  if (!fs::exists(file)) {
    throw UserError({.what = fmt::format("the speakers of '{}' are not known", subset),
                     .where = file.string(),
                     .fix = "write this file, with each utterance's speaker on its line; "
                            "fairtrain-prepare does if its source names speakers"});
  }
  std::vector<std::string> speakers = data::read_labels(file, manifest);
  std::ranges::replace(speakers, std::string(), std::string("unknown"));
  return speakers;
}

ScoredSubset read_scored_cuts(const fs::path& file, bool with_speakers) {
  ScoredSubset scored{.cuts = data::CutList::read(file, /*transcribed=*/true)};
  for (auto* column : {&scored.names, &scored.references, &scored.speakers})
    column->resize(scored.cuts->size());
  scored.cuts->for_each([&](const data::Cut& cut, int64_t row) {
    if (!cut.text)
      throw UserError({"this cut has no transcript", scored.cuts->where(row),
                       "score only cuts that have a supervision with text"});
    scored.names[row] = cut.id;
    scored.references[row] = text::single_spaced(*cut.text);
    if (with_speakers) scored.speakers[row] = cut.speaker.empty() ? "unknown" : cut.speaker;
  });
  return scored;
}

}  // namespace

ScoredSubset ScoredSubset::read(const fs::path& folder, const std::string& subset,
                                const std::string& labels, bool with_speakers) {
  const std::optional<fs::path> found = data::find_cut_list(folder, subset);
  if (found && found->filename().native().find(".jsonl") != std::string::npos)
    return read_scored_cuts(*found, with_speakers);
  if (!found && data::has_lhotse_manifests(folder))
    data::refuse_cut_list(folder, subset, "--subset");

  data::Manifest manifest = data::Manifest::read(data::find_manifest(folder, subset, "--subset"));
  ScoredSubset scored{.references = read_references(folder, subset, labels, manifest),
                      .speakers = with_speakers ? read_speakers(folder, subset, manifest)
                                                : std::vector<std::string>(manifest.size())};
  for (int64_t row = 0; row < manifest.size(); ++row)
    scored.names.push_back(manifest.video_path(row));
  scored.manifest = std::move(manifest);
  return scored;
}

}  // namespace fairtrain::app
