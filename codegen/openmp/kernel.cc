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
#include "sdfg/traverse.h"
#include "sdfg/work.h"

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
    is_shared ? PrintIterations(node) : Print(node);
    const Sdfg& sdfg = function().sdfg();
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
    const bool is_in_runs = shared.size() > 1 && IsShort(rest);
    out.Open("for (int64_t ", name, " = pl_begin; ", name, " < pl_end;",
             is_in_runs ? "" : " ++" + name, ")");
    if (!is_in_runs) {
      DeclareIterators(shared, point);
      Print(rest);
      return out.Close();
    }
    // Dividing for each point would take longer than the point does.
    const SymInt length = Max(shared.back().extent(), 1);
    const Symbol step = MakeIterator("step#", 0, length);
    const c::Code first = c::PrintIndex(function(), Mod(point, length));
    DeclareIterators(shared.first(shared.size() - 1), FloorDiv(point, length));
    const std::string counter = function().DeclareIterator(step);
    out.Open("for (int64_t ", counter, " = ", first, "; ", counter, " < ",
             c::PrintIndex(function(), length), " && ", name, " < pl_end; ++",
             counter, ", ++", name, ")");
    DeclareIterators(shared.last(1), step);
    Print(rest);
    out.Close();
    out.Close();
  }

  bool IsShort(const Node& iteration) const {
    constexpr int64_t kFewInstructions = 64;
    const Work work = EstimateWork(function().sdfg(), iteration);
    return work.parts.empty() && work.total.Bounds().max <= kFewInstructions;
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
