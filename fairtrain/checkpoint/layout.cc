#include "fairtrain/checkpoint/layout.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadBytes = 512;

// The number that the first pickle of the older layout holds.
constexpr std::string_view kLegacyMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

[[noreturn]] void fail(std::string what, std::string fix) {
  throw UserError({.what = std::move(what), .fix = std::move(fix)});
}

std::string read_head(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(file, error);
  if (is_directory(status)) {
    fail("this is a folder, not a checkpoint", "name a file in it, such as checkpoint_best.pt");
  }
  if (exists(status) && !is_regular_file(status)) {
    fail("this is a pipe or a device, not a checkpoint", "save the checkpoint to a file first");
  }
  std::ifstream stream(file, std::ios::binary);
  if (!stream) {
    fail(fmt::format("cannot read the checkpoint: {}", std::strerror(errno)),
         "check the path, which is relative to where the command was typed");
  }
  std::string head(kHeadBytes, '\0');
  stream.read(head.data(), kHeadBytes);
  if (stream.bad()) fail_to_read(errno);
  head.resize(stream.gcount());
  return head;
}

bool is_web_page(std::string_view start) {
  const std::string head = lower_case(start);
  return std::ranges::any_of(std::initializer_list<const char*>{"<!doctype html", "<html", "<?xml"},
                             [&](const char* tag) { return head.find(tag) != std::string::npos; });
}

}  // namespace

Layout detect_layout(const std::filesystem::path& file) {
  const std::string head = read_head(file);
  if (head.starts_with("PK\x03\x04")) return Layout::kZip;
  // A length of eight bytes, then JSON. That length may begin as a pickle does.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) return Layout::kSafetensors;
  if (head.starts_with('\x80') && head.find(kLegacyMagic) < 16) return Layout::kLegacy;

  if (head.empty()) {
    fail("the checkpoint is damaged: the file is empty",
         "a download or a save was cut short; fetch it again, or use an earlier checkpoint");
  }
  if (head.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the checkpoint that it stands for",
         "run 'git lfs pull' in its repository, or download the file itself");
  }
  if (is_web_page(head)) {
    fail("this is a web page (HTML or XML), not a checkpoint",
         "the download saved an error or sign-in page; fetch the file by its direct link");
  }
  if (head.starts_with("\x1f\x8b") || head.find("ustar") == 257) {
    fail("this is a gzip or tar archive, not a checkpoint", "unpack it, and name the file inside");
  }
  fail("this is not a checkpoint, or its start is damaged",
       "give a file that torch.save wrote, or a safetensors file");
}

}  // namespace fairtrain::checkpoint
