#ifdef FAIRTRAIN_FFMPEG_FOLDER

#include "fairtrain/audio/decoders/ffmpeg_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace fairtrain::audio {
namespace {

FfmpegLibrary load_ffmpeg() {
  FfmpegLibrary library;
  // Only this major version has the layout of the headers that we were compiled with.
  const std::string name = fmt::format("libavformat.so.{}", LIBAVFORMAT_VERSION_MAJOR);
  const std::string where_built = fmt::format("{}/{}", FAIRTRAIN_FFMPEG_FOLDER, name);
  void* handle = dlopen(name.c_str(), RTLD_LAZY);
  if (handle == nullptr) {
    library.problem = fmt::format("its library cannot be loaded ({})", dlerror());
    // The loader does not search the folder of an FFmpeg that was installed on its own.
    if (library.problem.find("No such file") == std::string::npos) return library;
    handle = dlopen(where_built.c_str(), RTLD_LAZY);
    if (handle == nullptr) return library;
    library.problem.clear();
  }
  // The search also covers libavcodec and libavutil, which libavformat needs.
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    if (function == nullptr) library.problem = fmt::format("its {} lacks {}", name, symbol);
  };
#define FT_FIND(function) find(library.function, #function);
  FT_FFMPEG_FUNCTIONS(FT_FIND)
#undef FT_FIND
  if (library.problem.empty()) library.av_log_set_level(AV_LOG_QUIET);
  return library;
}

}  // namespace

const FfmpegLibrary& FfmpegLibrary::get() {
  static const FfmpegLibrary library = load_ffmpeg();
  return library;
}

}  // namespace fairtrain::audio

#endif
