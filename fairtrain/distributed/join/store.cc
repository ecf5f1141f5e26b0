#include "fairtrain/distributed/join/store.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "fairtrain/distributed/join/c10d_store.h"

namespace fairtrain::distributed {
namespace {

constexpr const char* kRoot = "fairtrain/";

c10::intrusive_ptr<c10d::Store> open_tcp_store(const Endpoint& endpoint,
                                               std::optional<int> listener = std::nullopt) {
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(endpoint.port);
  options.isServer = listener.has_value();
  options.masterListenFd = listener;
  options.waitWorkers = false;
  // Connecting includes a reverse look-up, even of 127.0.0.1, which takes 10 s for each name server
  // that is silent. Callers keep shorter deadlines of their own, on another thread.
  options.timeout = std::chrono::minutes(5);
  auto store = c10::make_intrusive<c10d::TCPStore>(endpoint.host, options);
  store->setTimeout(kC10dTimeout);
  return store;
}

class TcpStore final : public Store {
 public:
  TcpStore(c10::intrusive_ptr<c10d::Store> store, StoreAddress address)
      : store_(std::move(store)), address_(std::move(address)) {}

  const StoreAddress& address() const override { return address_; }

  std::shared_ptr<Store> under(const std::string& folder) const override {
    return std::make_shared<TcpStore>(store_, StoreAddress{address_.endpoint, path(folder) + "/"});
  }

  void set(const std::string& key, const std::string& value) override {
    store_->set(path(key), value);
  }

  void append(const std::string& key, const std::string& value) override {
    store_->append(path(key), {value.begin(), value.end()});
  }

  int64_t add(const std::string& key, int64_t amount) override {
    return store_->add(path(key), amount);
  }

  std::string get(const std::string& key) override {
    return store_->check({path(key)}) ? store_->get_to_str(path(key)) : "";
  }

  std::vector<std::string> get_all(const std::vector<std::string>& keys) override {
    std::vector<std::string> paths;
    paths.reserve(keys.size());
    for (const std::string& key : keys) paths.push_back(path(key));
    std::vector<std::string> values;
    values.reserve(keys.size());
    for (const auto& bytes : store_->multiGet(paths))
      values.emplace_back(bytes.begin(), bytes.end());
    return values;
  }

 private:
  std::string path(const std::string& key) const { return address_.prefix + key; }

  c10::intrusive_ptr<c10d::Store> store_;
  StoreAddress address_;
};

}  // namespace

std::shared_ptr<Store> serve_store(Descriptor listener) {
  Endpoint endpoint = local_endpoint(listener);
  if (!is_loopback(endpoint.host)) endpoint.host = kLoopback;
  return std::make_shared<TcpStore>(open_tcp_store(endpoint, listener.release()),
                                    StoreAddress{endpoint, kRoot});
}

std::shared_ptr<Store> connect_store(const Endpoint& endpoint) {
  return std::make_shared<TcpStore>(open_tcp_store(endpoint), StoreAddress{endpoint, kRoot});
}

c10::intrusive_ptr<c10d::Store> connect_c10d_store(const StoreAddress& address) {
  return c10::make_intrusive<c10d::PrefixStore>(address.prefix, open_tcp_store(address.endpoint));
}

}  // namespace fairtrain::distributed
