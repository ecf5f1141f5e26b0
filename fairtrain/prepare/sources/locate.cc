#include "fairtrain/prepare/sources/locate.h"

#include <algorithm>
#include <span>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/video.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

/// How many names must all be missing before subfolders are searched unasked.
constexpr size_t kNamesTried = 100;

/// Without SpeechBrain's placeholder for the audio folder, and with Windows's separators turned.
fs::path plain_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  for (const std::string_view root : {"{data_root}/", "$data_root/", "${data_root}/"}) {
    if (name.starts_with(root)) return name.substr(root.size());
  }
  return name;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

bool AudioIndex::is_open_to(const fs::path& file, const fs::path& home) const {
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (reserved_.contains(folder)) return lies_in(home, folder);
  }
  return true;
}

std::vector<fs::path> AudioIndex::find(const fs::path& name, const fs::path& home) {
  if (!by_stem_) {
    by_stem_.emplace();
    try {
      for (const fs::path& file : files_under(root_)) {
        if (!audio::has_audio_extension(file)) continue;
        by_stem_->emplace(file.stem(), file);
        by_stem_->emplace(file.parent_path().filename() / file.stem(), file);
      }
    } catch (const UserError& error) {
      const Problem& problem = error.problems().front();
      log::notice("subfolders are not searched for audio: {} ({})", problem.what, problem.where);
    }
  }
  const bool has_extension = audio::has_audio_extension(name);
  const std::string ending = '/' + name.lexically_normal().native();
  std::vector<fs::path> found;
  const auto [first, last] =
      by_stem_->equal_range(name.lexically_normal().parent_path().filename() /
                            (has_extension ? name.stem() : name.filename()));
  for (auto entry = first; entry != last; ++entry) {
    fs::path file = entry->second;
    const fs::path compared = has_extension ? file : fs::path(file).replace_extension();
    if (compared.native().ends_with(ending) && is_open_to(file, home)) found.push_back(file);
  }
  std::ranges::sort(found);
  return found;
}

fs::path home_of(const fs::path& source) {
  std::error_code absent;
  if (fs::is_directory(source, absent)) return source;
  return source.has_parent_path() ? source.parent_path() : ".";
}

std::optional<fs::path> find_directly(const fs::path& name, const SourceOptions& options) {
  std::vector<fs::path> folders = {options.audio_folder};
  if (options.audio_folder.empty()) {
    std::error_code absent;
    const fs::path& source = options.source;
    const fs::path home = fs::is_directory(source, absent) ? source : source.parent_path();
    folders = {home, home / "clips", home / "wavs", home / "audio", ""};
  }
  const fs::path plain = plain_name(name);
  for (const fs::path& folder : folders) {
    if (is_file(folder / name)) return folder / name;
    fs::path file = folder / plain;
    if (is_file(file)) return file;
    if (audio::has_audio_extension(file)) continue;
    for (const std::string_view extension : audio::kExtensions) {
      if (fs::path whole = fs::path(file).concat(extension); is_file(whole)) return whole;
    }
  }
  return std::nullopt;
}

void locate_recordings(Corpus& corpus, const SourceOptions& options) {
  std::vector<Utterance>& all = corpus.utterances;
  const auto is_direct = [&](const Utterance& one) {
    return find_directly(one.audio, options).has_value();
  };
  const bool searches_first =
      std::ranges::none_of(std::span(all).first(std::min(all.size(), kNamesTried)), is_direct);
  const bool searches = searches_first || !options.audio_folder.empty();
  const fs::path home = home_of(options.source);
  const fs::path likeliest = options.audio_folder.empty() ? home : options.audio_folder;

  std::vector<std::optional<Omission>> verdicts(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    fs::path& name = all[i].audio;
    const auto search = [&] {
      return searches && name.is_relative() ? options.index->find(plain_name(name), home)
                                            : std::vector<fs::path>();
    };
    // A miss of find_directly() costs hundreds of system calls, which a large corpus cannot afford.
    std::vector<fs::path> found = searches_first ? search() : std::vector<fs::path>();
    if (found.size() != 1) {
      const std::optional<fs::path> direct = find_directly(name, options);
      found = direct ? std::vector{*direct} : search();
    }
    if (options.video && std::ranges::any_of(found, audio::has_video_extension))
      std::erase_if(found, std::not_fn(audio::has_video_extension));
    if (found.size() > 1) {
      verdicts[i] = {"a name that fits several files", all[i].where,
                     fmt::format("{} and {}", found[0].string(), found[1].string())};
    }
    name = found.empty() ? (likeliest / name).lexically_normal() : found.front();
  }
  corpus.omit(std::move(verdicts));
}

}  // namespace fairtrain::prepare
