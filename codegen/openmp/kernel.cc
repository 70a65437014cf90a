#include "codegen/openmp/kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/index.h"
#include "codegen/c/statement.h"
#include "codegen/openmp/tiles.h"
#include "sdfg/traverse.h"

namespace polyloom::openmp {
namespace {

// A caller's stack may have only 64 KiB. Register tiles stay on it, since
// compilers keep nothing else in registers.
constexpr int64_t kLargestLocalOnStack = 4 << 10;
constexpr int64_t kMostBytesOnStack = 16 << 10;
constexpr int64_t kLocalAlignment = 64;

class KernelPrinter : public c::StatementPrinter {
 public:
  using StatementPrinter::StatementPrinter;

  Kernel Finish(const Node& node) && {
    const bool is_shared = !SharedDimensions(node).empty();
    const Sdfg& sdfg = function().sdfg();
    bool has_tiles = false;
    ForEachNode(node,
                [&](const Node& x) { has_tiles |= MultipliesTiles(sdfg, x); });
    if (has_tiles) OpenTiles(function());
    is_shared ? PrintIterations(node) : Print(node);
    if (has_tiles) CloseTiles(function());
    const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
    if (std::ranges::any_of(written, [&](ContainerId id) {
          return sdfg[id].layout.is_streamed;
        })) {
      function().out().Line(function().prelude().StreamingFence(), "();");
    }

    std::vector<std::string> parameters;
    const auto add_pointer = [&](ContainerId id) {
      parameters.push_back(absl::StrCat(
          "\n    ", std::ranges::count(written, id) ? "" : "const ",
          function().prelude().TypeName({sdfg[id].dtype}), "* restrict ",
          function().NameOf(id)));
    };
    std::ranges::for_each(function().free_containers(), add_pointer);
    for (const Symbol& symbol : function().free_symbols()) {
      parameters.push_back("\n    int64_t " + function().NameOf(symbol));
    }
    std::ranges::for_each(kernel_.locals, add_pointer, &ArenaLocal::id);
    if (is_shared) {
      parameters.emplace_back("\n    int64_t pl_begin, int64_t pl_end");
    }
    kernel_.text = absl::StrCat(
        "(", parameters.empty() ? "void" : absl::StrJoin(parameters, ","),
        ") {\n", function().out().text(), "}\n\n");
    return std::move(kernel_);
  }

  void Print(const Node& node) override {
    if (MultipliesTiles(function().sdfg(), node)) {
      return PrintTileProduct(function(), node, bindings(),
                              [&](const Node& plain) { Print(plain); });
    }
    const int64_t outer_bytes = stack_bytes_;
    StatementPrinter::Print(node);
    stack_bytes_ = outer_bytes;
  }

 private:
  // Numbers the points of the shared box, the last dimension fastest.
  void PrintIterations(const Node& node) {
    const absl::Span<const Dimension> shared = SharedDimensions(node);
    Node rest = node;
    std::vector<Dimension>& others = rest.As<Map>()->dimensions;
    others.erase(others.begin(), others.begin() + std::ssize(shared));
    const Symbol point = MakeIterator("point#", 0, SharedIterations(node));
    const std::string name = function().DeclareIterator(point);
    c::Writer& out = function().out();
    out.Line("int64_t ", name, " = pl_begin;");
    // Counters that carry, as dividing may take longer than a point does.
    std::vector<Symbol> digits = {point};
    if (shared.size() > 1) digits = DeclareDigits(shared, point);
    out.Open("for (; ", name, " < pl_end; ++", name, ")");
    for (size_t i = 0; i < shared.size(); ++i) {
      DeclareIterators(shared.subspan(i, 1), digits[i]);
    }
    Print(rest);
    for (size_t i = shared.size() - 1; i > 0; --i) {
      const std::string digit = function().NameOf(digits[i]);
      out.Line("if (++", digit, " < ",
               c::PrintIndex(function(), shared[i].extent()), ") continue;");
      out.Line(digit, " = 0;");
    }
    if (shared.size() > 1) out.Line("++", function().NameOf(digits[0]), ";");
    out.Close();
  }

  std::vector<Symbol> DeclareDigits(absl::Span<const Dimension> box,
                                    SymInt number) {
    std::vector<Symbol> digits(box.size());
    for (size_t i = box.size(); i-- > 0;) {
      const SymInt extent = Max(box[i].extent(), 1);
      const c::Code value =
          c::PrintIndex(function(), i == 0 ? number : Mod(number, extent));
      digits[i] = MakeIterator(absl::StrCat("digit#", i), 0, extent);
      function().out().Line("int64_t ", function().DeclareIterator(digits[i]),
                            " = ", value, ";");
      number = FloorDiv(number, extent);
    }
    return digits;
  }

  void DeclareLocal(ContainerId id, int64_t copies) override {
    if (std::ranges::count(kernel_.locals, id, &ArenaLocal::id) > 0) return;
    const int64_t bytes =
        function().sdfg()[id].ByteCount().constant_term() * copies;
    const int64_t padded = RoundUp(bytes, kLocalAlignment);
    if (bytes <= kLargestLocalOnStack &&
        stack_bytes_ + padded <= kMostBytesOnStack) {
      stack_bytes_ += padded;
      return StatementPrinter::DeclareLocal(id, copies);
    }
    kernel_.locals.push_back({id, kernel_.local_bytes});
    kernel_.local_bytes += padded;
  }

  Kernel kernel_;
  int64_t stack_bytes_ = 0;  // Of the locals that are in scope.
};

}  // namespace

absl::Span<const Dimension> SharedDimensions(const Node& node) {
  const Map* map = node.As<Map>();
  if (map == nullptr) return {};
  const absl::Span<const Dimension> all = map->dimensions;
  size_t count = 0;
  const auto bounds_next = [&](const Dimension& outer) {
    return Uses(all[count].begin, outer.iterator.name) ||
           Uses(all[count].end, outer.iterator.name);
  };
  while (count < all.size() && IsThreaded(all[count].schedule) &&
         std::ranges::none_of(all.first(count), bounds_next)) {
    ++count;
  }
  return all.first(count);
}

SymInt SharedIterations(const Node& node) {
  SymInt count = 1;
  for (const Dimension& dimension : SharedDimensions(node)) {
    count = count * Max(dimension.extent(), 0);
  }
  return count;
}

Kernel PrintKernel(c::Function& function, const Node& node) {
  return KernelPrinter(function).Finish(node);
}

}  // namespace polyloom::openmp
