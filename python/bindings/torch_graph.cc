// frontends/torch/aten/graph.h, for the readers of FX and TorchScript.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/graph.h"
#include "frontends/torch/aten/lower_graph.h"
#include "frontends/torch/import_pt2.h"
#include "frontends/torch/pt2/location.h"
#include "frontends/torch/pt2/symbols.h"
#include "frontends/torch/script/translate_script.h"
#include "nanobind/stl/function.h"
#include "nanobind/stl/map.h"
#include "python/bindings/interruptible.h"
#include "python/bindings/support.h"
#include "sdfg/support/status.h"

namespace polyloom::python {
namespace {

using torch::Argument;
using torch::AtenCall;
using torch::Block;
using torch::Graph;
using torch::Symbols;
using torch::Weight;
using Names = std::vector<std::string>;

Argument ToArgument(nb::handle value);

Argument::List ToArguments(nb::handle values) {
  Argument::List list;
  for (const nb::handle value : values) list.push_back(ToArgument(value));
  return list;
}

Argument ToArgument(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<Argument>(value)) return nb::cast<Argument>(value);
  if (nb::isinstance<nb::bool_>(value)) return {nb::cast<bool>(value)};
  if (nb::isinstance<nb::float_>(value)) return {nb::cast<double>(value)};
  if (nb::isinstance<nb::str>(value)) return {nb::cast<std::string>(value)};
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    return {ToArguments(value)};
  }
  if (nb::isinstance<nb::dict>(value)) {
    return {Argument::Dict{ToArguments(value),
                           ToArguments(value.attr("values")())}};
  }
  if (SymInt size; nb::try_cast(value, size)) return {size};
  return {
      Unsupported("the value ", nb::repr(value).c_str(), " is not supported")};
}

void BindArguments(nb::module_& module) {
  nb::class_<Argument>(module, "Argument")
      .def_static("tensor",
                  [](std::string name) {
                    return Argument{Argument::TensorName{std::move(name)}};
                  })
      .def_static("value",
                  [](std::string name) {
                    return Argument{Argument::ValueName{std::move(name)}};
                  })
      .def_static("dtype",
                  [](std::string_view name) {
                    const std::optional<DType> dtype = DTypeNamed(name);
                    if (dtype) return Argument{*dtype};
                    return Argument{
                        Unsupported("the type ", name, " is not supported")};
                  })
      .def_static("unknown", [](std::string_view message) {
        return Argument{Unsupported(message)};
      });
}

void BindCalls(nb::module_& module) {
  nb::class_<Block>(module, "Block")
      .def("__init__", [](Block* block, Names parameters,
                          std::vector<AtenCall> calls, nb::handle results) {
        new (block) Block{std::move(parameters), std::move(calls),
                          ToArguments(results)};
      });
  nb::class_<AtenCall>(module, "Call")
      .def(
          "__init__",
          [](AtenCall* self, std::string op, const nb::dict& arguments,
             Names results, nb::handle positional, std::vector<Block> blocks,
             bool returns_list, Location location, std::string origin) {
            AtenCall call{.op = std::move(op),
                          .positional = ToArguments(positional),
                          .blocks = std::move(blocks),
                          .results = std::move(results),
                          .returns_list = returns_list,
                          .location = ToSourceLocation(std::move(location)),
                          .origin = std::move(origin)};
            for (const auto [name, value] : arguments) {
              call.arguments[nb::cast<std::string>(name)] = ToArgument(value);
            }
            new (self) AtenCall(std::move(call));
          },
          nb::arg("op"), nb::arg("arguments"), nb::arg("results"),
          nb::arg("positional") = nb::tuple(), nb::arg("blocks") = nb::tuple(),
          nb::arg("returns_list") = false, nb::arg("location") = Location(),
          nb::arg("origin") = "");
  module.def("parse_location", [](std::string_view stack_trace,
                                  std::string_view modules,
                                  const std::string& name) {
    const SourceLocation at = torch::ParseLocation(stack_trace, modules, name);
    return Location(at.file, at.line, at.label);
  });
}

