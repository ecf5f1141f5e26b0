#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/value.h"

/// fairseq 0.12.3's own options. They give interpolations something to point at, and decide what
/// happens to a key that fairseq has and nobody here declares.
namespace fairtrain::config {

/// What ignoring an option that is not at its default would mean.
enum class Effect {
  kNeedless,    ///< Nothing: it asks for what fairtrain does anyway.
  kIncidental,  ///< It cannot change the result.
  kResult,      ///< It would change the result.
  kEncoder,     ///< It would change the result, even in a pre-trained model's `w2v_args`.
};

struct FairseqOption {
  std::string name;
  /// The default value. It may be an interpolation, or "???".
  Value fallback;
  Effect effect;
};

struct FairseqGroup {
  /// Such as "dataset" or "model".
  std::string group;
  /// The `_name`, in a group whose options depend on one. Else empty.
  std::string component;
  std::vector<FairseqOption> options;

  const FairseqOption* find(std::string_view name) const;
};

/// Each group's first component is the one assumed where a config has no `_name`.
const std::vector<FairseqGroup>& fairseq_groups();

/// An option that `group` has only in an earlier fairseq, or in its main branch. Null if none.
const FairseqOption* find_in_other_versions(const FairseqGroup& group, std::string_view name);

/// The options of fairseq's searches, which are a group in several places.
const FairseqGroup& fairseq_search_options();

/// Whether the options of `group` depend on its `_name`.
bool has_components(std::string_view group);

/// The options of `group` whose `_name` is `component`, which may be empty. Null if unknown.
const FairseqGroup* find_fairseq_group(std::string_view group, std::string_view component);

/// The `_name` that `group` has under `model.w2v_args` if it states none, given the name of the
/// model that is fine-tuned. Empty for a group without components.
std::string pretraining_component(std::string_view model, std::string_view group);

/// Every default, as a tree, for the components that `config` names.
Value fairseq_defaults(const Value& config);

}  // namespace fairtrain::config
