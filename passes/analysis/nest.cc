#include "passes/analysis/nest.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "sdfg/builder/map_over.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

bool AnyUses(absl::Span<const SymInt> values, const Dimension& dimension) {
  return std::ranges::any_of(values, [&](const SymInt& value) {
    return Uses(value, dimension.iterator.name);
  });
}

}  // namespace

Dimensions Nest::Kept() const {
  Dimensions kept = dimensions;
  std::erase_if(kept, [&](const Dimension& dimension) {
    return !AnyUses(tasklet.output.subscripts, dimension);
  });
  return kept;
}

Dimensions Nest::Reduced() const {
  Dimensions reduced = dimensions;
  std::erase_if(reduced, [&](const Dimension& dimension) {
    return AnyUses(tasklet.output.subscripts, dimension);
  });
  return reduced;
}

std::vector<Memlet> Nest::Reads() const {
  return ReadsOf(condition ? Select(*condition, tasklet.value, tasklet.value)
                           : tasklet.value);
}

std::vector<Memlet> Nest::Memlets() const {
  std::vector<Memlet> memlets = Reads();
  memlets.push_back(tasklet.output);
  return memlets;
}

std::vector<Memlet> ReadsOf(const Scalar& value) {
  std::vector<Memlet> reads;
  for (const Scalar& node : PostOrder(value)) {
    if (node.op() == ScalarOp::kRead &&
        std::ranges::find(reads, node.memlet()) == reads.end()) {
      reads.push_back(node.memlet());
    }
  }
  return reads;
}

size_t CommonLoops(const Nest& a, const Nest& b) {
  if (!a.shares_loops || !b.shares_loops) return 0;
  return std::ranges::mismatch(a.dimensions, b.dimensions).in1 -
         a.dimensions.begin();
}

std::vector<Predicate> Complement(const Predicate& predicate) {
  std::vector<Predicate> cases;
  Predicate earlier;
  for (const SymInt& condition : predicate.conditions()) {
    cases.push_back(earlier && Less(condition, 0));
    earlier = earlier && LessEqual(0, condition);
  }
  return cases;
}

Literal Neutral(Combiner combiner, DType dtype) {
  return combiner == Combiner::kAdd ? Literal::Float(dtype, -0.0)
                                    : Identity(combiner, dtype);
}

std::optional<Nest> AsNest(const Node& node) {
  const Map* map = node.As<Map>();
  if (map == nullptr || !map->locals.empty() || map->body.size() != 1 ||
      map->body[0].As<Tasklet>() == nullptr) {
    return std::nullopt;
  }
  const Shape ends = ExtentsOf(map->dimensions);
  for (const Dimension& dimension : map->dimensions) {
    if (dimension != MakeDimension(dimension.iterator.name, dimension.end) ||
        dimension.end.Bounds().max < 2 || AnyUses(ends, dimension)) {
      return std::nullopt;
    }
  }
  return Nest{map->dimensions, *map->body[0].As<Tasklet>(), node.location};
}

Node ToNode(const Sdfg& sdfg, const Nest& nest) {
  CHECK(nest.guard.always() && !nest.condition) << "a map runs a whole box";
  const Shape shape = ExtentsOf(nest.dimensions);
  const Indices axes = AxesOf(shape);
  Bindings to_axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    to_axes[nest.dimensions[i].iterator.name] = axes[i];
  }
  return {
      MapOver(sdfg, shape, Substitute(nest.tasklet, to_axes), nest.location),
      nest.location};
}

bool UsesThreads(const Node& node) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) {
    const Map* map = inner.As<Map>();
    found = found ||
            (map != nullptr && std::ranges::any_of(map->dimensions, IsThreaded,
                                                   &Dimension::schedule));
  });
  return found;
}

std::string UnusedName(const Sdfg& sdfg, std::string name) {
  while (std::ranges::count(sdfg.symbols, name, &Symbol::name) > 0) name += '_';
  return name;
}

Dimension MakeDimension(std::string name, const SymInt& extent) {
  return {MakeIterator(std::move(name), 0, extent), 0, extent};
}

Dimension FreshDimension(const Sdfg& sdfg, std::string name,
                         const SymInt& extent, Schedule schedule) {
  Dimension dimension =
      MakeDimension(UnusedName(sdfg, std::move(name)), extent);
  dimension.schedule = schedule;
  return dimension;
}

Node MapNode(Dimensions dimensions, Body body,
             std::vector<ContainerId> locals) {
  std::erase_if(dimensions, [](const Dimension& dimension) {
    return dimension.begin == 0 && dimension.end == 1 &&
           SymInt(dimension.iterator) == 0;
  });
  SourceLocation location =
      body.empty() ? SourceLocation() : body.front().location;
  return {Map{std::move(dimensions), std::move(body), std::move(locals)},
          std::move(location)};
}

Shape ExtentsOf(absl::Span<const Dimension> dimensions) {
  Shape extents;
  for (const Dimension& dimension : dimensions) {
    extents.push_back(dimension.extent());
  }
  return extents;
}

int64_t TypicalCount(absl::Span<const Dimension> dimensions) {
  return Typical(Product(ExtentsOf(dimensions)));
}

bool Contains(absl::Span<const Dimension> dimensions, const Dimension& wanted) {
  return std::ranges::find(dimensions, wanted) != dimensions.end();
}

bool Uses(const Memlet& memlet, const Dimension& dimension) {
  return AnyUses(memlet.subscripts, dimension) ||
         AnyUses(memlet.predicate.conditions(), dimension);
}

bool CoversOutput(const Sdfg& sdfg, const Nest& nest) {
  const Memlet& output = nest.tasklet.output;
  const Shape& shape = sdfg[output.container].shape;
  Dimensions unused = nest.dimensions;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1 && output.subscripts[i] == 0) continue;
    const Symbol* symbol = output.subscripts[i].AsSymbol();
    if (symbol == nullptr ||
        std::erase(unused, Dimension{*symbol, 0, shape[i]}) == 0) {
      return false;
    }
  }
  return output.predicate.always() && (unused.empty() || nest.IsReduction());
}

ContainerId AddTemporary(Sdfg& sdfg, ContainerId like, std::string_view suffix,
                         Shape shape) {
  return sdfg.Add({.name = absl::StrCat(sdfg[like].name, "_", suffix),
                   .dtype = sdfg[like].dtype,
                   .shape = std::move(shape),
                   .location = sdfg[like].location});
}

ContainerId AddLocal(Sdfg& sdfg, ContainerId like, std::string_view suffix,
                     Shape shape) {
  const ContainerId id = AddTemporary(sdfg, like, suffix, std::move(shape));
  sdfg[id].role = Role::kLocal;
  return id;
}

void ReplaceRead(Nest& nest, const Memlet& from, const Scalar& to) {
  const auto replace = [&](const Scalar& node) {
    return node.op() == ScalarOp::kRead && node.memlet() == from ? to : node;
  };
  nest.tasklet.value = Rewrite(nest.tasklet.value, replace);
  if (nest.condition) nest.condition = Rewrite(*nest.condition, replace);
}

}  // namespace polyloom
