#pragma once

#include <cstdint>
#include <span>
#include <vector>

/// Changes to a waveform, for augmentation. Any thread may call these functions.
namespace fairtrain::audio {

/// The number of samples that change_speed() gives.
int64_t length_at_speed(int64_t samples, double speed);

/// Plays a waveform `speed` times as fast, which also shifts its pitch.
std::vector<float> change_speed(std::vector<float> samples, double speed);

void amplify(std::span<float> samples, double decibels);

/// Adds `noise`, repeated as often as needed, at `snr_decibels` below the power of `samples`.
/// Silent noise adds nothing.
void add_noise(std::span<float> samples, std::span<const float> noise, double snr_decibels);

/// Convolves a waveform with a room's impulse response. The result keeps the length and the power
/// of the original, and also its timing, since the response's peak counts as its start.
void reverberate(std::span<float> samples, std::span<const float> response);

}  // namespace fairtrain::audio
