#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/data/transcripts.h"

namespace fairtrain::data {

/// task.label_rate, in labels per second; not positive if unset.
double declare_label_rate(config::Section& task);

/// task.label_rate as a model declares it, together with model.label_rate, which must agree.
double declare_label_rate(const config::Reader& reader);

/// A label file whose symbols follow the audio at a steady rate, such as HuBERT's units.
class FrameLabels {
 public:
  /// Throws UserError if the file does not have a line for each row of the manifest. With a `rate`
  /// of 0, `audit` accepts whichever steady rate the file has.
  FrameLabels(const std::filesystem::path& file, const Manifest& manifest,
              text::Dictionary dictionary, double rate);

  std::vector<int32_t> operator[](int64_t row) const { return lines_[row]; }
  uint32_t hash(int64_t row) const { return lines_.hash(row); }

  /// Whether this number of labels matches `seconds` of audio, to a tenth of a second.
  bool fit(int64_t labels, double seconds) const;

  /// Checks the symbols of these rows, and their number against each row's duration. If over 1% do
  /// not fit, throws a UserError that gives the file's actual label rate, if that is steady.
  void audit(std::span<const int64_t> rows, std::span<const double> seconds) const;

 private:
  std::filesystem::path file_;
  Transcripts lines_;
  double rate_;
};

}  // namespace fairtrain::data
