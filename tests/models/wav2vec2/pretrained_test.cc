#include "fairtrain/models/wav2vec2/convert/pretrained.h"

#include <map>
#include <string>
#include <vector>

#include <ATen/ops/arange.h>

#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"
#include "tests/support/files.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempFolder;
using testing::user_error;

config::Value yaml(const std::string& text) { return config::parse_yaml(text, "test"); }

fs::path fairseq_file(const std::string& name) {
  return testing::fixture("fairseq/checkpoints/" + name + ".pt");
}

Pretrained read_fairseq(const std::string& name) { return read_pretrained(fairseq_file(name)); }

/// The weights of a reference checkpoint, beside other entries.
Node with_weights_of(const std::string& name, const std::string& entries) {
  Node content = checkpoint::from_config(yaml(entries));
  content.set("model", checkpoint::read(fairseq_file(name)).at("model"));
  return content;
}

std::string refusal(const Node& content) {
  return user_error(
      [&] { read_pretrained(checkpoint::ModelFiles::of_checkpoint(content, "model.pt")); });
}

std::string refusal(const fs::path& path) {
  return user_error([&] { read_pretrained(path); });
}

TEST(Pretrained, TheArchitectureHoldsOnlyShapeKeys) {
  const Pretrained model = read_fairseq("wav2vec2_large");
  EXPECT_EQ(model.architecture, yaml(R"(
    extractor_mode: layer_norm
    conv_feature_layers: "[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2"
    conv_bias: true
    encoder_layers: 2
    encoder_embed_dim: 40
    encoder_ffn_embed_dim: 64
    encoder_attention_heads: 4
    activation_fn: gelu
    layer_norm_first: true
    conv_pos: 16
    conv_pos_groups: 4)"));
  EXPECT_EQ(model.normalize, true);
  EXPECT_EQ(model.sample_rate, 16000);
  EXPECT_FALSE(model.head);
}

TEST(Pretrained, EveryLayoutGivesTheSameModel) {
  const Pretrained base = read_fairseq("wav2vec2_base");
  for (const std::string layout : {"legacy", "legacy_fp16", "omegaconf"}) {
    const Pretrained model = read_fairseq("wav2vec2_base_" + layout);
    EXPECT_EQ(model.architecture, base.architecture) << layout;
    EXPECT_EQ(model.normalize, false);
    ASSERT_EQ(model.weights.size(), base.weights.size());
    const auto stored = layout.ends_with("fp16") ? at::kHalf : at::kFloat;
    for (const auto& [name, weight] : base.weights) {
      EXPECT_EQ(model.weights.at(name).scalar_type(), at::kFloat);
      EXPECT_TRUE(model.weights.at(name).equal(weight.to(stored).to(at::kFloat))) << name;
    }
  }
}

TEST(Pretrained, AFineTunedModelHasItsEncodersShapeAndNames) {
  const std::map<std::string, std::string> origins = {{"wav2vec_ctc_base", "wav2vec2_base"},
                                                      {"wav2vec_ctc_large", "wav2vec2_large"},
                                                      {"hubert_ctc", "hubert"}};
  for (const auto& [tuned_name, origin_name] : origins) {
    const Pretrained tuned = read_fairseq(tuned_name);
    const Pretrained origin = read_fairseq(origin_name);
    EXPECT_EQ(tuned.architecture, origin.architecture) << tuned_name;
    EXPECT_EQ(tuned.normalize, origin.normalize);
    EXPECT_EQ(tuned.variant == Variant::kHubert, origin_name == "hubert");
    EXPECT_EQ(tuned.weights.contains("label_embs_concat"), origin_name == "hubert");
    for (const auto& weight : tuned.weights) EXPECT_TRUE(origin.weights.contains(weight.first));
    ASSERT_TRUE(tuned.head);
    EXPECT_EQ(tuned.head->weight.size(0), 32);
    EXPECT_EQ(tuned.head->symbols.at(4), "|");
  }
}

TEST(Pretrained, ThePretrainingOptionsMayBeANamespace) {
  for (const char* entries : {
           "args: {arch: wav2vec_ctc, task: audio_pretraining, normalize: true,"
           "       w2v_args: {arch: wav2vec2, encoder_layers: 3}}",
           "cfg: {model: {_name: wav2vec_ctc,"
           "              w2v_args: {arch: wav2vec2, encoder_layers: 3, normalize: true}}}",
           "cfg: {task: {normalize: true}, model: {_name: wav2vec_ctc,"
           "      w2v_args: {model: {arch: wav2vec2, encoder_layers: 3}}}}",
       }) {
    const Pretrained model = read_pretrained(checkpoint::ModelFiles::of_checkpoint(
        with_weights_of("wav2vec_ctc_base", entries), "a.pt"));
    EXPECT_EQ(model.architecture, yaml("encoder_layers: 3")) << entries;
    EXPECT_EQ(model.normalize, true);
    EXPECT_TRUE(model.head->symbols.empty());
  }
}

TEST(Pretrained, ReadsAFairtrainCheckpoint) {
  Node content = checkpoint::from_config(yaml(R"(
    fairtrain:
      version: 1
      config:
        model: {_name: hubert_ctc, w2v_args: {model: {encoder_layers: 1}}}
        task: {normalize: true, sample_rate: 8000}
      dictionaries: {target: [<s>, <pad>, </s>, <unk>, A]})"));
  const auto set_rows = [&](int64_t rows) {
    content.set("model", Node::Dict{{"w2v_encoder.w2v_model.mask_emb", at::arange(1.0)},
                                    {"w2v_encoder.proj.weight", at::arange(rows).unsqueeze(1)},
                                    {"w2v_encoder.proj.bias", at::arange(rows)}});
  };
  set_rows(5);
  const Pretrained model = read_pretrained(checkpoint::ModelFiles::of_checkpoint(content, "a.pt"));
  EXPECT_EQ(model.variant, Variant::kHubert);
  EXPECT_EQ(model.architecture, yaml("encoder_layers: 1"));
  EXPECT_EQ(model.sample_rate, 8000);
  EXPECT_TRUE(model.weights.contains("mask_emb"));
  EXPECT_EQ(model.head->symbols.back(), "A");
  set_rows(6);
  EXPECT_THAT(refusal(content), HasSubstr("6 rows but its dictionary has 5"));
}

TEST(Pretrained, AMovedHubertNeedsItsPretrainedModelBesideIt) {
  const TempFolder folder;
  const fs::path tuned = folder.write("tuned.pt", read_file(fairseq_file("hubert_ctc")));
  EXPECT_THAT(refusal(tuned), AllOf(HasSubstr("attention heads"), HasSubstr("was not found"),
                                    HasSubstr((folder.path() / "hubert.pt").string())));
  folder.write("hubert.pt", "");
  EXPECT_THAT(refusal(tuned), HasSubstr("the file is empty"));
  folder.write("hubert.pt", read_file(fairseq_file("wav2vec2_base")));
  EXPECT_THAT(refusal(tuned), HasSubstr("not the model that it was tuned from"));
  folder.write("hubert.pt", read_file(fairseq_file("hubert")));
  EXPECT_EQ(read_pretrained(tuned).architecture, read_fairseq("hubert").architecture);
}

TEST(Pretrained, OnlyThePublishedShapesAreAssumed) {
  const config::Value models = yaml(read_file(testing::fixture("fairseq/full_size_models.json")));
  for (const std::string name : {"hubert_base", "wav2vec2_large"}) {
    WeightShapes weights;
    for (const auto& [weight, sizes] : *models.find(name + ".shapes")->get<config::Value::Map>()) {
      for (const config::Value& size : *sizes.get<config::Value::List>()) {
        weights[weight].push_back(*size.get<int64_t>());
      }
    }
    const bool large = name.ends_with("large");
    const auto published = published_model(MeasuredShape::of(weights, name), name);
    ASSERT_TRUE(published) << name;
    EXPECT_EQ(*published->architecture.find("encoder_attention_heads"), yaml(large ? "16" : "12"));
    EXPECT_EQ(*published->architecture.find("layer_norm_first")->get<bool>(), large);
    weights["encoder.pos_conv.0.weight_v"][2] = 64;
    EXPECT_FALSE(published_model(MeasuredShape::of(weights, name), name));
  }
}

TEST(Pretrained, RefusesWhatWeCannotCompute) {
  const std::map<std::string, std::string> cases = {
      {"_name: wav2vec2, adp_act_fn: gelu", "adp_act_fn"},
      {"_name: wav2vec2, quantize_input: true", "quantize_input=true"},
      {"_name: wav2vec2, crop_seq_to_multiple: 2", "crop_seq_to_multiple=2"},
      {"_name: wav2vec_ctc, w2v_args: {model: {_name: data2vec_multi}}", "data2vec_multi"},
      {"encoder_layers: 12", "WavLM"}};
  for (const auto& [options, named] : cases) {
    EXPECT_THAT(refusal(with_weights_of("wav2vec2_base", "cfg: {model: {" + options + "}}")),
                AllOf(HasSubstr(named), HasSubstr("does not support"), HasSubstr("model.pt")));
  }
  Node content = checkpoint::from_config(yaml("args: {arch: wav2vec2}"));
  content.set("model", Node::Dict{{"encoder.layers.0.adapter_layer.W_a", at::arange(1.0)}});
  EXPECT_THAT(refusal(content), HasSubstr("adapters"));
}

TEST(Pretrained, SaysWhatToDoWithOtherPaths) {
  EXPECT_THAT(refusal(testing::fixture("fairseq/checkpoints")), HasSubstr("no config.json"));
  EXPECT_THAT(refusal(testing::fixture("checkpoints/typed.safetensors")),
              AllOf(HasSubstr("give its folder"), HasSubstr("typed.safetensors")));
}

class HuggingFace : public ::testing::Test {
 protected:
  HuggingFace() { folder.write("config.json", R"({"model_type": "wav2vec2"})"); }

  /// An output layer whose row i holds i + 1, as weight and as bias.
  void write_head(int64_t rows, const std::string& file = "pytorch_model.bin") const {
    const at::Tensor values = at::arange(rows, at::kHalf).add(1);
    checkpoint::write(folder.path() / file, Node::Dict{{"lm_head.weight", values.unsqueeze(1)},
                                                       {"lm_head.bias", values}});
  }

  Pretrained read() const { return read_pretrained(folder.path()); }

  static std::vector<float> values(const at::Tensor& tensor) {
    return {tensor.data_ptr<float>(), tensor.data_ptr<float>() + tensor.numel()};
  }

  const TempFolder folder;
};

TEST_F(HuggingFace, ItsConfigBecomesFairseqs) {
  folder.write("config.json", R"({"model_type": "hubert", "feat_extract_norm": "layer",
      "conv_dim": [16, 16, 16, 16, 16, 16, 16], "conv_bias": true, "num_hidden_layers": 2,
      "hidden_size": 40, "intermediate_size": 64, "num_attention_heads": 4,
      "do_stable_layer_norm": true, "num_conv_pos_embeddings": 16,
      "num_conv_pos_embedding_groups": 4, "adapter_attn_dim": null})");
  write_head(1);
  const Pretrained model = read();
  EXPECT_EQ(model.architecture, read_fairseq("wav2vec2_large").architecture);
  EXPECT_EQ(model.variant, Variant::kHubert);
  EXPECT_TRUE(model.from_hugging_face);
  EXPECT_FALSE(model.normalize.has_value());
  EXPECT_FALSE(model.head);

  folder.write("preprocessor_config.json", R"({"sampling_rate": 8000})");
  EXPECT_EQ(read().normalize, true);
  EXPECT_EQ(read().sample_rate, 8000);
  folder.write("processor_config.json", R"({"feature_extractor": {"do_normalize": false}})");
  EXPECT_EQ(read().normalize, false);
}

TEST_F(HuggingFace, ItsWeightsTakeFairseqsNames) {
  const std::map<std::string, std::string> names = {
      {"masked_spec_embed", "mask_emb"},
      {"feature_extractor.conv_layers.1.conv.bias", "feature_extractor.conv_layers.1.0.bias"},
      {"feature_extractor.conv_layers.0.layer_norm.bias", "feature_extractor.conv_layers.0.2.bias"},
      {"feature_projection.layer_norm.bias", "layer_norm.bias"},
      {"feature_projection.projection.bias", "post_extract_proj.bias"},
      {"encoder.pos_conv_embed.conv.weight_g", "encoder.pos_conv.0.weight_g"},
      {"encoder.pos_conv_embed.conv.parametrizations.weight.original1",
       "encoder.pos_conv.0.weight_v"},
      {"encoder.layer_norm.bias", "encoder.layer_norm.bias"},
      {"encoder.layers.0.attention.q_proj.bias", "encoder.layers.0.self_attn.q_proj.bias"},
      {"encoder.layers.0.layer_norm.bias", "encoder.layers.0.self_attn_layer_norm.bias"},
      {"encoder.layers.0.final_layer_norm.bias", "encoder.layers.0.final_layer_norm.bias"},
      {"encoder.layers.0.feed_forward.intermediate_dense.bias", "encoder.layers.0.fc1.bias"},
      {"encoder.layers.0.feed_forward.output_dense.bias", "encoder.layers.0.fc2.bias"}};
  for (const auto& [theirs, ours] : names) {
    for (const char* prefix : {"", "wav2vec2.", "hubert."}) {
      EXPECT_EQ(
          fairseq_weight_name(prefix + theirs, Architecture::read(yaml("extractor_mode: default"))),
          ours);
    }
  }
  EXPECT_EQ(fairseq_weight_name("feature_extractor.conv_layers.3.layer_norm.bias",
                                Architecture::read(yaml("extractor_mode: layer_norm"))),
            "feature_extractor.conv_layers.3.2.1.bias");
}

TEST_F(HuggingFace, TheBlankMovesToTheFirstRow) {
  write_head(6);
  folder.write("vocab.json", R"({"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "|": 4, "E": 5})");
  const PretrainedHead head = *read().head;
  EXPECT_THAT(head.symbols, ElementsAre("<s>", "<pad>", "</s>", "<unk>", "|", "E"));
  EXPECT_THAT(values(head.weight), ElementsAre(2, 1, 3, 4, 5, 6));
  EXPECT_THAT(values(head.bias), ElementsAre(2, 1, 3, 4, 5, 6));
}

