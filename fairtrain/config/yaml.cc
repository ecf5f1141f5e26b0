// Builds a tree from yaml-cpp's events. Its own node type would hide duplicate keys, and expand
// aliases without a limit.

#include <sstream>
#include <unordered_map>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/value.h"

namespace fairtrain::config {
namespace {

constexpr std::string_view kStandardTag = "tag:yaml.org,2002:";

[[noreturn]] void refuse(std::string what, std::string where, std::string fix) {
  throw UserError({.what = std::move(what), .where = std::move(where), .fix = std::move(fix)});
}

Value::Data tagged_scalar(std::string_view tag, const std::string& text, const std::string& where) {
  if (tag == "?") return yaml_scalar(text);
  if (tag.starts_with(kStandardTag)) tag.remove_prefix(kStandardTag.size());
  if (tag == "!" || tag == "str") return text;
  if (tag == "null") return {};
  const Value plain(yaml_scalar(tag == "bool" ? lower_case(text) : text));
  if (tag == "bool" && plain.get<bool>() != nullptr) return plain.data();
  if (tag == "int" && plain.get<int64_t>() != nullptr) return plain.data();
  if (tag == "float") {
    if (const auto number = parse_number(text)) return *number;
    if (const auto number = as_number(plain)) return *number;
  }
  refuse(fmt::format("cannot read '{}' with the tag '{}'", excerpt(text), tag), where,
         "remove the tag; !!str, !!int, !!float, !!bool and !!null are understood");
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& source) : source_(source) {}

  Value take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (started_) refuse("a second YAML document", place(mark), "keep one document in a file");
    started_ = true;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(Value({}, place(mark)), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!open_.empty() && !open_.back().key) open_.back().merging = tag == "?" && text == "<<";
    add(Value(tagged_scalar(tag, text, place(mark)), place(mark)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      refuse("an alias inside its own anchor", place(mark), "a value cannot contain itself");
    }
    budget_.spend(found->second, open_.size(), place(mark));
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin(Value(Value::List(), place(mark)), tag, anchor);
  }
  void OnSequenceEnd() override { end(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin(Value(Value::Map(), place(mark)), tag, anchor);
  }
  void OnMapEnd() override { end(); }

 private:
  /// A list or a map whose end has not come yet.
  struct Open {
    Value value;
    YAML::anchor_t anchor;
    std::optional<Value> key;
    bool merging = false;
    /// Entries that `<<` brought, weakest first.
    Value::Map inherited;
    std::unordered_map<std::string, std::string> key_origins;
  };

  std::string place(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", source_, mark.line + 1);
  }

  void begin(Value container, const std::string& tag, YAML::anchor_t anchor) {
    check_nesting(open_.size() + 1, container.origin());
    if (tag.size() > 1 && !tag.ends_with(":map") && !tag.ends_with(":seq")) {
      refuse(fmt::format("unknown tag '{}'", tag), container.origin(), "remove the tag");
    }
    open_.push_back({.value = std::move(container), .anchor = anchor});
  }

  void end() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (!closed.inherited.empty()) {
      // A key keeps the place where it first appears and the value that it last has.
      Value::Map merged;
      std::unordered_map<std::string, size_t> places;
      for (Value::Map* entries : {&closed.inherited, closed.value.get<Value::Map>()}) {
        for (auto& [key, value] : *entries) {
          const auto [place, fresh] = places.emplace(key, merged.size());
          if (fresh) merged.emplace_back(key, Value());
          merged[place->second].second = std::move(value);
        }
      }
      closed.value.data() = std::move(merged);
    }
    add(std::move(closed.value), closed.anchor);
  }

  void add(Value value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      budget_.spend(value, 0, value.origin());
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* list = open_.back().value.get<Value::List>()) {
      list->push_back(std::move(value));
    } else if (!open_.back().key) {
      open_.back().key = std::move(value);
    } else {
      add_entry(open_.back(), std::move(value));
    }
  }

  static void add_entry(Open& map, Value value) {
    const Value key = *std::exchange(map.key, std::nullopt);
    if (std::exchange(map.merging, false)) return inherit(map, value, key.origin());
    if (key.is_null() || key.is_container()) {
      refuse("a key that is null, a list or a map", key.origin(), "quote it, if it is text");
    }
    std::string name = to_key(key);
    if (const auto [first, fresh] = map.key_origins.emplace(name, key.origin()); !fresh) {
      refuse(fmt::format("the key '{}' appears twice", name),
             fmt::format("{} and {}", first->second, key.origin()), "keep one of them");
    }
    value.set_origin(key.origin());
    map.value.get<Value::Map>()->emplace_back(std::move(name), std::move(value));
  }

  static void inherit(Open& map, const Value& source, const std::string& where) {
    const auto* list = source.get<Value::List>();
    const Value::List sources = list != nullptr ? *list : Value::List{source};
    for (auto item = sources.rbegin(); item != sources.rend(); ++item) {
      const auto* entries = item->get<Value::Map>();
      if (entries == nullptr) refuse("'<<' merges only maps", where, "write '<<: *anchor'");
      map.inherited.insert(map.inherited.end(), entries->begin(), entries->end());
    }
  }

  const std::string& source_;
  bool started_ = false;
  Value root_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Value> anchors_;
  CopyBudget budget_;
};

}  // namespace

Value parse_yaml(std::string_view text, const std::string& source) {
  std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  // yaml-cpp overlooks a quote that is never closed if the text ends in a line break, and takes
  // the rest of the file for the value. An empty comment at the end makes it notice.
  const size_t last = lines.find_last_not_of(kBlanks);
  if (last != std::string::npos && lines[last] == '\n') lines.replace(last + 1, lines.size(), "#");
  std::istringstream stream(lines);
  TreeBuilder builder(source);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      refuse("not valid YAML: a quote is never closed", source, "add the closing quote");
    }
    refuse("not valid YAML: " + error.msg, fmt::format("{}:{}", source, error.mark.line + 1),
           "check the indentation, quotes and brackets there");
  }
  return builder.take();
}

}  // namespace fairtrain::config
