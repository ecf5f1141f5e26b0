#include "fairtrain/config/declarations.h"

#include <algorithm>

namespace fairtrain::config {

void Declarations::add(const std::vector<OptionInfo>& shared) {
  for (const OptionInfo& info : shared) options.push_back({info, {}});
}

void Declarations::add(const ComponentInfo& component, const std::vector<OptionInfo>& own) {
  components.push_back(component);
  for (Option& option : options) {
    if (option.key == component.group + "._name") option.choices.push_back(component.name);
  }
  for (const OptionInfo& info : own) {
    const auto same = std::find_if(options.begin(), options.end(), [&info](const Option& known) {
      return known.key == info.key &&
             (known.components.empty() ||
              (known.type == info.type && known.fallback == info.fallback &&
               known.help == info.help));
    });
    if (same == options.end()) {
      options.push_back({info, {component}});
    } else if (!same->components.empty()) {
      same->components.push_back(component);
    }
  }
}

const Declarations::Option* Declarations::find(std::string_view key) const {
  for (const Option& option : options) {
    if (option.key == key) return &option;
  }
  return nullptr;
}

}  // namespace fairtrain::config