void BindSymbols(nb::module_& module) {
  nb::class_<Symbols>(module, "Symbols")
      .def(nb::init())
      .def("add_input",
           [](Symbols& symbols, const std::string& name,
              const std::vector<std::pair<std::string, int64_t>>& given) {
             std::vector<Symbols::Size> sizes;
             sizes.reserve(given.size());
             for (const auto& [text, example] : given) {
               sizes.push_back({text, example});
             }
             OrRaise(symbols.AddInput(name, std::move(sizes)));
           })
      .def("require_range",
           [](Symbols& symbols, std::string_view size,
              std::optional<int64_t> least, std::optional<int64_t> most) {
             OrRaise(
                 symbols.RequireRange(size, {least.value_or(Interval::kNoMin),
                                             most.value_or(Interval::kNoMax)}));
           })
      .def("require_guard",
           [](Symbols& symbols, std::string_view condition) {
             OrRaise(symbols.RequireGuard(condition));
           })
      .def("parse", [](Symbols& symbols, std::string_view size) {
        return OrRaise(symbols.Parse(size));
      });
}

void AddWeight(Graph& graph, const Names& names, std::string label,
               std::function<Array()> load, bool overlaps_another) {
  const auto call_back = [load = std::move(load)] {
    Array array;
    CallBack([&] { array = load(); });
    return array;
  };
  const auto weight = std::make_shared<const Weight>(
      std::move(label), call_back, overlaps_another);
  for (const std::string& name : names) graph.weights[name] = weight;
}

void AddMeta(Graph& graph, const std::string& name, std::string_view dtype,
             Shape shape, Shape strides, SymInt offset, std::string device) {
  graph.metas.insert_or_assign(
      name,
      torch::TensorMeta{ToDType(dtype), std::move(shape), std::move(strides),
                        std::move(offset), std::move(device)});
}

// With the positions of the inputs whose strides the program observes.
using Lowered = std::pair<Sdfg, std::vector<size_t>>;

Lowered Lower(const Graph& graph) {
  return Interruptibly([graph]() -> Lowered {
    torch::StrideObservers observers;
    Sdfg sdfg = OrRaise(torch::LowerGraph(graph, observers));
    const auto inputs = std::views::keys(observers);
    return {std::move(sdfg), std::vector(inputs.begin(), inputs.end())};
  });
}

Lowered ReadPt2(const std::string& path) {
  return Interruptibly([path]() -> Lowered {
    std::vector<size_t> inputs;
    Sdfg sdfg = OrRaise(ImportPt2(path, &inputs));
    return {std::move(sdfg), std::move(inputs)};
  });
}

auto FindUnsupported(const Graph& graph) {
  return Interruptibly([graph] { return torch::FindUnsupported(graph); });
}

}  // namespace

void BindTorchGraph(nb::module_& module) {
  BindArguments(module);
  BindCalls(module);
  BindSymbols(module);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init())
      .def_rw("omits_idle_contiguous", &Graph::omits_idle_contiguous)
      .def("add_input",
           [](Graph& g, std::string name) {
             g.inputs.push_back(std::move(name));
           })
      .def("add_weight", AddWeight)
      .def("add_meta", AddMeta)
      .def("refuse_meta",
           [](Graph& g, const std::string& name, std::string_view message) {
             g.metas.insert_or_assign(name, Unsupported(message));
           })
      .def("add_integer",
           [](Graph& g, const std::string& name, const SymInt& formula) {
             g.integers.insert_or_assign(name, formula);
           })
      .def(
          "set_guards",
          [](Graph& g, const Symbols& symbols) { g.guards = symbols.Guards(); })
      .def("add_call",
           [](Graph& g, const AtenCall& call) {
             g.calls.push_back(call);
             return g.calls.size() - 1;
           })
      .def(
          "add_output",
          [](Graph& g, nb::handle x) { g.outputs.push_back(ToArgument(x)); },
          nb::arg().none())
      .def("add_update",
           [](Graph& g, const std::string& target, const std::string& source) {
             g.updates[target] = source;
           })
      .def("translate_script", torch::TranslateScript)
      .def("find_unsupported", python::FindUnsupported)
      .def("lower", Lower);
  module.def("read_pt2", ReadPt2);
}

}  // namespace polyloom::python
