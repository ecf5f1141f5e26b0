#include "fairtrain/models/zipformer/training.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/models/zipformer/stored_model.h"

namespace fairtrain::zipformer {
namespace {

/// What a run's config says of its model.
struct AskedZipformer {
  Shape shape;
  Options options;
  config::Value stated;  ///< The options of the shape that the user set.
};

/// The stored shape, which the config may only repeat. A new run may add a head or drop one.
Shape choose_shape(const AskedZipformer& asked, const StoredModel& source, bool continues) {
  using config::Value;
  std::set<std::string> may_change = {"encoder_unmasked_dim"};
  if (!continues) may_change.insert({"use_ctc", "use_transducer"});
  if (!source.shape.has_transducer)
    may_change.insert({"decoder_dim", "joiner_dim", "context_size"});

  const Value has = source.shape.to_config();
  Value merged = has;
  std::vector<Problem> problems;
  for (const auto& [key, value] : *asked.stated.get<Value::Map>()) {
    if (may_change.contains(key)) {
      merged.put(key, value);
      continue;
    }
    const auto *items = value.get<Value::List>(),
               *stored_items = has.child(key)->get<Value::List>();
    const bool one_for_all =
        items != nullptr && items->size() == 1 &&
        std::ranges::count(*stored_items, items->front()) == std::ssize(*stored_items);
    if (value == *has.child(key) || one_for_all) continue;
    problems.push_back(
        {fmt::format(
             "the model's shape cannot change: {} is {} in the stored model, but {} in the config",
             key, to_json(*has.child(key)), to_json(value)),
         source.source,
         "leave the option out, or start a new run in another folder without that model"});
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return Shape::of(merged);
}

/// A file of icefall's that has no tokens beside it tells only their number.
bool has_tokens(const StoredModel& source, const text::Dictionary& tokens) {
  return source.tokens ? *source.tokens == tokens : source.symbols == tokens.size();
}

/// The encoder's tensors, and those of the heads that were made for the same tokens.
NamedTensors transferred(const StoredModel& source, const Parameters& parameters,
                         const text::Dictionary& tokens) {
  const bool same_tokens = has_tokens(source, tokens);
  if (same_tokens && !source.tokens) {
    log::notice(
        "{} does not name its {} tokens, so they are taken to be those of task.bpe_model, and its "
        "heads are kept. If they differ, put its tokens.txt beside it",
        source.source, source.symbols);
  }
  NamedTensors weights;
  std::set<std::string> fresh;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (entry.name.starts_with("encoder") || (same_tokens && source.weights.contains(entry.name))) {
      weights[entry.name] = stored_weight(source.weights, entry.name, entry.shape, source.source);
    } else {
      fresh.insert(entry.name.substr(0, entry.name.find('.')));
    }
  }
  if (!fresh.empty()) {
    log::notice("{} {}, so these start at random: {}", source.source,
                same_tokens ? "lacks a head" : "has other tokens", fmt::join(fresh, ", "));
  }
  return weights;
}

std::unique_ptr<Model> build_zipformer(const AskedZipformer& asked, const ModelContext& context) {
  const text::Dictionary& tokens = context.task.dictionary(kTarget);
  const StartingPoint* start = context.start;
  if (start == nullptr) {
    auto model =
        std::make_unique<Zipformer>(asked.shape, asked.options, tokens.size(), context.runtime);
    model->parameters().allocate({}, context.key);
    return model;
  }
  const ModelFiles files = ModelFiles::of_checkpoint(start->content, start->file);
  // Only a file that does not record its heads takes them from the config.
  config::Value hints;
  const bool records_flags =
      files.content.find("num_heads") != nullptr || files.content.find("fairtrain") != nullptr;
  if (const config::Value* heads = asked.stated.child("num_heads");
      heads != nullptr && !records_flags)
    hints.set("num_heads", *heads);
  const StoredModel source = StoredModel::read(files, hints);
  if (start->continues && !has_tokens(source, tokens)) {
    throw UserError(
        {fmt::format("a run cannot resume with other tokens: the model has {}, and task.bpe_model "
                     "gives {}{}",
                     source.symbols, tokens.size(),
                     source.symbols == tokens.size() ? " others" : ""),
         source.source,
         "name the --bpe-model that it was trained with; or start a new run from it, with "
         "--finetune-from-model"});
  }
  auto model = std::make_unique<Zipformer>(choose_shape(asked, source, start->continues),
                                           asked.options, tokens.size(), context.runtime);
  Parameters& parameters = model->parameters();
  if (start->continues) {
    allocate_stored(parameters, source.weights, source.source);
  } else {
    parameters.allocate(transferred(source, parameters, tokens), context.key);
  }
  return model;
}

}  // namespace

ModelBuilder declare_model(const config::Reader& reader) {
  config::Section model = reader.section("model");
  AskedZipformer asked{Shape::declare(model), Options::declare(reader),
                       config::Value(config::Value::Map())};
  const config::Value in_force = reader.effective();
  for (const std::string& key : leaf_paths(asked.shape.to_config())) {
    if (model.is_set(key)) asked.stated.put(key, *in_force.find(model.path(key)));
  }
  return std::bind_front(build_zipformer, std::move(asked));
}

}  // namespace fairtrain::zipformer
