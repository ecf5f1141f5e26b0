#ifdef FAIRTRAIN_FFMPEG_FOLDER

#include "fairtrain/audio/decoders/ffmpeg_container.h"

#include <algorithm>
#include <array>
#include <span>

#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

/// The demuxers that may run, by the first of their names. Each holds its sound in the file itself.
/// Those left out include hls, dash, concat, imf and sdp, which name other files or hosts.
constexpr auto kSelfContained = std::to_array<std::string_view>(
    {"aac",      "ac3",  "aiff",   "amr",  "ape",  "asf",         "au",   "avi",
     "caf",      "dss",  "dts",    "eac3", "flac", "flv",         "loas", "mov",
     "matroska", "mpeg", "mpegts", "mxf",  "nut",  "ogg",         "rm",   "nistsphere",
     "shn",      "tta",  "w64",    "wav",  "wv",   "yuv4mpegpipe"});

int read_for_ffmpeg(void* from, uint8_t* buffer, int count) {
  const int64_t read = static_cast<Bytes*>(from)->read(buffer, count);
  return read > 0 ? static_cast<int>(read) : AVERROR_EOF;
}

int64_t seek_for_ffmpeg(void* from, int64_t offset, int whence) {
  auto* bytes = static_cast<Bytes*>(from);
  const unsigned mode = static_cast<unsigned>(whence) & ~unsigned{AVSEEK_FORCE};
  return mode == AVSEEK_SIZE ? bytes->size() : bytes->seek(offset, static_cast<int>(mode));
}

}  // namespace

std::string ffmpeg_error_text(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  FfmpegLibrary::get().av_strerror(code, text.data(), text.size());
  return text.data();
}

FfmpegContainer::FfmpegContainer(Bytes& bytes) {
  constexpr int kBufferBytes = 32768;
  bytes.seek(0);
  input_ =
      av_.avio_alloc_context(static_cast<unsigned char*>(av_.av_malloc(kBufferBytes)), kBufferBytes,
                             0, &bytes, read_for_ffmpeg, nullptr, seek_for_ffmpeg);
  context_ = av_.avformat_alloc_context();
  FT_CHECK(input_ != nullptr && context_ != nullptr, "cannot start FFmpeg");
  context_->pb = input_;
  context_->flags = static_cast<int>(static_cast<unsigned>(context_->flags) | AVFMT_FLAG_CUSTOM_IO);
  // A second guard, for a container that refers to another file, as QuickTime's can.
  context_->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) {
    return AVERROR(EPERM);
  };
}

FfmpegContainer::~FfmpegContainer() {
  av_.avformat_close_input(&context_);
  av_.av_free(input_->buffer);
  av_.avio_context_free(&input_);
}

std::unique_ptr<FfmpegContainer> FfmpegContainer::open(Bytes& bytes) {
  std::unique_ptr<FfmpegContainer> container(new FfmpegContainer(bytes));
  const FfmpegLibrary& av = container->av_;
  // FFmpeg 5 made `iformat` a pointer to const. The probe gets no file name, so only the content
  // counts.
  decltype(AVFormatContext::iformat) format = nullptr;
  const int score = av.av_probe_input_buffer2(container->input_, &format, "", nullptr, 0, 0);
  if (score <= AVPROBE_SCORE_RETRY) return nullptr;
  const std::string_view names = format->name;
  // MP3 is left to libmpg123, so that it gives the same samples with and without FFmpeg.
  if (names == "mp3") return nullptr;
  if (std::ranges::count(kSelfContained, names.substr(0, names.find(','))) == 0) {
    bytes.fail(fmt::format("the file is not readable as {}: FFmpeg takes it for '{}', which is not "
                           "a format of self-contained recordings",
                           bytes.medium(), names),
               "name the recording itself, not a playlist; or convert it to WAV or FLAC");
  }
  if (const int status = av.avformat_open_input(&container->context_, "", format, nullptr);
      status < 0) {
    bytes.fail(fmt::format("the file is not readable as {}: it is cut short or damaged ({})",
                           bytes.medium(), ffmpeg_error_text(status)));
  }
  return container;
}

AVStream* FfmpegContainer::best_stream(AVMediaType type) const {
  const int best = av_.av_find_best_stream(context_, type, -1, -1, nullptr, 0);
  return best < 0 ? nullptr : context_->streams[best];
}

void FfmpegContainer::read_only(const AVStream& stream) {
  for (AVStream* other : std::span(context_->streams, context_->nb_streams)) {
    if (other != &stream) other->discard = AVDISCARD_ALL;
  }
}

FfmpegPointer<AVCodecContext> open_codec(const AVStream& stream) {
  const FfmpegLibrary& av = FfmpegLibrary::get();
  const AVCodec* codec = av.avcodec_find_decoder(stream.codecpar->codec_id);
  if (codec == nullptr) return nullptr;
  FfmpegPointer<AVCodecContext> context(av.avcodec_alloc_context3(codec));
  FT_CHECK(context != nullptr, "cannot start FFmpeg");
  context->pkt_timebase = stream.time_base;
  if (av.avcodec_parameters_to_context(context.get(), stream.codecpar) < 0 ||
      av.avcodec_open2(context.get(), codec, nullptr) < 0) {
    return nullptr;
  }
  return context;
}

}  // namespace fairtrain::audio

#endif
