#include "codegen/c/plain_function.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/function.h"
#include "codegen/c/prelude.h"
#include "codegen/c/statement.h"

namespace polyloom::c {
namespace {

constexpr std::string_view kOpening = R"(#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#pragma STDC FP_CONTRACT OFF
)";

std::string PrintBody(const Sdfg& sdfg, Prelude& prelude) {
  Function function(sdfg, prelude, {.strict = true, .anonymous = true});
  for (int position = 0; const ContainerId id : sdfg.Inputs()) {
    function.out().Line(prelude.TypeName({sdfg[id].dtype}), "* restrict ",
                        function.NameOf(id), " = inputs[", position++, "];");
  }
  StatementPrinter printer(function);
  for (const Node& node : sdfg.body) printer.Print(node);
  return function.out().text();
}

}  // namespace

PlainSource PrintPlainFunctions(absl::Span<const Sdfg> graphs) {
  Prelude prelude;
  PlainSource source;
  absl::flat_hash_map<std::string, std::string> names;
  for (const Sdfg& graph : graphs) {
    const auto [entry, is_new] = names.try_emplace(
        PrintBody(graph, prelude), absl::StrCat("function", names.size()));
    const auto& [body, name] = *entry;
    if (is_new) {
      absl::StrAppend(&source.text,
                      "\n__attribute__((visibility(\"default\"))) void ", name,
                      "(void* const* inputs) {\n", body, "}\n");
    }
    source.names.push_back(name);
  }
  source.text.insert(0, absl::StrCat(kOpening, prelude.text()));
  return source;
}

}  // namespace polyloom::c
