#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/node.h"
#include "fairtrain/config/flag_style.h"
#include "fairtrain/config/section.h"
#include "fairtrain/core/criterion.h"
#include "fairtrain/core/family.h"
#include "fairtrain/core/model.h"
#include "fairtrain/core/optimizer.h"
#include "fairtrain/core/task.h"
#include "fairtrain/schedule/schedule.h"

namespace fairtrain {

/// The checkpoint that a run starts from, of fairtrain or of fairseq.
struct StartingPoint {
  std::filesystem::path file;
  checkpoint::Node content;
  /// True if the checkpoint's run is resumed; false if only its weights are loaded.
  bool continues;
  /// `file` is a Hugging Face folder or hf://ORG/NAME, and there is no `content`.
  bool is_folder = false;
};

/// What a model is built from.
struct ModelContext {
  const Task& task;
  Runtime runtime;
  RandomKey key;               ///< Seeds the weights that are not loaded from a file.
  const StartingPoint* start;  ///< Null for a new run.

  /// Gives a model the weights of the `start`, or random weights in a new run. Throws UserError.
  void allocate(Model& model) const;
};

using TaskBuilder = std::function<std::unique_ptr<Task>()>;
using ModelBuilder = std::function<std::unique_ptr<Model>(const ModelContext&)>;
using CriterionBuilder = std::function<std::unique_ptr<Criterion>(const Model&, const Task&)>;

/// One value of a group's `_name`.
template <class Builder>
struct Component {
  std::string name;
  std::string help;
  /// Declares the component's options, opening no file, and returns what builds it from them.
  std::function<Builder(const config::Reader&)> declare;
  /// For a model: by group, the component to use with it where a config names none.
  std::map<std::string, std::string> companions;
  /// For a model: other defaults for options that every run has, as a tree.
  config::Value defaults;
  /// For a model that is not fairseq's: the flags of its original trainer.
  config::FlagStyle flag_style;
};

/// The components of one kind, each with a name of its own.
template <class Item>
class Registry {
 public:
  void add(Item component) {
    for (const Item& other : components_) {
      if (other.name == component.name)
        throw UserError({.what = fmt::format("'{}' is registered twice", other.name)});
    }
    components_.push_back(std::move(component));
  }

  const std::vector<Item>& components() const { return components_; }

 private:
  std::vector<Item> components_;
};

/// A stored model's files, and the family that reads them.
struct FoundModel {
  const Family& family;
  ModelFiles files;

  LoadedModel load(const LoadRequest& request) const { return family.load(files, request); }
};

/// Everything that a config can name, and every kind of model that a file can hold. It is an
/// ordinary value, which each command is handed.
struct Catalog {
  Registry<Component<TaskBuilder>> tasks;
  Registry<Component<ModelBuilder>> models;
  Registry<Component<CriterionBuilder>> criteria;
  Registry<Component<OptimizerBuilder>> optimizers;  ///< The first is the default.
  Registry<schedule::Kind> schedules;                ///< The first is the default.
  std::vector<std::shared_ptr<const Family>> families;
  std::vector<std::filesystem::path> plugins;  ///< The plug-ins that have added to the catalog.

  /// Throws UserError if no family recognises the files.
  const Family& family_of(const ModelFiles& files) const;

  /// `source` is a checkpoint, a Hugging Face folder or hf://ORG/NAME. Throws UserError.
  FoundModel find_model(const std::string& source) const;
};

}  // namespace fairtrain
