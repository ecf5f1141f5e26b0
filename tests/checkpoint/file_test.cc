#include "fairtrain/checkpoint/file.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <string>
#include <vector>

#include <ATen/ops/arange.h>
#include <sys/resource.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/random.h"
#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/pickle/writer.h"
#include "tests/support/files.h"

namespace fairtrain::checkpoint {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using ::testing::AllOf;
using testing::fixture;
using ::testing::HasSubstr;
using testing::TempFolder;
using testing::user_error;

bool same(const Node& a, const Node& b) {
  const auto compare = [&]<class T>(const T& left) {
    const T& right = *b.get<T>();
    if constexpr (std::is_same_v<T, at::Tensor>) {
      return left.dtype() == right.dtype() && left.sizes() == right.sizes() &&
             left.to(at::kComplexDouble).equal(right.to(at::kComplexDouble));
    } else if constexpr (std::is_same_v<T, Node::List>) {
      return std::ranges::equal(left, right, same);
    } else if constexpr (std::is_same_v<T, Node::Dict>) {
      return std::ranges::equal(left, right, [](const auto& x, const auto& y) {
        return x.first == y.first && same(x.second, y.second);
      });
    } else {
      return left == right;
    }
  };
  return a.data().index() == b.data().index() && std::visit(compare, a.data());
}

Node yaml(const std::string& text) { return from_config(config::parse_yaml(text, "test")); }

Node read_fairseq(const std::string& name) {
  return read(fixture("fairseq/checkpoints/" + name + ".pt"));
}

Node read_bytes(const std::string& bytes) {
  const TempFolder folder;
  // Not folder.write, which syncs: this runs thousands of times.
  std::ofstream(folder.path() / "model.pt", std::ios::binary) << bytes;
  return read(folder.path() / "model.pt");
}

std::string refusal(const std::string& bytes) {
  return user_error([&] { read_bytes(bytes); });
}

void expect_every_dtype(const Node& tensors) {
  EXPECT_EQ(tensors.as<Node::Dict>().size(), 13);
  for (const auto& [name, tensor] : tensors.as<Node::Dict>()) {
    const auto type = scalar_type_named(&ElementType::torch, name);
    EXPECT_TRUE(same(tensor, at::arange(2).flip(0).to(type))) << name;
  }
}

class PythonObjects : public ::testing::TestWithParam<const char*> {
 protected:
  const Node content = read(fixture("checkpoints") / GetParam());
};

INSTANTIATE_TEST_SUITE_P(Read, PythonObjects,
                         ::testing::Values("objects_protocol2.pt", "objects_protocol5.pt",
                                           "objects_legacy.pt"));

TEST_P(PythonObjects, BecomePlainData) {
  Node expected = yaml(R"yaml(
    integers: [0, 255, 65535, -1, 1099511627776, -9223372036854775808]
    keys: {"0": a, "None": b, "(1, x)": c}
    set: [7]
    size: [2, 3]
    ordered: {z: 1, a: 2}
    default: {k: [1]}
    args: {arch: wav2vec2, lr: [0.5]}
    numpy: [0.5, -2.0, -3, true]
    slotted: {size: 3}
    cfg: {mask: {mode: UNIFORM, lengths: [10, 64]}, link: "${mask}"})yaml");
  expected.set("huge", -0x1p80);
  expected.set("others", Node::List{Node(), true, 0.25, "h\xC3\xA9", "\x00\xff"s});
  for (const auto& [key, value] : expected.as<Node::Dict>()) {
    EXPECT_TRUE(same(content.at("plain").at(key), value)) << key;
  }
}

TEST_P(PythonObjects, AnUnknownClassGivesItsStateWithoutItsCycle) {
  EXPECT_EQ(content.at("meter").at("sum").number(), 1.5);
  EXPECT_EQ(content.at("meter").find("owner"), nullptr);
}

TEST_P(PythonObjects, TensorsKeepTheirTypesAndSharedStorage) {
  const at::Tensor grid = at::arange(12, at::kFloat).reshape({3, 4});
  EXPECT_TRUE(same(content.at("grid"), grid));
  EXPECT_TRUE(same(content.at("strided"), grid.t().slice(0, 1, 4, 2)));
  EXPECT_TRUE(
      content.at("grid").as<at::Tensor>().is_alias_of(content.at("strided").as<at::Tensor>()));
  EXPECT_TRUE(same(content.at("parameter"), grid.new_ones({2})));
  EXPECT_TRUE(same(content.at("tagged"), grid.new_ones({2})));
  EXPECT_TRUE(same(content.at("empty"), grid.new_ones({0, 3})));
  expect_every_dtype(content.at("typed"));
}

TEST(Read, SafetensorsAreADictOfTensors) {
  expect_every_dtype(read(fixture("checkpoints/typed.safetensors")));
}

TEST(Read, EveryFairseqLayoutHoldsTheSameModel) {
  const Node zip = read_fairseq("wav2vec2_base");
  const Node legacy = read_fairseq("wav2vec2_base_legacy");
  const Node omegaconf = read_fairseq("wav2vec2_base_omegaconf");
  EXPECT_TRUE(same(legacy.at("model"), zip.at("model")));
  EXPECT_TRUE(same(omegaconf.at("model"), zip.at("model")));
  EXPECT_TRUE(same(omegaconf.at("cfg").at("model"), zip.at("cfg").at("model")));
  EXPECT_EQ(legacy.at("args").at("encoder_embed_dim").as<int64_t>(), 40);
}

TEST(Read, NamesWhatAFileIsInstead) {
  EXPECT_THAT(refusal(""), AllOf(HasSubstr("the file is empty"), HasSubstr("model.pt")));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal("\n<!DOCTYPE html><title>403</title>"), HasSubstr("web page"));
  EXPECT_THAT(refusal("\x1f\x8b\x08"), HasSubstr("unpack it"));
  EXPECT_THAT(refusal("model: base\n"), HasSubstr("not a checkpoint"));
  EXPECT_THAT(user_error([] { read(fixture("checkpoints")); }), HasSubstr("is a folder"));
  EXPECT_THAT(user_error([] { read(fixture("absent.pt")); }), HasSubstr("No such file"));
}

