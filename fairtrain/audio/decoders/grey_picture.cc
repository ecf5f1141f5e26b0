#include "fairtrain/audio/decoders/grey_picture.h"

#ifdef FAIRTRAIN_FFMPEG_FOLDER

#include <algorithm>
#include <array>
#include <vector>

#include "fairtrain/audio/decoders/ffmpeg_library.h"

namespace fairtrain::audio {
namespace {

/// Reads one component of a picture a row at a time, at full width and on a scale of 8 bits.
class ComponentRows {
 public:
  ComponentRows(const AVFrame& picture, const AVPixFmtDescriptor& format, int component)
      : picture_(picture),
        format_(format),
        component_(component),
        shift_x_(component > 0 ? format.log2_chroma_w : 0U),
        shift_y_(component > 0 ? format.log2_chroma_h : 0U),
        stored_(((picture.width - 1U) >> shift_x_) + 1),
        row_(picture.width) {}

  const float* read(unsigned y) {
    const AVComponentDescriptor& layout = format_.comp[component_];
    const auto line = static_cast<int>(y >> shift_y_);
    if (layout.depth == 8 && layout.step == 1) {
      const uint8_t* bytes =
          picture_.data[layout.plane] + int64_t{line} * picture_.linesize[layout.plane];
      std::copy_n(bytes, stored_.size(), stored_.begin());
    } else {
      FfmpegLibrary::get().av_read_image_line(
          stored_.data(), const_cast<const uint8_t**>(picture_.data), picture_.linesize, &format_,
          0, line, component_, static_cast<int>(stored_.size()), 0);
    }
    const float scale = 256.0F / static_cast<float>(1U << static_cast<unsigned>(layout.depth));
    if (shift_x_ == 0) {
      for (size_t x = 0; x < row_.size(); ++x) row_[x] = scale * static_cast<float>(stored_[x]);
    } else {
      for (size_t x = 0; x < row_.size(); ++x)
        row_[x] = scale * static_cast<float>(stored_[x >> shift_x_]);
    }
    return row_.data();
  }

 private:
  const AVFrame& picture_;
  const AVPixFmtDescriptor& format_;
  int component_;
  unsigned shift_x_;
  unsigned shift_y_;
  std::vector<uint16_t> stored_;
  std::vector<float> row_;
};

/// The nearest of 0 to 255, in a form that the compiler vectorises.
inline float to_level(float value) {
  return static_cast<float>(static_cast<int>(std::min(std::max(value + 0.5F, 0.0F), 255.0F)));
}

inline uint8_t grey_of(float red, float green, float blue) {
  return static_cast<uint8_t>(
      to_level(0.299F * to_level(red) + 0.587F * to_level(green) + 0.114F * to_level(blue)));
}

void convert_yuv_row(const std::array<const float*, 3>& rows, int width, bool full_range,
                     uint8_t* grey) {
  const float black = full_range ? 0 : 16, luma_scale = full_range ? 1 : 255.0F / 219,
              chroma_scale = full_range ? 1 : 255.0F / 224;
  const auto [luma, blueness, redness] = rows;
  for (int x = 0; x < width; ++x) {
    const float y = (luma[x] - black) * luma_scale;
    const float u = (blueness[x] - 128) * chroma_scale, v = (redness[x] - 128) * chroma_scale;
    grey[x] = grey_of(y + 1.402F * v, y - 0.344136F * u - 0.714136F * v, y + 1.772F * u);
  }
}

}  // namespace

bool convert_to_grey(const AVFrame& picture, uint8_t* grey) {
  const AVPixFmtDescriptor* format =
      FfmpegLibrary::get().av_pix_fmt_desc_get(static_cast<AVPixelFormat>(picture.format));
  const auto has = [&](uint64_t flag) { return (format->flags & flag) != 0; };
  // NOLINTNEXTLINE(hicpp-signed-bitwise): FFmpeg defines its flags as shifted ints.
  if (format == nullptr || has(AV_PIX_FMT_FLAG_PAL) || has(AV_PIX_FMT_FLAG_BAYER) ||
      format->comp[0].depth > 16)
    return false;
  const bool coloured = format->nb_components >= 3;
  // NOLINTNEXTLINE(hicpp-signed-bitwise)
  const bool is_yuv = coloured && !has(AV_PIX_FMT_FLAG_RGB);
  std::array<ComponentRows, 3> components{{{picture, *format, 0},
                                           {picture, *format, coloured ? 1 : 0},
                                           {picture, *format, coloured ? 2 : 0}}};
  for (int y = 0; y < picture.height; ++y, grey += picture.width) {
    const std::array rows{components[0].read(y), components[1].read(y), components[2].read(y)};
    if (is_yuv) {
      convert_yuv_row(rows, picture.width, picture.color_range == AVCOL_RANGE_JPEG, grey);
    } else {
      for (int x = 0; x < picture.width; ++x) grey[x] = grey_of(rows[0][x], rows[1][x], rows[2][x]);
    }
  }
  return true;
}

}  // namespace fairtrain::audio

#endif
