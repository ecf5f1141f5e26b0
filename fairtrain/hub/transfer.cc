#include "fairtrain/hub/transfer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "fairtrain/base/deadline.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/hub/cache.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int64_t kQuietBytes = 1 << 20;
constexpr long kTooManyRequests = 429;
/// The hub counts requests over five minutes.
constexpr int64_t kLongestPauseSeconds = 300;

/// `text` as a count; negative if it is not one.
int64_t count_in(const std::string& text) {
  int64_t count = -1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return count;
}

[[noreturn]] void fail(const Client& client, const std::string& reason) {
  throw HubFailure{{.what = fmt::format("cannot download from {}: {}", client.origin(), reason),
                    .fix = "check the network, the proxy and HF_ENDPOINT, and try again: what has "
                           "arrived is kept. Or copy the model's folder here and name that"},
                   /*refused=*/false};
}

[[noreturn]] void fail(const Client& client, const Response& response) {
  if (response.status == kTooManyRequests) {
    throw HubFailure{
        {.what = fmt::format("{} limits your requests ({})", client.origin(), response.describe()),
         .fix = "set HF_TOKEN, which raises the limit, or try again in five minutes. For a large "
                "job, download the model once and set HF_HUB_OFFLINE=1"},
        /*refused=*/false};
  }
  if (response.transient() || (response.status != 401 && response.status != 403)) {
    fail(client, response.describe());
  }
  throw HubFailure{
      {.what = fmt::format("{} has no such model, or does not let you read it ({})",
                           client.origin(), response.describe()),
       .fix = "check the name. For a private or gated model, set HF_TOKEN to the token "
              "of an account that has access"},
      /*refused=*/true};
}

/// How long the server asks to be left alone. The hub says it as `RateLimit: "resolvers";r=0;t=20`.
std::chrono::seconds pause_asked_by(const Response& response) {
  int64_t seconds = count_in(response.header("retry-after"));
  const std::string limit = response.header("ratelimit");
  const size_t at = limit.rfind("t=");
  if (response.status == kTooManyRequests && at != std::string::npos) {
    seconds = std::max(seconds, count_in(limit.substr(at + 2)));
  }
  return std::chrono::seconds(std::clamp<int64_t>(seconds, 0, kLongestPauseSeconds));
}

/// Waits twice as long after each failure, or as long as the server asks.
void pause_after(int failures, const Response& response, const std::string& label) {
  const std::chrono::seconds asked = pause_asked_by(response);
  log::notice("{}: {}; trying again{}", label, response.describe(),
              asked > 0s ? fmt::format(" in {} s, as it asks", asked.count()) : "");
  const auto end = Clock::now() + std::max<Clock::duration>(
                                      250ms * (1U << static_cast<unsigned>(failures)), asked);
  while (Clock::now() < end) {
    pulse::beat();
    std::this_thread::sleep_for(50ms);
  }
}

RemoteFile described_by(const Client& client, const Response& response) {
  const bool linked = response.headers.contains("x-linked-etag");
  RemoteFile file{.commit = response.header("x-repo-commit"),
                  .etag = response.header(linked ? "x-linked-etag" : "etag"),
                  .size = count_in(response.header("x-linked-size"))};
  if (file.size < 0 && response.status == 200)
    file.size = count_in(response.header("content-length"));
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  // The commit and the ETag become file names in the cache.
  if (!is_commit(file.commit) || !is_plain_name(file.etag)) {
    fail(client, "it does not answer as a Hugging Face hub does, with a valid commit and ETag");
  }
  return file;
}

std::string sha256_of(const fs::path& file) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  FT_CHECK(EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1, "OpenSSL lacks SHA-256");
  read_blocks(file, [&](std::string_view block) {
    EVP_DigestUpdate(context.get(), block.data(), block.size());
  });
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

/// A line that rewrites itself on a terminal; elsewhere a log line now and then.
class Progress {
 public:
  Progress(std::string label, int64_t size) : label_(std::move(label)), size_(size) {
    if (size_ >= kQuietBytes) log::info("downloading {} ({})", label_, describe_bytes(size_));
  }
  Progress(Progress&&) = delete;
  ~Progress() {
    if (terminal_) log::set_status_line("");
  }

  void show(int64_t done) {
    if (size_ < kQuietBytes || Clock::now() - shown_ < (terminal_ ? 200ms : 10'000ms)) return;
    shown_ = Clock::now();
    const std::string text = fmt::format("{}: {:.0f}% of {}", fs::path(label_).filename().string(),
                                         100.0 * done / size_, describe_bytes(size_));
    if (terminal_) {
      log::set_status_line(text);
    } else {
      log::info("{}", text);
    }
  }

 private:
  std::string label_;
  int64_t size_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point shown_ = Clock::now();
};

/// One attempt to finish `partial`.
Response append_rest(const Client& client, const std::string& path, const RemoteFile& file,
                     const fs::path& partial, Progress& progress) {
  AppendFile output(partial);
  auto done = static_cast<int64_t>(fs::file_size(partial));
  if (file.size >= 0 && done >= file.size) return {.status = 200};
  bool begun = false;
  return client.get(path, file.size >= 0 ? done : 0, [&](long status, std::string_view piece) {
    if (!std::exchange(begun, true) && status == 200) {  // The server ignored the range.
      fs::resize_file(partial, 0);
      done = 0;
    }
    done += std::ssize(piece);
    if (file.size >= 0 && done > file.size) {
      fs::remove(partial);
      fail(client, "it sends more bytes than it announced");
    }
    output.append(piece);
    progress.show(done);
  });
}

}  // namespace

Lookup look_up(const Client& client, const std::string& path, int attempts) {
  for (int attempt = 1;; ++attempt) {
    const Response response = client.head(path);
    if (!response.transient()) {
      if (response.status == 404) {
        return {.surely_absent = response.header("x-error-code") == "EntryNotFound" &&
                                 is_commit(response.header("x-repo-commit"))};
      }
      if (response.status < 400) return {.file = described_by(client, response)};
    }
    if (!response.transient() || attempt == attempts) fail(client, response);
    pause_after(attempt, response, client.origin());
  }
}

void complete_download(const Client& client, const std::string& path, const RemoteFile& file,
                       const fs::path& partial, const std::string& label) {
  Progress progress(label, file.size);
  int64_t furthest = 0;
  for (int failures = 0;;) {
    Response response = append_rest(client, path, file, partial, progress);
    const auto size = static_cast<int64_t>(fs::file_size(partial));
    if (response.failure.empty() && (response.status == 200 || response.status == 206)) {
      if (size < file.size) {
        response.failure = "the file is cut short";
      } else if ((file.size >= 0 && size > file.size) ||
                 (is_hexadecimal(file.etag, 64) && sha256_of(partial) != file.etag)) {
        response.failure = "the file does not match its checksum";
        fs::remove(partial);
      } else {
        return;
      }
    }
    failures = size > furthest ? 1 : failures + 1;
    furthest = std::max(furthest, size);
    if (!response.transient() || failures == kAttempts) fail(client, response);
    pause_after(failures, response, label);
  }
}

}  // namespace fairtrain::hub
