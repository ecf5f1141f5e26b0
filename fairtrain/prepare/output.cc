#include "fairtrain/prepare/output.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

/// fairseq takes a relative root from the working directory, so the root is absolute.
std::string write_manifest(std::span<const Utterance> utterances) {
  std::vector<std::string> files;
  fs::path folder, real_folder;
  for (const Utterance& utterance : utterances) {
    const fs::path file = fs::absolute(utterance.audio);
    if (file.parent_path() != folder) real_folder = fs::canonical(folder = file.parent_path());
    files.push_back(real_folder / file.filename());
  }
  std::string_view root = files.front();
  for (const std::string& file : files) {
    const size_t shared = std::ranges::mismatch(root, file).in1 - root.begin();
    root = root.substr(0, root.rfind('/', shared - 1) + 1);
  }
  std::string rows = fmt::format("{}\n", root.substr(0, std::max<size_t>(root.size() - 1, 1)));
  for (size_t i = 0; i < files.size(); ++i) {
    const Utterance& one = utterances[i];
    std::string cells = files[i].substr(root.size());
    // AV-HuBERT does not apply the root to the audio's path.
    if (one.frames > 0) {
      cells =
          fmt::format("{}\t{}\t{}\t{}", fs::path(cells).replace_extension().string(), cells,
                      one.sound.empty() ? fs::path("-").native()
                                        : fs::weakly_canonical(fs::absolute(one.sound)).native(),
                      one.frames);
    }
    rows += fmt::format("{}\t{}\n", cells, one.header.samples);
  }
  return rows;
}

}  // namespace

Output::Output(fs::path folder, std::vector<std::string> claimed, bool overwrite)
    : folder_(std::move(folder)), claimed_(std::move(claimed)) {
  std::error_code absent;
  std::erase_if(claimed_, [&](const auto& name) { return !fs::exists(folder_ / name, absent); });
  if (claimed_.empty() || overwrite) return;
  throw UserError({.what = fmt::format("the folder already holds {}", fmt::join(claimed_, ", ")),
                   .where = folder_.string(),
                   .fix = "choose another --out, or replace them with --overwrite"});
}

void Output::add_subset(const std::string& name, std::span<const Utterance> utterances) {
  add(name + ".tsv", write_manifest(utterances));
  if (std::ranges::all_of(utterances, &std::string::empty, &Utterance::speaker)) return;
  std::string speakers;
  for (const Utterance& utterance : utterances) {
    speakers += (utterance.speaker.empty() ? "unknown" : printable(utterance.speaker)) + '\n';
  }
  add(name + ".spk", std::move(speakers));
}

void Output::add_lines(const std::string& name, std::span<const Utterance> utterances,
                       Spelling line) {
  std::string lines;
  for (const Utterance& utterance : utterances) lines.append(utterance.*line).push_back('\n');
  add(name, std::move(lines));
}

void Output::commit() const {
  const fs::path aside = folder_ / ".partial";
  make_folders(aside);
  try {
    for (const auto& [name, content] : files_) write_file(aside / name, content);
  } catch (...) {
    fs::remove_all(aside);
    throw;
  }
  for (const bool manifests : {true, false}) {
    for (const std::string& name : claimed_) {
      if (name.ends_with(".tsv") == manifests) fs::remove(folder_ / name);
    }
  }
  for (const bool manifests : {false, true}) {
    for (const auto& [name, content] : files_) {
      if (name.ends_with(".tsv") == manifests) fs::rename(aside / name, folder_ / name);
    }
  }
  fs::remove_all(aside);
}

}  // namespace fairtrain::prepare
