// The stand-in device's one stream, its events, and the hooks through which LibTorch finds it.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

/// An event is the number of launches that came before it.
class Streams final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDevice.type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return kDevice; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return kDevice; }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}

  c10::Stream getStream(c10::Device /*device*/) const override {
    return c10::Stream(c10::Stream::DEFAULT, kDevice);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new int64_t;
    *static_cast<int64_t*>(*event) = launches_so_far();
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<int64_t*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  /// A launch has always finished by the time that it returns.
  bool queryEvent(void* /*event*/) const override { return true; }
  /// Nothing is timed, so a launch counts as a millisecond.
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*index*/) const override {
    return *static_cast<int64_t*>(end) - *static_cast<int64_t*>(start);
  }

  void synchronizeEvent(void* event) const override {
    wait_for_launches(*static_cast<int64_t*>(event), "an event");
  }
  void synchronizeStream(const c10::Stream& /*stream*/) const override {
    wait_for_launches(launches_so_far(), "the stream");
  }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override {
    wait_for_launches(launches_so_far(), "the device");
  }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }

  /// The CPU's kernels make the random numbers, so seeding this device must seed them.
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

}  // namespace

void register_streams() {
  c10::impl::registerDeviceGuard(kDevice.type(), new Streams());
  at::RegisterPrivateUse1HooksInterface(new Hooks());
}

}  // namespace fairtrain::stand_in
