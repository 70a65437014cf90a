// The builder and its tensor algebra, under polyloom.sdfg.

#include "sdfg/builder/builder.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "nanobind/stl/variant.h"
#include "python/bindings/support.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom::python {
namespace {

using Number = std::variant<int64_t, double>;

// A graph under construction. The body that is being filled is always the
// graph's own, so one builder serves the tensors of every depth.
struct Draft {
  void Open() { outer_bodies.push_back(std::exchange(sdfg.body, {})); }
  Body Close() {
    Body body = std::exchange(sdfg.body, std::move(outer_bodies.back()));
    outer_bodies.pop_back();
    return body;
  }

  Sdfg sdfg;
  Builder builder{sdfg};
  std::vector<Body> outer_bodies;
};

template <typename T>
T Known(std::optional<T> found, std::string_view kind, std::string_view name) {
  if (found) return *found;
  throw Failure(Invalid("there is no ", kind, " '", name, "'"));
}

Combiner ToCombiner(std::string_view name) {
  return Known(CombinerNamed(name), "reduction", name);
}

Literal ToLiteral(const Number& number, DType dtype) {
  const auto* integer = std::get_if<int64_t>(&number);
  return integer != nullptr ? Literal::Int(dtype, *integer)
                            : Literal::Float(dtype, std::get<double>(number));
}

Scalar ToCondition(const Tensor& x) {
  if (x.rank() == 0 && x.dtype() == DType::kBool) return x.element();
  throw Failure(Invalid("a condition must be a bool[], not a ",
                        TypeString(x.dtype(), x.shape())));
}

Value ToValue(nb::handle value) {
  const auto each = [](nb::handle values) {
    std::vector<Value> elements;
    for (const nb::handle element : values)
      elements.push_back(ToValue(element));
    return elements;
  };
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return {nb::cast<bool>(value)};
  if (nb::isinstance<nb::int_>(value)) return {nb::cast<int64_t>(value)};
  if (nb::isinstance<nb::float_>(value)) return {nb::cast<double>(value)};
  if (nb::isinstance<nb::str>(value)) return {nb::cast<std::string>(value)};
  if (nb::isinstance<Array>(value)) return {nb::cast<Array>(value)};
  if (nb::isinstance<SymInt>(value)) return {nb::cast<SymInt>(value)};
  if (nb::isinstance<nb::list>(value)) return {Value::List{each(value)}};
  if (nb::isinstance<nb::tuple>(value)) return {Value::Tuple{each(value)}};
  if (nb::isinstance<nb::dict>(value)) {
    return {Value::Dict{each(value), each(value.attr("values")())}};
  }
  throw Failure(
      Invalid("a ", nb::inst_name(value).c_str(), " cannot be a constant"));
}

// Takes the first of `Kinds` that `value` converts to.
template <typename... Kinds>
Attribute ToAttribute(nb::handle value, std::string_view name) {
  std::optional<Attribute> attribute;
  const auto attempt = [&]<typename Kind>(Kind converted) {
    if (!attribute && nb::try_cast(value, converted)) attribute = converted;
  };
  (attempt(Kinds()), ...);
  if (attribute) return *std::move(attribute);
  throw Failure(Invalid("the attribute '", name, "' cannot be ",
                        nb::repr(value).c_str()));
}

Attributes ToAttributes(const nb::dict& values) {
  Attributes attributes;
  for (const auto [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    attributes.Set(
        name, nb::isinstance<Sdfg>(value)
                  ? Subgraph(nb::cast<Sdfg>(value))
                  : ToAttribute<int64_t, double, std::string, Array, SymInt,
                                std::vector<int64_t>, std::vector<double>,
                                std::vector<std::string>, std::vector<Array>,
                                std::vector<SymInt>>(value, name));
  }
  return attributes;
}

// A failed tensor holds its error, which polyloom.sdfg raises with check().
void BindTensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("check", [](const Tensor& x) { OrRaise(x.status()); })
      .def_prop_ro("dtype", [](const Tensor& x) { return Name(x.dtype()); })
      .def("shape", [](const Tensor& x) { return x.shape(); })
      .def_static(
          "elementwise",
          [](std::string_view op, const std::vector<Tensor>& operands) {
            return Elementwise(Known(ScalarOpNamed(op), "operation", op),
                               operands);
          },
          InDefaultFloatMode())
      .def_static("concatenate", Concatenate)
      .def_static(
          "call",
          [](std::string_view op, std::vector<std::optional<Tensor>> inputs,
             const nb::dict& attributes) {
            return OrRaise(
                Call(op, std::move(inputs), ToAttributes(attributes)));
          },
          InDefaultFloatMode())
      .def(
          "cast",
          [](const Tensor& x, std::string_view to) {
            return Cast(x, ToDType(to));
          },
          InDefaultFloatMode())
      .def("reduce",
           [](const Tensor& x, std::string_view combiner, const Axes& axes) {
             return Reduce(ToCombiner(combiner), x, axes);
           })
      .def("sum", Sum)
      .def("mean", Mean, InDefaultFloatMode())
      .def("slice", Slice, nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg())
      .def("permute", Permute)
      .def("reshape", Reshape)
      .def("squeeze", Squeeze)
      .def("expand", Expand)
      .def(
          "pad",
          [](const Tensor& x, const Shape& before, const Shape& after,
             const Number& fill) {
            return Pad(x, before, after, ToLiteral(fill, x.dtype()));
          },
          InDefaultFloatMode())
      .def("gather", Gather)
      .def("scatter",
           [](const Tensor& target, const Subscripts& subscripts,
              const Tensor& values, std::optional<std::string_view> combiner) {
             OrRaise(Scatter(target, subscripts, values,
                             combiner ? std::optional(ToCombiner(*combiner))
                                      : std::nullopt));
           });
}

void BindControlFlow(nb::class_<Draft>& draft) {
  draft.def("open", &Draft::Open)
      .def_static("iterator",
                  [](std::string name, const SymInt& begin, const SymInt& end) {
                    return SymInt(MakeIterator(std::move(name), begin, end));
                  })
      .def("close_loop",
           [](Draft& d, const SymInt& iterator, SymInt begin, SymInt end) {
             d.builder.Append(Loop{*iterator.AsSymbol(), std::move(begin),
                                   std::move(end), 1, d.Close()});
           })
      .def("close_while",
           [](Draft& d, const Tensor& condition) {
             d.builder.Append(While{ToCondition(condition), d.Close()});
           })
      .def("close_branch", [](Draft& d, const Tensor& condition) {
        d.builder.Append(Branch{ToCondition(condition), d.Close()});
      });
}

}  // namespace

