#include "fairtrain/hub/environment.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;
using Names = std::initializer_list<const char*>;

/// The first of these environment variables that is set and not empty; the later names are older
/// spellings.
std::string variable(Names names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && !trim(value).empty()) return std::string(trim(value));
  }
  return "";
}

fs::path path_variable(Names names, const fs::path& fallback) {
  const std::string value = variable(names);
  if (value == "~" || value.starts_with("~/")) return variable({"HOME"}) + value.substr(1);
  return value.empty() ? fallback : fs::path(value);
}

bool is_on(std::string_view text) {
  const std::string value = lower_case(text);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string read_token(const fs::path& home) {
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::string origin = "HF_TOKEN";
  const fs::path file = path_variable({"HF_TOKEN_PATH"}, home / "token");
  if (token.empty() && is_file(file)) {
    for_each_line(file, [&](std::string_view line, int64_t) { token += fmt::format("{} ", line); });
    token = std::string(trim(token));
    origin = file.string();
  }
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw UserError({.what = "the Hugging Face token has a space, a line break or a character "
                             "outside ASCII in it",
                     .where = origin,
                     .fix = "put the token alone there"});
  }
  return token;
}

int64_t read_timeout() {
  const std::string text = variable({"HF_HUB_DOWNLOAD_TIMEOUT"});
  if (text.empty()) return 30;
  const int64_t seconds = parse_non_negative(text).value_or(0);
  if (seconds < 1 || !std::in_range<int32_t>(seconds)) {
    throw UserError({.what = fmt::format("HF_HUB_DOWNLOAD_TIMEOUT is '{}'", text),
                     .fix = "give a whole number of seconds, at least 1"});
  }
  return seconds;
}

}  // namespace

Environment Environment::read() {
  const fs::path caches =
      path_variable({"XDG_CACHE_HOME"}, fs::path(variable({"HOME"})) / ".cache");
  const fs::path home = path_variable({"HF_HOME"}, caches / "huggingface");
  std::string endpoint = variable({"HF_ENDPOINT"});
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.endpoint = endpoint.empty() ? "https://huggingface.co" : endpoint,
          .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .token = is_on(variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) ? "" : read_token(home),
          .offline = is_on(variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
          .stall_seconds = read_timeout()};
}

}  // namespace fairtrain::hub
