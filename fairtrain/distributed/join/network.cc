#include "fairtrain/distributed/join/network.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>

#include "fairtrain/base/error.h"

namespace fairtrain::distributed {
namespace {

struct Resolved {
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> first{nullptr, freeaddrinfo};
  int error = 0;
};

Resolved resolve(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  Resolved resolved;
  resolved.error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  resolved.first.reset(first);
  return resolved;
}

Endpoint numeric(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  if (getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  return {host.data(), std::stoi(port.data())};
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

/// Returns 0 or the error number.
int try_listen(const Endpoint& endpoint, Descriptor& listener) {
  const Resolved resolved = resolve(endpoint);
  if (!resolved.first) return EADDRNOTAVAIL;
  const addrinfo& address = *resolved.first;
  Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) return errno;
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket.get(), address.ai_addr, address.ai_addrlen) != 0) return errno;
  if (listen(socket.get(), SOMAXCONN) != 0) return errno;
  listener = std::move(socket);
  return 0;
}

/// Returns 0 or the error number.
int try_connect(const Descriptor& socket, const addrinfo& address, Seconds patience) {
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0) {
    if (errno != EINPROGRESS) return errno;
    if (!socket.ready(POLLOUT, patience)) return ETIMEDOUT;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return error;
  }
  // TCP lets a socket connect to itself, when it draws the very port on which nobody listens.
  const bool to_itself = local_endpoint(socket).text() == numeric(address.ai_addr).text();
  return to_itself ? ECONNREFUSED : 0;
}

}  // namespace

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

Descriptor listen_on(const Endpoint& endpoint) {
  Descriptor listener;
  const bool everywhere = endpoint.host.empty();
  int error = try_listen({everywhere ? "::" : endpoint.host, endpoint.port}, listener);
  if (everywhere && error != 0 && error != EADDRINUSE) {
    error = try_listen({"0.0.0.0", endpoint.port}, listener);
  }
  if (error == 0 || error == EADDRINUSE) return listener;
  throw RunError({
      .what = fmt::format("cannot listen on port {}: {}", endpoint.port, std::strerror(error)),
      .where = endpoint.host,
      .fix = "choose a port above 1023, and check that the interface is up",
  });
}

Dialled dial(const Endpoint& endpoint, Seconds patience) {
  const Resolved resolved = resolve(endpoint);
  if (!resolved.first) return {.failure = gai_strerror(resolved.error)};
  int error = 0;
  for (const addrinfo* address = resolved.first.get(); address; address = address->ai_next) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    error = socket ? try_connect(socket, *address, patience) : errno;
    if (error == 0) return {.socket = std::move(socket), .peer = numeric(address->ai_addr)};
  }
  return {.failure = std::strerror(error)};
}

Endpoint local_endpoint(const Descriptor& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return getsockname(socket.get(), address, &size) == 0 ? numeric(address) : Endpoint{};
}

std::string address_towards(const std::string& host) {
  const Resolved resolved = resolve({host, 1});
  if (!resolved.first) return "";
  const addrinfo& address = *resolved.first;
  // Connecting a datagram socket only consults the routing table.
  const Descriptor socket(::socket(address.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0) return "";
  return local_endpoint(socket).host;
}

std::vector<Interface> list_interfaces() {
  std::vector<Interface> interfaces;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return interfaces;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr || (entry->ifa_flags & IFF_UP) == 0) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    std::string address = numeric(entry->ifa_addr).host;
    if (!address.starts_with("fe80:")) interfaces.push_back({entry->ifa_name, std::move(address)});
  }
  freeifaddrs(first);
  return interfaces;
}

}  // namespace fairtrain::distributed