void BindBuilder(nb::module_& module) {
  BindTensor(module);
  nb::class_<Draft> draft(module, "Builder");
  BindControlFlow(draft);
  draft.def(nb::init())
      .def("set_location",
           [](Draft& d, Location location) {
             d.builder.set_location(ToSourceLocation(std::move(location)));
           })
      .def("input",
           [](Draft& d, std::string name, std::string_view dtype, Shape shape,
              bool written) {
             Tensor x = d.builder.Input(std::move(name), ToDType(dtype),
                                        std::move(shape));
             if (x.ok() && written) {
               d.sdfg[d.sdfg.Inputs().back()].role = Role::kInOut;
             }
             return x;
           })
      .def("constant",
           [](Draft& d, std::string name, Array array) {
             return d.builder.Constant(std::move(name), std::move(array));
           })
      .def(
          "insert_constant",
          [](Draft& d, nb::handle value) {
            return static_cast<int>(
                OrRaise(d.sdfg.TryInsertConstant(ToValue(value))));
          },
          nb::arg().none())
      .def(
          "fill",
          [](Draft& d, Shape shape, const Number& value,
             std::string_view dtype) {
            return d.builder.Fill(std::move(shape),
                                  ToLiteral(value, ToDType(dtype)));
          },
          InDefaultFloatMode())
      .def("index",
           [](Draft& d, SymInt value) {
             return Tensor(d.builder, {}, Scalar::Index(std::move(value)));
           })
      .def("iota", [](Draft& d, const Shape& shape,
                      int axis) { return Iota(d.builder, shape, axis); })
      .def("materialize",
           [](Draft& d, const Tensor& x) { return d.builder.Materialize(x); })
      .def("assign",
           [](Draft& d, const Tensor& target, const Tensor& value) {
             OrRaise(d.builder.Assign(target, value));
           })
      .def("require",
           [](Draft& d, const Tensor& condition, std::string message) {
             OrRaise(d.builder.Require(condition, std::move(message)));
           })
      .def("output",
           [](Draft& d, std::string name, const Tensor& value) {
             OrRaise(d.builder.Output(std::move(name), value));
           })
      .def("finish", [](const Draft& d, std::string name) {
        if (!d.outer_bodies.empty()) {
          throw Failure(Invalid("a loop or a branch is still open"));
        }
        Sdfg sdfg = d.sdfg;
        sdfg.name = std::move(name);
        OrRaise(Validate(sdfg));
        return sdfg;
      });
}

}  // namespace polyloom::python
