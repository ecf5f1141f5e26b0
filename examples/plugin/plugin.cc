// A plug-in with a small CTC model and a schedule. docs/plugins.md says how to build and use it.

#include <cmath>

#include <fairtrain/api/plugin.h>
#include <fairtrain/capabilities/audio_model.h>
#include <fairtrain/capabilities/frame_classifier.h>
#include <fairtrain/nn/layers.h>
#include <fairtrain/ops/packing.h>

namespace {

using namespace fairtrain;

constexpr int64_t kHop = 320;

/// Two linear layers on each 20 ms of audio.
class TwoLayers : public Model, public AudioModel, public FrameClassifier {
 public:
  TwoLayers(Runtime runtime, int64_t width, int64_t symbols)
      : Model(runtime),
        hidden_(nn::Linear::plain(parameters().root().child("hidden"), kHop, width)),
        output_(nn::Linear::plain(parameters().root().child("output"), width, symbols)) {}

  AudioInput audio_input() const override {
    return {
        .normalize = true, .frames = [](int64_t samples) { return samples / kHop; }, .hop = kHop};
  }

  std::vector<std::string> heads() const override { return {std::string(kTarget)}; }

  std::vector<Packed> classify_frames(const Pass& pass,
                                      const std::vector<std::string>& /*wanted*/) const override {
    auto [samples, lengths] = pass.joined(kAudio);
    for (int64_t& length : lengths) length /= kHop;
    const at::Tensor frames = ops::without_padding({samples.unfold(1, kHop, kHop), lengths});
    return {{output_(hidden_(frames.to(hidden_.weight.scalar_type())).relu()), lengths}};
  }

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels /*kernels*/) const override {
    const int64_t numbers_per_frame =
        kHop + 2 * hidden_.weight.size(0) + 4 * output_.weight.size(0);
    const int64_t bytes = batch.stream(kAudio).total() / kHop * numbers_per_frame * 4;
    return {bytes, bytes};
  }

  /// The model takes nothing from other files, so its options describe it already.
  void describe(config::Value& /*config*/) const override {}

 private:
  nn::Linear hidden_;
  nn::Linear output_;
};

ModelBuilder declare_two_layers(const config::Reader& reader) {
  const auto width = reader.section("model").option<int64_t>(
      "hidden_width", 64, "The hidden layer's width.", config::at_least(1));
  return [width](const ModelContext& context) {
    auto model = std::make_unique<TwoLayers>(context.runtime, width,
                                             context.task.dictionary(kTarget).size());
    context.allocate(*model);
    return model;
  };
}

class Halving : public schedule::Schedule {
 public:
  Halving(double first_rate, double half_life) : first_rate_(first_rate), half_life_(half_life) {}

  double rate(int64_t updates_done, int64_t /*epoch*/) const override {
    return first_rate_ * std::exp2(-static_cast<double>(updates_done) / half_life_);
  }

 private:
  double first_rate_;
  double half_life_;
};

std::unique_ptr<schedule::Schedule> declare_halving(config::Section& section,
                                                    const schedule::Horizon& horizon) {
  return std::make_unique<Halving>(
      horizon.lr.front(),
      section.option("half_life", 1000.0, "The updates in which the rate halves.",
                     config::at_least(1)));
}

}  // namespace

FAIRTRAIN_PLUGIN(catalog) {
  catalog.models.add({"two_layers", "Two linear layers, for CTC.", declare_two_layers});
  catalog.schedules.add({"halving", "The rate halves at a steady pace.", declare_halving});
}
