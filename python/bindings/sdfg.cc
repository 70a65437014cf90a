// Sizes, arrays and finished graphs.

#include "sdfg/sdfg.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/import.h"
#include "frontends/onnx/import_onnx.h"
#include "nanobind/stl/function.h"
#include "python/bindings/interruptible.h"
#include "python/bindings/support.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/io/dot.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom::python {
namespace {

using SizeOperation = SymInt (*)(const SymInt&, const SymInt&);

void BindSize(nb::module_& module) {
  nb::class_<SymInt> size(module, "SymInt");
  size.def(nb::init_implicit<int64_t>())
      .def_prop_ro("constant", &SymInt::AsConstant)
      .def("__repr__", [](const SymInt& a) { return ToStr(a.ToString()); })
      .def("__hash__",
           [](const SymInt& a) {
             return nb::hash(a.AsConstant() ? nb::cast(a.AsConstant())
                                            : ToStr(a.ToString()));
           })
      .def(
          "__eq__", [](const SymInt& a, const SymInt& b) { return a == b; },
          nb::is_operator())
      .def("__neg__", [](const SymInt& a) { return -a; });
  module.def("symbol", [](std::string name, int64_t least, int64_t most,
                          int64_t divisor, std::optional<int64_t> typical) {
    return SymInt(OrRaise(
        MakeDimension({std::move(name), {least, most}, divisor, typical})));
  });
  const auto add_operator = [&](std::string_view name, SizeOperation apply) {
    size.def(absl::StrCat("__", name, "__").c_str(), apply, nb::is_operator());
    size.def(
        absl::StrCat("__r", name, "__").c_str(),
        [apply](const SymInt& a, const SymInt& b) { return apply(b, a); },
        nb::is_operator());
  };
  add_operator("add", operator+);
  add_operator("sub", operator-);
  add_operator("mul", operator*);
  add_operator("floordiv", FloorDiv);
  add_operator("mod", Mod);
}

Array CopyOf(const Buffer& buffer) {
  const auto& [address, name, shape] = buffer;
  const DType dtype = ToDType(name);
  size_t bytes = ByteSize(dtype);
  for (const int64_t size : shape) bytes *= size;
  return OrRaise(
      Array::FromBytes(dtype, shape, {AtAddress<char>(address), bytes}));
}

void BindArray(nb::module_& module) {
  nb::list dtypes;
  for (int i = 0; i < kDTypeCount; ++i) {
    dtypes.append(Name(static_cast<DType>(i)));
  }
  module.attr("DTYPES") = dtypes;
  nb::class_<Array>(module, "Array")
      .def_static("copy_of", CopyOf, WithoutGil())
      .def_prop_ro("dtype", [](const Array& a) { return Name(a.dtype()); })
      .def_prop_ro("shape", &Array::shape)
      .def("to_bytes", [](const Array& a) {
        return nb::bytes(a.bytes().data(), a.bytes().size());
      });
}

// A name, and the least and the most that it may stand for.
using Bound = std::tuple<std::string, int64_t, int64_t>;

Sdfg Read(const std::string& path, const std::vector<Bound>& dimensions,
          const LastChange& last_change) {
  ImportOptions options = {.last_change = last_change};
  for (const auto& [name, least, most] : dimensions) {
    options.dimensions[name] = {least, most};
  }
  return OrRaise(Interruptibly([=] { return Import(path, options); }));
}

Sdfg FromOnnx(const nb::bytes& model,
              const std::vector<std::pair<std::string, Array>>& examples,
              const LastChange& last_change) {
  return OrRaise(
      Interruptibly([bytes = std::string(model.c_str(), model.size()), examples,
                     last_change] {
        return ImportOnnxBytes(bytes,
                               {.examples = {examples.begin(), examples.end()},
                                .last_change = last_change});
      }));
}

nb::list DescribeInputs(const Sdfg& sdfg) {
  nb::list inputs;
  for (const ContainerId id : sdfg.Inputs()) {
    const Container& input = sdfg[id];
    inputs.append(nb::make_tuple(input.role == Role::kInOut,
                                 ToStr(input.location.label),
                                 input.constant.has_value()));
  }
  return inputs;
}

// The outputs, and the inputs as they are afterwards.
std::pair<std::vector<Array>, std::vector<Array>> InterpretOn(
    const Sdfg& sdfg, std::vector<Array> inputs) {
  return Interruptibly([sdfg, inputs = std::move(inputs)]() mutable {
    std::vector<Array> outputs =
        OrRaise(Interpret(sdfg, absl::MakeSpan(inputs)));
    return std::pair(std::move(outputs), std::move(inputs));
  });
}

}  // namespace

void BindSdfg(nb::module_& module) {
  BindSize(module);
  BindArray(module);
  nb::class_<Sdfg>(module, "Sdfg")
      .def_static("read", Read)
      .def_static("from_onnx", FromOnnx)
      .def_static(
          "from_json",
          [](std::string_view text) {
            Sdfg sdfg = OrRaise(FromJson(text));
            OrRaise(Validate(sdfg));
            return sdfg;
          },
          InDefaultFloatMode())
      .def("copy", [](const Sdfg& sdfg) { return sdfg; })
      .def("inputs", DescribeInputs)
      .def_prop_ro("output_count",
                   [](const Sdfg& sdfg) { return sdfg.Outputs().size(); })
      .def("interpret", InterpretOn)
      .def(
          "to_text", [](const Sdfg& sdfg) { return ToStr(ToText(sdfg)); },
          InDefaultFloatMode())
      .def(
          "to_dot", [](const Sdfg& sdfg) { return ToStr(ToDot(sdfg)); },
          InDefaultFloatMode())
      .def(
          "to_json", [](const Sdfg& sdfg) { return ToJson(sdfg); },
          InDefaultFloatMode());
}

}  // namespace polyloom::python