TEST_F(HuggingFace, SpecialsAreFoundByRoleAndNoRowIsLost) {
  write_head(7);
  folder.write("vocab.json", R"({"a": 0, "_": 1, "|": 2, "[UNK]": 3, "[PAD]": 4})");
  folder.write("added_tokens.json", R"({"</s>": 5, "<s>": 7})");
  folder.write("tokenizer_config.json", R"({"pad_token": {"content": "[PAD]"},
      "unk_token": "[UNK]", "bos_token": "<s>", "word_delimiter_token": "_"})");
  const PretrainedHead head = *read().head;
  EXPECT_THAT(head.symbols,
              ElementsAre("<s>", "<pad>", "</s>", "<unk>", "a", "|", "<row_2>", "<row_6>"));
  EXPECT_THAT(values(head.weight), ElementsAre(5, 0, 6, 4, 1, 2, 3, 7));
  EXPECT_THAT(values(head.bias), ElementsAre(5, -1e4, 6, 4, 1, 2, 3, 7));
}

TEST_F(HuggingFace, ShardsAreJoined) {
  EXPECT_THAT(refusal(folder.path()), HasSubstr("no model.safetensors or pytorch_model.bin"));
  folder.write("vocab.json", R"({"<pad>": 0})");
  folder.write("pytorch_model.bin.index.json",
               R"({"weight_map": {"lm_head.weight": "1.bin", "masked_spec_embed": "2.bin"}})");
  write_head(1, "1.bin");
  EXPECT_THAT(refusal(folder.path()), HasSubstr("shard '2.bin' is not in"));
  checkpoint::write(folder.path() / "2.bin", Node::Dict{{"masked_spec_embed", at::arange(2)}});
  EXPECT_THAT(values(read().weights.at("mask_emb")), ElementsAre(0, 1));
  EXPECT_TRUE(read().head);
}

TEST_F(HuggingFace, RefusesOtherModelsAndBrokenConfigs) {
  const std::map<std::string, std::string> cases = {
      {R"({"model_type": "sew"})", "model type 'sew'"},
      {R"({"model_type": "wav2vec2-bert", "add_adapter": true, "output_hidden_size": 8})",
       "output_hidden_size=8"},
      {R"({"model_type": "wav2vec2-conformer", "position_embeddings_type": null})", "no positions"},
      {R"({"model_type": "wav2vec2", "hidden_act": "mish"})", "mish"},
      {R"({"model_type": "wav2vec2", "conv_dim": [8]})", "one entry per layer"},
      {R"({"model_type": "wav2vec2", "hidden_size": "big"})", "'hidden_size' has the wrong type"},
      {R"({"model_type")", "not a JSON object"}};
  for (const auto& [config, named] : cases) {
    folder.write("config.json", config);
    EXPECT_THAT(refusal(folder.path()), AllOf(HasSubstr(named), HasSubstr("config.json")));
  }
}

}  // namespace
}  // namespace fairtrain::wav2vec2
