#include "fairtrain/audio/stream.h"

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/resampler.h"
#include "fairtrain/audio/sound_file.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {

/// Decodes, mixes and resamples block by block.
class Stream::Source {
 public:
  Source(const std::filesystem::path& file, int64_t sample_rate)
      : file_(file),
        header_(probe(file)),
        size_(resampled_length(header_, sample_rate)),
        sound_(file),
        resampler_(header_.sample_rate, sample_rate) {}

  int64_t size() const { return size_; }

  /// Returns false once there is no more.
  bool append_block(std::vector<float>& samples) {
    if (ended_) return false;
    const std::vector<float> block = next_block();
    resampler_.append(block, samples);
    ended_ = block.empty();
    return true;
  }

 private:
  static constexpr int64_t kBlockSamples = 1 << 14;
  /// An MP3 may state a length that is two of its frames too long.
  static constexpr int64_t kSlackSamples = 2304;

  [[noreturn]] void fail(std::string what) const {
    throw UserError({std::move(what), file_.string(), "copy or convert it again from its source"});
  }

  std::vector<float> next_block() {
    std::vector<float> mono = sound_.read_up_to(kBlockSamples);
    decoded_ += std::ssize(mono);
    if (mono.empty() && decoded_ + kSlackSamples < header_.samples) {
      fail(fmt::format("the audio file is damaged: only {} of its {} samples decode", decoded_,
                       header_.samples));
    }
    return mono;
  }

  std::filesystem::path file_;
  Header header_;
  int64_t size_;
  int64_t decoded_ = 0;
  SoundFile sound_;
  Resampler resampler_;
  bool ended_ = false;
};

Stream::Stream(const std::filesystem::path& file, int64_t sample_rate)
    : source_(std::make_unique<Source>(file, sample_rate)) {}

Stream::~Stream() = default;

int64_t Stream::size() const { return source_->size(); }

std::vector<float> Stream::read(int64_t first, int64_t count) {
  FT_CHECK(first >= first_held_, "sample {} has been dropped", first);
  const int64_t needed = first + count - first_held_;
  while (std::ssize(held_) < needed) {
    // The stated length wins where rounding leaves the decoded one short.
    if (!source_->append_block(held_)) held_.resize(needed);
  }
  held_.erase(held_.begin(), held_.begin() + (first - first_held_));
  first_held_ = first;
  return {held_.begin(), held_.begin() + count};
}

}  // namespace fairtrain::audio
