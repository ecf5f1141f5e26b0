#include "fairtrain/hub/http.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <memory>
#include <utility>

#include <curl/curl.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/base/version.h"

namespace fairtrain::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr long kConnectSeconds = 10;

/// "scheme://host:port" as libcurl will read the URL; empty unless it is an HTTP or HTTPS one.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    std::string result = lower_case(text != nullptr ? text : "");
    curl_free(text);
    return result;
  };
  const std::string scheme = part(CURLUPART_SCHEME), port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return "";
  return fmt::format("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

/// One request and its response, with no redirect followed.
class Exchange {
 public:
  Exchange(const std::string& url, long stall_seconds)
      : handle_(curl_easy_init(), curl_easy_cleanup) {
    FT_CHECK(handle_ != nullptr, "libcurl did not start");
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, fmt::format("fairtrain/{}", version()).c_str());
    // Sizes and ranges are those of the file itself, so no proxy may compress it.
    set(CURLOPT_ACCEPT_ENCODING, "identity");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_CONNECTTIMEOUT, std::min(kConnectSeconds, stall_seconds));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, stall_seconds);
    set(CURLOPT_HEADERFUNCTION, &Exchange::on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Exchange::on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, &Exchange::on_tick);
    set(CURLOPT_NOPROGRESS, 0L);
    // The wheel's libcurl knows only Debian's place for certificates. These are Red Hat's and
    // SUSE's.
    for (const char* file : {"/etc/ssl/ca-bundle.pem", "/etc/pki/tls/certs/ca-bundle.crt"}) {
      if (is_file(file) && !is_file("/etc/ssl/certs/ca-certificates.crt"))
        set(CURLOPT_CAINFO, file);
    }
    // libcurl reads the proxy variables itself, but not those that name a company's certificates.
    for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
      const char* file = std::getenv(name);
      if (file != nullptr && *file != '\0') set(CURLOPT_CAINFO, file);
    }
  }
  Exchange(Exchange&&) = delete;

  void authorize(const std::string& token) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  /// A HEAD request if there is no sink.
  Response perform(int64_t offset, const Client::Sink* sink) {
    sink_ = sink;
    set(CURLOPT_NOBODY, sink == nullptr ? 1L : 0L);
    if (offset > 0) set(CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
    const CURLcode code = curl_easy_perform(handle_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    response_.status = status();
    if (code != CURLE_OK && !declined_body_) response_.failure = curl_easy_strerror(code);
    return response_;
  }

  /// Empty unless the response is a redirect.
  std::string redirect() const {
    const char* url = nullptr;
    curl_easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &url);
    return url != nullptr ? url : "";
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t on_header(char* data, size_t /*one*/, size_t size, void* self) {
    const std::string_view line(data, size);
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return size;
    if (const std::string_view value = trim(line.substr(colon + 1)); !value.empty()) {
      static_cast<Exchange*>(self)->response_.headers[lower_case(line.substr(0, colon))] = value;
    }
    return size;
  }

  static size_t on_body(char* data, size_t /*one*/, size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    const long code = exchange.status();
    if (code >= 300 && code < 400) return size;
    exchange.declined_body_ = code != 200 && code != 206;
    if (exchange.declined_body_) return 0;
    try {
      (*exchange.sink_)(code, {data, size});
      return size;
    } catch (...) {  // An exception must not pass through C.
      exchange.thrown_ = std::current_exception();
      return 0;
    }
  }

  /// Reports progress even while nothing arrives: a stall has a deadline of its own here, and a
  /// better message.
  static int on_tick(void* /*self*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    pulse::beat();
    return 0;
  }

  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
  const Client::Sink* sink_ = nullptr;
  Response response_;
  bool declined_body_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

bool Response::transient() const {
  return !failure.empty() || status == 408 || status == 429 || status >= 500;
}

std::string Response::describe() const {
  return failure.empty() ? fmt::format("HTTP status {}", status) : failure;
}

Client::Client(Environment environment)
    : environment_(std::move(environment)), origin_(origin_of(environment_.endpoint)) {
  if (origin_.empty()) {
    throw UserError({.what = "HF_ENDPOINT is not an http:// or https:// address",
                     .fix = "write it like https://hub.example.org, or unset it"});
  }
}

Response Client::head(const std::string& path) const { return follow(path, 0, nullptr); }

Response Client::get(const std::string& path, int64_t offset, const Sink& sink) const {
  return follow(path, offset, &sink);
}

Response Client::follow(const std::string& path, int64_t offset, const Sink* sink) const {
  std::string url = environment_.endpoint + path;
  std::map<std::string, std::string> kept;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    const std::string origin = origin_of(url);
    if (origin.empty() || (origin_.starts_with("https:") && !origin.starts_with("https:"))) {
      return {.failure = "it redirects to an address that is not safe to follow"};
    }
    Exchange exchange(url, environment_.stall_seconds);
    if (origin == origin_ && !environment_.token.empty()) exchange.authorize(environment_.token);
    Response response = exchange.perform(offset, sink);
    response.headers.merge(kept);
    url = exchange.redirect();
    if (url.empty() || !response.failure.empty()) return response;
    if (sink == nullptr && response.headers.contains("x-linked-etag")) return response;
    kept = std::move(response.headers);
    std::erase_if(kept, [](const auto& header) { return !header.first.starts_with("x-"); });
  }
  return {.failure = "it redirects in a circle"};
}

}  // namespace fairtrain::hub
