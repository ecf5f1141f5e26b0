#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "fairtrain/hub/environment.h"

namespace fairtrain::hub {

struct Response {
  long status = 0;
  /// Why the exchange broke off; empty if it did not.
  std::string failure;
  /// The headers, by lower-case name. The hub's own, which begin "x-", are kept across redirects.
  std::map<std::string, std::string> headers;

  /// A header's value; empty if it is absent.
  std::string header(const std::string& name) const;

  /// Whether asking again may help.
  bool transient() const;

  /// The failure or the status, in words that hold no URL and nothing else that the server sent.
  std::string describe() const;
};

/// Requests to the endpoint. Redirects are followed, and the token is sent only to the endpoint's
/// own scheme, host and port. A request calls pulse::beat(), and fails when it stalls.
class Client {
 public:
  /// Receives the body of a 200 or 206 response, piece by piece. It may throw.
  using Sink = std::function<void(long status, std::string_view piece)>;

  /// Throws UserError if the endpoint is no URL.
  explicit Client(Environment environment);

  /// The endpoint's scheme, host and port, for messages.
  const std::string& origin() const { return origin_; }

  /// Sends a HEAD request. It stops at a redirect that describes the file itself, as the hub's do
  /// for large files.
  Response head(const std::string& path) const;

  /// Asks for the bytes from `offset` on. A status of 200 means that all of them come.
  Response get(const std::string& path, int64_t offset, const Sink& sink) const;

 private:
  Response follow(const std::string& path, int64_t offset, const Sink* sink) const;

  Environment environment_;
  std::string origin_;
};

}  // namespace fairtrain::hub