TEST(Read, ACutFileIsDamaged) {
  for (const char* name : {"objects_protocol2.pt", "objects_legacy.pt", "typed.safetensors"}) {
    const std::string whole = read_file(fixture("checkpoints") / name);
    for (size_t cut = 1; cut < whole.size(); cut += 97) {
      EXPECT_THAT(refusal(whole.substr(0, whole.size() - cut)), HasSubstr("damaged")) << name;
    }
  }
}

TEST(Read, AFlippedByteIsFoundOrLayInPadding) {
  const TempFolder folder;
  const Node content = Node::Dict{{"weight", at::arange(64, at::kFloat)}, {"updates", int64_t{7}}};
  write(folder.path() / "whole.pt", content);
  const std::string whole = read_file(folder.path() / "whole.pt");
  // Each bit alone, and all at once: the zip's sizes, flags and methods fail in different ways.
  for (const unsigned flip : {1U, 2U, 4U, 8U, 16U, 32U, 64U, 128U, 255U}) {
    size_t found = 0;
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string bytes = whole;
      bytes[i] = static_cast<char>(static_cast<uint8_t>(bytes[i]) ^ flip);
      try {
        EXPECT_TRUE(same(read_bytes(bytes), content)) << i << " ^ " << flip;
      } catch (const UserError& error) {
        EXPECT_THAT(error.what(), HasSubstr("damaged")) << i << " ^ " << flip;
        ++found;
      }
    }
    EXPECT_GT(found, 64 * sizeof(float));
  }
}

TEST(Read, RandomDamageWithoutChecksumsEndsInAUserErrorAtWorst) {
  Random random(RandomKey(1));
  for (const char* name : {"objects_legacy.pt", "typed.safetensors"}) {
    const std::string whole = read_file(fixture("checkpoints") / name);
    int refused = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::string bytes = whole;
      bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
      try {
        read_bytes(bytes);
      } catch (const UserError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 100) << name;
  }
}

/// A file in the older layout around `pickled`, with a storage "0" of four floats if asked.
std::string legacy_file(const std::string& pickled, bool with_storage = false) {
  const std::string head = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.";
  return head + pickled + (with_storage ? "]U\0010a.\x04"s + std::string(7 + 16, '\0') : "].");
}

std::string tensor_file(int64_t stored, int64_t offset, const std::vector<int64_t>& sizes,
                        const std::vector<int64_t>& strides) {
  using enum pickle::Opcode;
  pickle::Writer out;
  out.global("torch._utils", "_rebuild_tensor");
  out.emit(kMark);
  out.emit(kMark);
  out.text("storage");
  out.global("torch", "FloatStorage");
  for (const char* text : {"0", "cpu"}) out.text(text);
  out.integer(stored);
  for (const auto opcode : {kTuple, kBinPersId}) out.emit(opcode);
  out.integer(offset);
  out.tuple(sizes);
  out.tuple(strides);
  for (const auto opcode : {kTuple, kReduce}) out.emit(opcode);
  return legacy_file(std::move(out).finish(), true);
}

