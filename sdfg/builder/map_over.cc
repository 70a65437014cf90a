#include "sdfg/builder/map_over.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/traverse.h"

namespace polyloom {

Map MapOver(const Sdfg& sdfg, const Shape& shape, const Tasklet& tasklet,
            const SourceLocation& location) {
  std::vector<Symbol> taken = FreeSymbols({tasklet, {}});
  taken.insert(taken.end(), sdfg.symbols.begin(), sdfg.symbols.end());
  Map map;
  Indices indices;
  for (const SymInt& size : shape) {
    std::string name = absl::StrCat("i", indices.size());
    while (std::ranges::find(taken, name, &Symbol::name) != taken.end()) {
      name += '_';
    }
    const Symbol iterator = MakeIterator(name, 0, size);
    indices.emplace_back(iterator);
    if (size != 1) map.dimensions.push_back({iterator, 0, size});
  }
  map.body.push_back({Substitute(tasklet, BindAxes(indices)), location});
  return map;
}

}  // namespace polyloom
