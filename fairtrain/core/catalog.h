#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/node.h"
#include "fairtrain/config/section.h"
#include "fairtrain/core/criterion.h"
#include "fairtrain/core/model.h"
#include "fairtrain/core/task.h"

namespace fairtrain {

/// The checkpoint that a run starts from, of fairtrain or of fairseq.
struct StartingPoint {
  std::filesystem::path file;
  checkpoint::Node content;
  /// True if its run goes on; false if only its weights are taken.
  bool continues;
};

/// What a model is built from.
struct ModelContext {
  const Task& task;
  Runtime runtime;
  RandomKey key;               ///< For the weights that no file gives.
  const StartingPoint* start;  ///< Null for a new run.
};

using TaskBuilder = std::function<std::unique_ptr<Task>()>;
using ModelBuilder = std::function<std::unique_ptr<Model>(const ModelContext&)>;
using CriterionBuilder = std::function<std::unique_ptr<Criterion>(const Model&, const Task&)>;

/// The components of one kind, by the `_name` that chooses each.
template <class Builder>
class Registry {
 public:
  struct Component {
    std::string name;
    std::string help;
    /// Declares the component's options, opening no file, and returns what builds it from them.
    std::function<Builder(const config::Reader&)> declare;
  };

  void add(Component component) {
    for (const Component& other : components_) {
      FT_CHECK(other.name != component.name, "'{}' is registered twice", other.name);
    }
    components_.push_back(std::move(component));
  }

  const std::vector<Component>& components() const { return components_; }

 private:
  std::vector<Component> components_;
};

/// Everything that a config can name. An ordinary value: tests may build their own.
struct Catalog {
  Registry<TaskBuilder> tasks;
  Registry<ModelBuilder> models;
  Registry<CriterionBuilder> criteria;
};

}  // namespace fairtrain
