#include "fairtrain/prepare/recordings.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "fairtrain/audio/excerpt.h"
#include "fairtrain/audio/pauses.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/random.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

/// How far a segment may reach past its recording's end, as in Kaldi.
constexpr double kOvershootSeconds = 0.5;

/// Reads an utterance at its file's rate, and makes its header describe what was read.
std::vector<float> read_samples(Utterance& utterance, audio::ExcerptReader& excerpts) {
  audio::Header& header = utterance.header;
  header = audio::probe(utterance.audio);
  if (header.channels == 1 && utterance.channel == 0) utterance.channel.reset();
  if (utterance.channel && !utterance.segment) utterance.segment = Segment{};
  std::vector<float> samples;
  if (const auto& segment = utterance.segment) {
    const double length = utterance.seconds(), end = segment->end_seconds.value_or(length);
    if (segment->start_seconds >= length || end > length + kOvershootSeconds) {
      throw UserError({.what = fmt::format("the segment from {} s to {} s lies beyond the "
                                           "recording's {:.2f} s",
                                           segment->start_seconds, end, length)});
    }
    const int64_t first = std::llround(segment->start_seconds * header.sample_rate);
    const int64_t last = std::min<int64_t>(std::llround(end * header.sample_rate), header.samples);
    if (last - first < header.samples || utterance.channel) {
      samples = excerpts.read(first, last - first);
    } else {
      utterance.segment.reset();
    }
  }
  if (!utterance.segment) samples = audio::load(utterance.audio, header.sample_rate);
  header.samples = std::ssize(samples);
  return samples;
}

void write_copy(Utterance& utterance, std::vector<float> samples, const Copies& copies) {
  const int64_t own_rate = utterance.header.sample_rate;
  const int64_t rate = copies.sample_rate > 0 ? copies.sample_rate : own_rate;
  const double start = utterance.segment ? utterance.segment->start_seconds : 0;
  // Named by what it holds, so that no copy replaces one that another manifest lists.
  RandomKey origin = RandomKey(rate)
                         .child(fs::absolute(utterance.audio).native())
                         .child(std::llround(start * own_rate))
                         .child(samples.size());
  if (utterance.channel) origin = origin.child(*utterance.channel);
  samples = audio::resample(std::move(samples), own_rate, rate);
  utterance.audio = copies.folder /
                    fmt::format("{}-{:016x}.flac", utterance.audio.stem().native(), origin.bits());
  utterance.header = {.samples = std::ssize(samples), .sample_rate = rate, .channels = 1};
  make_folders(copies.folder);
  audio::write_flac(utterance.audio, samples, rate);
}

std::optional<Omission> decode(Utterance& utterance, audio::ExcerptReader& excerpts,
                               const Copies& copies) {
  std::vector<float> samples;
  try {
    samples = read_samples(utterance, excerpts);
  } catch (const UserError& error) {
    return omission_of_file("unreadable audio", utterance, error.problems().front().what);
  }
  if (samples.empty() || usual_frames(utterance.header) == 0) {
    return omission_of_file(
        "too short", utterance,
        fmt::format("its {} samples are shorter than one frame of 25 ms", samples.size()));
  }
  if (std::ranges::adjacent_find(samples, std::not_equal_to()) == samples.end()) {
    return omission_of_file("silent audio", utterance,
                            "it is pure silence: every sample is the same");
  }
  const bool converts =
      copies.sample_rate > 0 && copies.sample_rate != utterance.header.sample_rate;
  if (utterance.segment || converts) write_copy(utterance, std::move(samples), copies);
  return std::nullopt;
}

