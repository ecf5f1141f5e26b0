#include <numeric>

#include <gmock/gmock.h>

#include "fairtrain/base/strings.h"
#include "tests/models/zipformer/recorded.h"

namespace fairtrain::zipformer {
namespace {

std::unique_ptr<Zipformer> unallocated(const Json& flags) {
  return std::make_unique<Zipformer>(Shape::of(*recipe_of(flags).config.find("model")), Options(),
                                     500, Runtime());
}

TEST(FullSize, ModelsHaveIcefallsTensorsInItsOrder) {
  for (const Json& expected : recorded_facts("tables/full_size_models")) {
    const auto model = unallocated(expected["flags"]);
    EXPECT_EQ(model->parameters().count(), expected["parameters"]);
    EXPECT_EQ(model->parameters().entries().size(), expected["tensors"]);
    if (!expected.contains("shapes")) continue;
    Json shapes;
    for (const Parameters::Entry& entry : model->parameters().entries())
      shapes[entry.name] = entry.shape;
    EXPECT_EQ(shapes.dump(1), expected["shapes"].dump(1));
  }
}

TEST(FullSize, WeightsStartAsIcefallsAndAStacksLayersAsCopies) {
  const auto model =
      unallocated(recorded_facts("tables/full_size_models")["small_causal"]["flags"]);
  Parameters& parameters = model->parameters();
  parameters.allocate({}, RandomKey(1));
  const Json all = recorded_facts("tables/initialisation");
  for (const auto& [name, facts] : all.items()) {
    const at::Tensor values = parameters.value(*parameters.find(name));
    const double deviation = facts[1].is_number() ? facts[1].get<double>() : 0;
    // Four standard errors of a difference, and the table's three digits.
    const double slack = deviation * (4 * std::sqrt(2.0 / values.numel()) + 0.01);
    EXPECT_NEAR(values.mean().item<double>(), facts[0].get<double>(), slack) << name;
    EXPECT_NEAR(values.std(/*unbiased=*/false).item<double>(), deviation, slack) << name;
    if (name.find("layers.0.") == name.npos) continue;
    EXPECT_TRUE(values.equal(
        parameters.value(*parameters.find(replace_all(name, "layers.0.", "layers.1.")))))
        << name;
  }
}

TEST(Flags, OfIcefallAreAllAcceptedAndHaveItsDefaults) {
  Json flags = recorded_facts("tables/defaults")["flags"];
  const run::Recipe plain = recipe_of(Json::object()), spelled = recipe_of(flags);
  for (const std::string& key : leaf_paths(plain.config)) {
    // Ours stands for on with lhotse's cuts. The port is any free one.
    if (key == "task.enable_musan" || key == "distributed_training.distributed_port" ||
        key == "distributed_training.distributed_world_size")
      continue;
    EXPECT_EQ(to_json(*spelled.config.find(key)), to_json(*plain.config.find(key))) << key;
  }
}

void expect_ramp(const Ramp& ours, const Json& theirs) {
  if (theirs.is_number()) {
    for (const double count : {0.0, 1e4, 1e6})
      EXPECT_DOUBLE_EQ(ours.at(count), theirs.get<double>());
    return;
  }
  EXPECT_DOUBLE_EQ(ours.at(-1), theirs.front()[1].get<double>());
  EXPECT_DOUBLE_EQ(ours.at(1e6), theirs.back()[1].get<double>());
  for (size_t i = 1; i < theirs.size(); ++i) {
    const auto middle = [&](int column) {
      return std::midpoint(theirs[i - 1][column].get<double>(), theirs[i][column].get<double>());
    };
    EXPECT_NEAR(ours.at(middle(0)), middle(1), 1e-12);
  }
}

TEST(Schedules, AreIcefalls) {
  const Schedules& s = schedules();
  const std::map<std::string, Balancer> balancers{{"conv.2", s.first_convolution},
                                                  {"conv.5", s.later_convolution},
                                                  {"conv.8", s.later_convolution},
                                                  {"hidden_balancer", s.hidden},
                                                  {"out_balancer", s.convnext},
                                                  {"balance_keys", s.keys},
                                                  {"nonlin_attention.balancer", s.attention_gate},
                                                  {"module1.balancer1", s.convolution_gate},
                                                  {"module2.balancer1", s.convolution_gate},
                                                  {"module1.balancer2", s.depthwise},
                                                  {"module2.balancer2", s.depthwise},
                                                  {"0.balancer1", s.before_norm},
                                                  {"0.balancer2", s.layer},
                                                  {"balancer_na", s.nonlinear_attention},
                                                  {"balancer_ff2", s.second_feed_forward},
                                                  {"balancer_ff3", s.third_feed_forward},
                                                  {"decoder.balancer", s.decoder},
                                                  {"decoder.balancer2", s.decoder}};
  const std::map<std::string, Whitener> whiteners{{"convnext.out_whiten", s.white_convnext},
                                                  {"embed.out_whiten", s.white_front_end},
                                                  {"whiten_keys", s.white_keys},
                                                  {"attn1.whiten", s.white_attention},
                                                  {"attn2.whiten", s.white_attention},
                                                  {"forward1.out_whiten", s.white_module},
                                                  {"forward2.out_whiten", s.white_module},
                                                  {"forward3.out_whiten", s.white_module},
                                                  {"whiten1", s.white_attention_input},
                                                  {"whiten2", s.white_nonlinear_attention},
                                                  {"module1.whiten", s.white_module},
                                                  {"module2.whiten", s.white_module},
                                                  {"0.whiten", s.white_layer}};
  std::map<std::string, Ramp> ramps{{"layerdrop_rate", s.convnext_skip},
                                    {"dropout.p", s.dropout},
                                    {"dropout_p", s.dropout},
                                    {"scale_min", s.lowest_bypass},
                                    {"attention_skip_rate", s.module_skip},
                                    {"conv_skip_rate", s.module_skip},
                                    {"ff2_skip_rate", s.feed_forward_skip},
                                    {"ff3_skip_rate", s.feed_forward_skip},
                                    {"const_attention_rate", s.even_attention},
                                    {"pos_emb_skip_rate", s.position_skip}};
  const Shape shape = Shape::of(config::Value(config::Value::Map()));
  for (int64_t stack = 0; stack < std::ssize(shape.stacks); ++stack) {
    for (int64_t layer = 0; layer < shape.stacks[stack].layers; ++layer) {
      ramps.emplace(
          fmt::format("{}.{}layers.{}.bypass.skip_rate", stack, stack > 0 ? "encoder." : "", layer),
          layer_skip(shape, stack, layer));
    }
  }

  const Json all = recorded_facts("tables/regularisers");
  for (const auto& item : all.items()) {
    SCOPED_TRACE(item.key());
    const Json& theirs = item.value();
    const auto ours_in = [&](const auto& table) {
      const auto found = std::ranges::find_if(
          table, [&](const auto& entry) { return item.key().ends_with(entry.first); });
      return table.at(found != table.end() ? found->first : item.key());
    };
    if (theirs.contains("prob")) {
      const Balancer ours = ours_in(balancers);
      expect_ramp(ours.min_positive, theirs["min_positive"]);
      expect_ramp(ours.max_positive, theirs["max_positive"]);
      expect_ramp(ours.min_abs, theirs["min_abs"]);
      expect_ramp(ours.max_abs, theirs["max_abs"]);
      expect_ramp(ours.probability, theirs["prob"]);
    } else if (theirs.contains("limit")) {
      expect_ramp(ours_in(whiteners).limit, theirs["limit"]);
      EXPECT_EQ(ours_in(whiteners).scale, theirs["scale"]);
    } else {
      expect_ramp(ours_in(ramps), theirs);
    }
  }
}

TEST(Schedules, FollowACountThatIsRefreshedEveryTenthBatchOfAnEpoch) {
  const Options options{.batch_count_per_microbatch = 0.5};
  EXPECT_EQ(options.batch_count({.update = 112, .update_in_epoch = 9, .microbatches = 4}), 2 * 103);
  EXPECT_EQ(options.batch_count({.update = 113, .update_in_epoch = 10, .microbatches = 4}),
            2 * 113);
}

}  // namespace
}  // namespace fairtrain::zipformer
