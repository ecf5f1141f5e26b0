#pragma once

#include <cstdint>

struct AVFrame;

namespace fairtrain::audio {

/// Writes a decoded picture's grey values, row by row. Returns false for a pixel format that has
/// none to read, such as a palette's.
bool convert_to_grey(const AVFrame& picture, uint8_t* grey);

}  // namespace fairtrain::audio
