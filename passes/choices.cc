#include "passes/choices.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace polyloom {

size_t ChooseName(const Chooser& chooser, std::string_view kind,
                  const KernelForm& kernel, absl::Span<const std::string> names,
                  std::string_view plain) {
  if (!chooser) return 0;
  Decision decision{std::string(kind),
                    kernel,
                    {},
                    std::string(plain.empty() ? names[0] : plain)};
  for (const std::string& name : names) {
    if (std::ranges::count(decision.candidates, name) == 0) {
      decision.candidates.push_back(name);
    }
  }
  if (decision.candidates.size() < 2) return 0;
  const auto* chosen = std::ranges::find(names, chooser(decision));
  return chosen == names.end() ? 0 : chosen - names.begin();
}

int64_t ChooseSize(const Chooser& chooser, std::string_view kind,
                   const KernelForm& kernel, absl::Span<const int64_t> sizes) {
  std::vector<std::string> names;
  for (const int64_t size : sizes) names.push_back(absl::StrCat(size));
  return sizes[ChooseName(chooser, kind, kernel, names)];
}

}  // namespace polyloom
