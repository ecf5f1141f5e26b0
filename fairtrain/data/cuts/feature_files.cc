#include "fairtrain/data/cuts/feature_files.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <regex>

#include <Eigen/Core>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

#ifdef FAIRTRAIN_WITH_LILCOM
#include <lilcom/compression.h>
#endif

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBins = audio::KaldiFilterBank::kBins;

[[noreturn]] void refuse_damaged(std::string_view reason) {
  throw UserError(
      {.what = fmt::format("the stored features are damaged: {}", reason),
       .fix = "compute them again, or in training read the audio with --on-the-fly-feats 1"});
}

class FeatureFile {
 public:
  explicit FeatureFile(const fs::path& file)
      : stream_(file, std::ios::binary | std::ios::ate), size_(stream_.tellg()) {
    if (stream_ && is_file(file)) return;
    throw UserError({.what = "cannot open the stored features",
                     .fix = "a manifest's paths are relative to the working directory, so run the "
                            "command where icefall's recipe would run"});
  }

  int64_t size() const { return size_; }

  std::string read(int64_t offset, int64_t count) {
    if (offset < 0 || count < 0 || offset > size_ || count > size_ - offset)
      refuse_damaged("the file is cut short");
    std::string bytes(count, '\0');
    if (!stream_.seekg(offset).read(bytes.data(), count)) refuse_damaged("the file cannot be read");
    return bytes;
  }

 private:
  std::ifstream stream_;
  int64_t size_;
};

void append_frames(const FilterBanks& from, int64_t first, int64_t end, FilterBanks& to) {
  const auto place = [&](int64_t frame) {
    return from.begin() + std::clamp<int64_t>(frame, 0, frames_in(from)) * kBins;
  };
  to.insert(to.end(), place(first), place(end));
}

/// The key is the offset of the first chunk, and then each chunk's length.
FilterBanks read_chunks(FeatureFile& file, std::string_view key, int64_t first, int64_t end) {
  constexpr int64_t kChunkFrames = 500;
  std::vector<int64_t> numbers;
  for (const std::string_view part : split_at(key, ',')) {
    const std::optional<int64_t> number = text::parse_count(part);
    if (!number || *number < 0)
      refuse_damaged(fmt::format("'{}' is no key of an archive", shortened(key)));
    numbers.push_back(std::min(*number, file.size() + 1));
  }
  FilterBanks values;
  int64_t offset = numbers.front();
  for (int64_t chunk = 1, begin = 0; chunk < std::ssize(numbers) && begin < end;
       offset += numbers[chunk++], begin += kChunkFrames) {
    if (begin + kChunkFrames <= first) continue;
    append_frames(decompress_lilcom(file.read(offset, numbers[chunk]), kBins), first - begin,
                  end - begin, values);
  }
  return values;
}

template <class T>
FilterBanks widened(const std::string& bytes) {
  std::vector<T> stored(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(stored.data()));
  FilterBanks values(stored.size());
  std::ranges::transform(stored, values.begin(), [](T value) { return static_cast<float>(value); });
  return values;
}

FilterBanks read_numpy(FeatureFile& file, int64_t first, int64_t end) {
  // The magic text, a version, and the length of a header that is a Python dictionary.
  const std::string start = file.read(0, 10);
  if (!start.starts_with("\x93NUMPY\x01")) refuse_damaged("this is not a .npy file");
  const int64_t header_bytes =
      static_cast<uint8_t>(start[8]) + 256 * static_cast<uint8_t>(start[9]);
  const std::string header = file.read(10, header_bytes).substr(0, 200);
  static const std::regex layout(
      R"('descr': '<f([248])', 'fortran_order': (True|False), 'shape': \((\d{1,9}), 80\))");
  std::smatch parts;
  if (!std::regex_search(header, parts, layout))
    refuse_damaged(
        fmt::format("the array is not of 80 floats a frame, but {}", printable(trim(header))));

  const int64_t item = std::stoll(parts[1]), frames = std::stoll(parts[3]);
  const auto read = [&](int64_t from, int64_t count) {
    const std::string bytes = file.read(10 + header_bytes + from * item, count * item);
    if (item == 2) return widened<Eigen::half>(bytes);
    return item == 4 ? widened<float>(bytes) : widened<double>(bytes);
  };
  first = std::min(first, frames);
  const int64_t count = std::min(end, frames) - first;
  if (parts[2] == "False") return read(first * kBins, count * kBins);
  const FilterBanks by_bin = read(0, frames * kBins);
  FilterBanks values(count * kBins);
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = by_bin[i % kBins * frames + first + i / kBins];
  return values;
}

}  // namespace

#ifdef FAIRTRAIN_WITH_LILCOM
std::vector<float> decompress_lilcom(std::string_view bytes, int64_t columns) {
  constexpr int kMostFrames = 10'000'000;
  constexpr size_t kFewestBytes = 6;
  if (bytes.size() < kFewestBytes || bytes.size() > INT32_MAX ||
      !bytes.starts_with(std::string_view("L\0", 2)))
    refuse_damaged("a chunk is not lilcom's");
  bytes.remove_prefix(2);
  const int size = static_cast<int>(bytes.size());
  const char* const first = &bytes.front();
  std::array<int, 17> shape{};  // The number of axes, and then their sizes.
  if (!GetCompressedDataShape(first, size, shape.data()) || shape[0] != 2 ||
      shape[1] > kMostFrames || shape[2] != columns) {
    refuse_damaged("a chunk has another shape than the manifest says");
  }
  std::vector<float> values(shape[1] * columns);
  const std::array strides{shape[2], 1};
  if (DecompressFloat(first, size, values.data(), 2, &shape[1], strides.data()) != 0)
    refuse_damaged("a chunk does not decode");
  return values;
}
#else
std::vector<float> decompress_lilcom(std::string_view /*bytes*/, int64_t /*columns*/) {
  throw UserError(
      {.what = "this build cannot read features that lilcom compressed",
       .fix = "build with 'make', which fetches lilcom; or in training add --on-the-fly-feats 1"});
}
#endif

FilterBanks read_stored_features(const StoredFeatures& stored, int64_t frames) {
  const bool chunky = stored.type == "lilcom_chunky";
  if (!chunky && stored.type != "lilcom_files" && stored.type != "numpy_files") {
    throw UserError(
        {.what = fmt::format("fairtrain cannot read features that are stored as '{}'",
                             shortened(stored.type)),
         .fix = "convert them with 'lhotse copy-feats -t lilcom_chunky', or in training read the "
                "audio with --on-the-fly-feats 1"});
  }
  const fs::path path = chunky ? stored.path : stored.path / stored.key;
  const int64_t first = stored.first_frame, end = first + frames;
  try {
    FeatureFile file(path);
    if (chunky) return read_chunks(file, stored.key, first, end);
    if (stored.type == "numpy_files") return read_numpy(file, first, end);
    FilterBanks values;
    append_frames(decompress_lilcom(file.read(0, file.size()), kBins), first, end, values);
    return values;
  } catch (const UserError& error) {
    throw UserError({error.problems().front().what, path.string(), error.problems().front().fix});
  }
}

}  // namespace fairtrain::data
