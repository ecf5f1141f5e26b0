#pragma once

#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
}

/// Every function of FFmpeg's that fairtrain calls.
#define FT_FFMPEG_FUNCTIONS(X)     \
  X(av_find_best_stream)           \
  X(av_frame_alloc)                \
  X(av_frame_free)                 \
  X(av_free)                       \
  X(av_get_packed_sample_fmt)      \
  X(av_log_set_level)              \
  X(av_malloc)                     \
  X(av_packet_alloc)               \
  X(av_packet_free)                \
  X(av_packet_unref)               \
  X(av_pix_fmt_desc_get)           \
  X(av_probe_input_buffer2)        \
  X(av_read_frame)                 \
  X(av_read_image_line)            \
  X(av_seek_frame)                 \
  X(av_strerror)                   \
  X(avcodec_alloc_context3)        \
  X(avcodec_find_decoder)          \
  X(avcodec_flush_buffers)         \
  X(avcodec_free_context)          \
  X(avcodec_get_name)              \
  X(avcodec_open2)                 \
  X(avcodec_parameters_to_context) \
  X(avcodec_receive_frame)         \
  X(avcodec_send_packet)           \
  X(avformat_alloc_context)        \
  X(avformat_close_input)          \
  X(avformat_find_stream_info)     \
  X(avformat_open_input)           \
  X(avio_alloc_context)            \
  X(avio_context_free)

namespace fairtrain::audio {

/// FFmpeg's libraries, loaded when a file first needs them. They are never linked or installed with
/// fairtrain: they bring over a hundred others, and distributions build them under the GPL.
struct FfmpegLibrary {
  /// Loads the libraries on the first call, and turns their log off. Any thread may call it.
  static const FfmpegLibrary& get();

  /// Why the libraries cannot be used. If it is empty, the functions below are there.
  std::string problem;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define FT_DECLARE(function) decltype(&::function) function = nullptr;
  FT_FFMPEG_FUNCTIONS(FT_DECLARE)
#undef FT_DECLARE
};

}  // namespace fairtrain::audio