void notice_short_durations(const std::vector<Utterance>& utterances) {
  // A second allows for a duration that was rounded.
  const auto falls_short = [](const Utterance& one) {
    return one.stated_seconds > 0 && one.seconds() > one.stated_seconds + 1;
  };
  const auto first = std::ranges::find_if(utterances, falls_short);
  if (first == utterances.end()) return;
  log::notice(
      "in {} of {} rows the duration is shorter than the file, as at {} ({} s of {:.2f}). The "
      "whole file is used; if only its first part is meant, give the row an offset of 0",
      std::ranges::count_if(utterances, falls_short), utterances.size(), first->where,
      first->stated_seconds, first->seconds());
}

/// The utterances' indices, in a list for each channel of each file, in the order of their starts.
std::vector<std::vector<size_t>> by_recording(const std::vector<Utterance>& utterances) {
  std::vector<std::vector<size_t>> groups;
  std::map<std::pair<std::string_view, std::optional<int64_t>>, size_t> places;
  for (size_t i = 0; i < utterances.size(); ++i) {
    const Utterance& one = utterances[i];
    const size_t place =
        one.segment
            ? places.try_emplace({one.audio.native(), one.channel}, groups.size()).first->second
            : groups.size();
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(i);
  }
  for (std::vector<size_t>& group : groups) {
    std::ranges::sort(group, {}, [&](size_t i) { return utterances[i].segment->start_seconds; });
  }
  return groups;
}

/// The pieces of an utterance that is too long, given those of its whole recording.
std::vector<Utterance> pieces_of(const Utterance& whole, std::span<const audio::Stretch> stretches,
                                 double rate) {
  const Segment limits = whole.segment.value_or(Segment{});
  std::vector<Utterance> pieces;
  for (const auto& [first, count] : stretches) {
    const double start = std::max(first / rate, limits.start_seconds);
    const double end = std::min((first + count) / rate, limits.end_seconds.value_or(INFINITY));
    if (start < end) pieces.emplace_back(whole).segment = {start, end};
  }
  return pieces;
}

}  // namespace

int64_t usual_frames(const audio::Header& header) {
  const int64_t samples = audio::resampled_length(header, 16000);
  return samples < 400 ? 0 : (samples - 400) / 320 + 1;
}

void cut_recordings(Corpus& corpus, double max_seconds) {
  std::vector<Utterance>& all = corpus.utterances;
  const std::vector<std::vector<size_t>> groups = by_recording(all);
  std::vector<std::vector<Utterance>> pieces(all.size());
  Progress progress("finding pauses", std::ssize(groups));
  data::visit_in_parallel(std::ssize(groups), [&](int64_t group) {
    std::optional<std::vector<audio::Stretch>> stretches;
    for (const size_t i : groups[group]) {
      const Segment times = all[i].segment.value_or(Segment{});
      try {
        if (times.end_seconds.value_or(INFINITY) - times.start_seconds > max_seconds) {
          if (!stretches) stretches = audio::cut_at_pauses(all[i].audio, max_seconds);
          pieces[i] = pieces_of(all[i], *stretches, audio::probe(all[i].audio).sample_rate);
        }
      } catch (const UserError&) {
        stretches.emplace();
      }
      // It is short enough, or else decoding will say why it is unreadable or silent.
      if (pieces[i].empty()) pieces[i].push_back(all[i]);
    }
    progress.advance();
  });
  all.clear();
  for (auto& some : pieces) std::ranges::move(some, std::back_inserter(all));
}

void decode_recordings(Corpus& corpus, Progress& progress, const Copies& copies) {
  std::vector<Utterance>& all = corpus.utterances;
  const std::vector<std::vector<size_t>> groups = by_recording(all);
  std::vector<std::optional<Omission>> verdicts(all.size());
  data::visit_in_parallel(std::ssize(groups), [&](int64_t group) {
    const Utterance& first = all[groups[group].front()];
    audio::ExcerptReader excerpts(first.audio, first.channel);
    for (const size_t i : groups[group]) {
      verdicts[i] = decode(all[i], excerpts, copies);
      progress.advance();
    }
  });
  corpus.omit(std::move(verdicts));
  notice_short_durations(corpus.utterances);
}

}  // namespace fairtrain::prepare
