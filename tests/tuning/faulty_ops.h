#pragma once

#include <csignal>
#include <stdexcept>
#include <thread>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn.h>
#include <unistd.h>

#include "fairtrain/tuning/site.h"
#include "fairtrain/tuning/workload.h"
#include "tests/support/files.h"

namespace fairtrain::tuning {

/// x * weight, or that with the named fault.
inline at::Tensor faulty_product(const std::string& fault, const at::Tensor& x,
                                 const at::Tensor& weight) {
  if (fault == "crashes") std::raise(SIGSEGV);
  if (fault == "is_killed") std::raise(SIGKILL);
  if (fault == "stops_its_parent") kill(getppid(), SIGTERM);
  if (fault == "hangs" || fault == "stops_its_parent") pause();
  if (fault == "throws") throw std::runtime_error("CUDA error: misaligned address\nand advice");
  if (fault == "lacks_memory") throw std::runtime_error("CUDA error: out of memory");
  if (fault == "is_slow") std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (fault == "loses_earlier_gradient" && weight.grad().defined()) weight.grad().zero_();
  if (fault == "gives_no_gradient") return x.detach().mul(weight);
  if (fault == "wrong_gradient") return x.mul(weight.mul(2).sub(weight.detach()));
  if (fault == "rounds_to_fp16") return x.mul(weight).to(at::kHalf).to(x.scalar_type());

  at::Tensor y = x.mul(weight);
  const at::Tensor last = y.detach().view(-1)[-1];
  if (fault == "gives_nan") last.fill_(NAN);
  if (fault == "wrong_output") last.add_(2);
  if (fault == "wrong_in_validation" && !at::GradMode::is_enabled()) last.add_(2);
  return y;
}

/// An op whose tuned form has the named fault.
inline OpEntry faulty_op(const std::string& fault) {
  const auto form = [](const std::string& its_fault) {
    return [=](const Tensors& t) { return Tensors{faulty_product(its_fault, t[0], t[1])}; };
  };
  return {.serves = [=](const OpUse&, const Runtime&) { return fault != "does_not_serve"; },
          .workload =
              [=](const OpUse&, const Runtime& runtime, int64_t elements) {
                return Workload{
                    .inputs = {{"input", at::randn({elements / 8, 8}, runtime.options())},
                               {"weight", at::randn({8}, runtime.options()), Input::Kind::kWeight}},
                    .outputs = {"output"},
                    .tuned = form(fault),
                    .reference = form(""),
                    .exact = form("")};
              }};
}

/// This test program is an examiner when it is run as: FLAG FILE OP=FAULT... It adds a character
/// to FILE, and the ops that are not named are sound.
inline constexpr std::string_view kFaultyExaminerFlag = "--examine-faulty-ops";

/// A site with that examiner. Its cache, and the file "starts", are in `folder`.
inline Site faulty_site(const std::filesystem::path& folder,
                        const std::vector<std::string>& faults) {
  Site site{.card = "test card",
            .examiner = {"/proc/self/exe", std::string(kFaultyExaminerFlag), folder / "starts"},
            .cache_folder = folder / "cache"};
  site.examiner.insert(site.examiner.end(), faults.begin(), faults.end());
  return site;
}

inline int64_t examiners_started(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "starts";
  return exists(file) ? static_cast<int64_t>(file_size(file)) : 0;
}

}  // namespace fairtrain::tuning
