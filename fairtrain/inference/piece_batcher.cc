#include "fairtrain/inference/piece_batcher.h"

#include <deque>

#include <c10/core/GradMode.h>

#include "fairtrain/inference/windows.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::inference {

struct PieceBatcher::Waiting {
  struct Recording {
    int64_t item;
    std::filesystem::path file;
    decode::Transcript transcript;
    std::optional<UserError> failure;
  };

  std::deque<Recording> recordings;
  std::vector<Piece> pieces;
  std::vector<Recording*> owners;  ///< For each piece.
  double seconds = 0;

  /// Reports the recordings that have no piece left to transcribe.
  void hand_over(const Job& job) {
    const Recording* unfinished = owners.empty() ? nullptr : owners.front();
    for (; !recordings.empty() && &recordings.front() != unfinished; recordings.pop_front()) {
      const Recording& done = recordings.front();
      done.failure ? job.fail(*done.failure) : job.take(done.item, done.transcript);
    }
  }
};

PieceBatcher::PieceBatcher(const TranscriberFlags& flags, at::Device device)
    : device_(device), batch_seconds_(flags.batch_seconds) {
  if (batch_seconds_ == 0) batch_seconds_ = device.is_cpu() ? 30 : 200;
}

void PieceBatcher::run(const Job& job) const {
  const c10::NoGradGuard no_gradients;
  Waiting waiting;
  for (int64_t item = 0; item < job.count; ++item) {
    job.show_progress(static_cast<double>(item) / static_cast<double>(job.count));
    Waiting::Recording& recording = waiting.recordings.emplace_back(
        Waiting::Recording{.item = item, .file = job.files(item).video});
    const auto take = [&](Piece piece) {
      waiting.seconds += piece.seconds;
      waiting.pieces.push_back(std::move(piece));
      waiting.owners.push_back(&recording);
      if (waiting.seconds >= batch_seconds_) transcribe_waiting(waiting);
    };
    try {
      const decode::Transcript rest = cut(job, item, take);
      recording.transcript.seconds = rest.seconds;
      std::ranges::copy(rest.words, std::back_inserter(recording.transcript.words));
    } catch (const UserError& error) {
      recording.failure = error;
    }
    if (item + 1 == job.count) transcribe_waiting(waiting);
    waiting.hand_over(job);
  }
}

void PieceBatcher::transcribe_waiting(Waiting& waiting) const {
  if (waiting.pieces.empty()) return;
  std::vector<Batch> rows;
  for (const Piece& piece : waiting.pieces) rows.push_back(piece.input);
  const std::vector<PieceWords> all = transcribe(Batch::join(rows).to(device_), waiting.pieces);
  for (size_t i = 0; i < all.size(); ++i) {
    const Piece& piece = waiting.pieces[i];
    Waiting::Recording& recording = *waiting.owners[i];
    if (!all[i]) recording.failure = output_not_finite(recording.file);
    for (const decode::TimedWord& word : all[i].value_or(std::vector<decode::TimedWord>())) {
      recording.transcript.words.push_back(
          {text::compose(word.text), piece.start_seconds + word.start_seconds * piece.seconds,
           piece.start_seconds + word.end_seconds * piece.seconds, std::nullopt, word.confidence});
    }
  }
  waiting.pieces.clear();
  waiting.owners.clear();
  waiting.seconds = 0;
}

}  // namespace fairtrain::inference
