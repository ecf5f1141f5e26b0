#include "fairtrain/decode/ctc/long_decode.h"

#include <algorithm>
#include <utility>

#include "fairtrain/decode/ctc/greedy.h"

namespace fairtrain::decode {

void LongDecode::append(const Emissions& emissions) {
  values_.insert(values_.end(), emissions.values.begin(), emissions.values.end());
  while (waiting().frames() > most_frames_) decode(find_pause());
}

std::vector<Word> LongDecode::finish() {
  decode(waiting().frames());
  return std::move(words_);
}

int64_t LongDecode::find_pause() const {
  const Pieces& pieces = decoder_.pieces();
  const std::vector<float> scores = waiting().slice(0, most_frames_).columns(0, pieces.size());
  const std::vector<int64_t> path = best_path({scores, pieces.size()});
  // Any pause between words is better than one inside a word, however long.
  std::pair<bool, int64_t> best{false, -1};
  int64_t cut = most_frames_, pause_begin = 0;
  bool parted = true;
  for (int64_t frame = 0; frame <= most_frames_; ++frame) {
    const std::string piece = frame < most_frames_ ? pieces[path[frame]] : "unheard";
    const bool repeated = frame > 0 && frame < most_frames_ && path[frame] == path[frame - 1];
    if (piece == " ") parted = true;
    if (piece.empty() || piece == " ") continue;

    const std::pair pause{parted || piece.front() == ' ', frame - pause_begin};
    if (!repeated && frame > most_frames_ / 4 && pause > best) {
      best = pause;
      cut = std::max((pause_begin + frame) / 2, most_frames_ / 4 + 1);
    }
    pause_begin = frame + 1;
    parted = piece.back() == ' ';
  }
  return cut;
}

void LongDecode::decode(int64_t frames) {
  const Emissions sentence = waiting().slice(0, frames);
  for (Word& word : decoder_.decode(sentence)) {
    words_.push_back({std::move(word.text), frames_done_ + word.begin, frames_done_ + word.end,
                      word.confidence});
  }
  values_.erase(values_.begin(), values_.begin() + std::ssize(sentence.values));
  frames_done_ += frames;
}

}  // namespace fairtrain::decode