TEST(Read, ATensorMustLieInsideItsStorage) {
  constexpr int64_t kHuge = 1ULL << 40U;
  EXPECT_EQ(read_bytes(tensor_file(4, 1, {2}, {2})).as<at::Tensor>().numel(), 2);
  EXPECT_THAT(refusal(tensor_file(4, 2, {2}, {2})), HasSubstr("outside its storage"));
  EXPECT_THAT(refusal(tensor_file(4, -1, {}, {})), HasSubstr("outside its storage"));
  EXPECT_THAT(refusal(tensor_file(4, 1, {2}, {-1})), HasSubstr("impossible size"));
  EXPECT_THAT(refusal(tensor_file(4, 0, {kHuge, kHuge}, {0, 0})), HasSubstr("impossible size"));
  EXPECT_THAT(refusal(tensor_file(4, 0, {kHuge}, {0})), HasSubstr("absurd size"));
  EXPECT_THAT(refusal(tensor_file(kHuge, 0, {2}, {1})), HasSubstr("not those that its pickle"));
}

TEST(Read, DeepNestingIsRefused) {
  EXPECT_THAT(refusal(legacy_file("N" + std::string(100'000, '\x85') + ".")),
              HasSubstr("nested absurdly deep"));
}

TEST(Read, AShortPickleCannotExpandWithoutBound) {
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\x01h\x01\x86";
  EXPECT_THAT(refusal(legacy_file(doubling + ".")), HasSubstr("expands to an absurd size"));
}

TEST(Write, WhatWasReadReadsBack) {
  const TempFolder folder;
  for (const char* name :
       {"checkpoints/objects_protocol2.pt", "fairseq/checkpoints/hubert_ctc.pt"}) {
    const Node content = read(fixture(name));
    write(folder.path() / "copy.pt", content);
    EXPECT_TRUE(same(read(folder.path() / "copy.pt"), content)) << name;
  }
}

TEST(Write, StoresOnlyTheElementsOfAView) {
  const TempFolder folder;
  const at::Tensor flat = at::arange(100'000, at::kFloat);
  const Node views = Node::List{flat.slice(0, 500, 512).view({3, 4}), flat.slice(0, 7, 100, 31)};
  write(folder.path() / "views.pt", views);
  EXPECT_LT(fs::file_size(folder.path() / "views.pt"), 4096);
  EXPECT_TRUE(same(read(folder.path() / "views.pt"), views));
}

/// Makes writes fail part way, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit = {bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST(Write, AFailedWriteNamesTheFileAndKeepsTheOldOne) {
  const TempFolder folder;
  const fs::path file = folder.path() / "last.pt";
  const Node content = at::arange(1000);
  write(file, content);
  for (const uintmax_t room : {uintmax_t{0}, uintmax_t{4000}, fs::file_size(file) - 1}) {
    std::string message;
    try {
      const FileSizeLimit limit(room);
      write(file, at::arange(1000).flip(0));
    } catch (const RunError& error) {
      message = error.what();
    }
    EXPECT_THAT(message, HasSubstr(file.string() + "\n"));
    EXPECT_TRUE(same(read(file), content));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  }
}

TEST(Node, FindsSetsAndSaysWhatIsWrong) {
  Node node = yaml("{a: {b: 2}, none: null}");
  node.set("a", yaml("{b: 3}"));
  EXPECT_EQ(node.find_path("a.b")->number(), 3);
  EXPECT_EQ(node.find_path("a.b.c"), nullptr);
  EXPECT_EQ(to_config(node, "here"), config::parse_yaml("{a: {b: 3}, none: null}", "test"));
  EXPECT_EQ(to_config(node, "here").find("a.b")->origin(), "here");
  EXPECT_THAT(user_error([&] { node.at("none"); }), HasSubstr("no entry 'none'"));
  EXPECT_THAT(user_error([&] { node.as<std::string>(); }),
              HasSubstr("a dictionary where a string belongs"));
}

TEST(Format, OnlyKnownVersionsAreAccepted) {
  const Node ours = yaml("fairtrain: {version: 1}");
  EXPECT_EQ(fairtrain_part(ours, "a.pt"), ours.find("fairtrain"));
  EXPECT_EQ(fairtrain_part(yaml("model: {}"), "a.pt"), nullptr);
  EXPECT_THAT(user_error([] { fairtrain_part(yaml("fairtrain: {version: 2}"), "a.pt"); }),
              AllOf(HasSubstr("format version 2"), HasSubstr("a.pt"), HasSubstr("upgrade")));
}

TEST(Format, SymbolsComeFromEitherKindOfCheckpoint) {
  EXPECT_THAT(stored_symbols(yaml("fairtrain: {dictionaries: {target: [<s>, A]}}"), "target"),
              ::testing::ElementsAre("<s>", "A"));
  EXPECT_EQ(stored_symbols(read_fairseq("hubert_ctc"), "target").at(4), "|");
  EXPECT_TRUE(stored_symbols(read_fairseq("hubert"), "target").empty());
}

}  // namespace
}  // namespace fairtrain::checkpoint
