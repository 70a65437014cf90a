// The user's side of boundary.h. It may use nothing but C++17.

#include "polyloom/api.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "polyloom/boundary.h"

namespace polyloom {
inline namespace v1 {

using boundary::Object;
using boundary::SpanOf;
using Owned = std::shared_ptr<Object>;

struct Access {
  template <typename T>
  static T Wrap(Owned object) {
    return T(std::move(object));
  }

  template <typename T>
  static Object* Unwrap(const T& wrapper) {
    if (!wrapper.object_) throw Error("the value has been moved from");
    return wrapper.object_.get();
  }
  static Object* Unwrap(const std::optional<Tensor>& tensor) {
    return tensor ? Unwrap(*tensor) : nullptr;
  }

  static boundary::Size Unwrap(Size size) {
    return {size.value_, size.formula_};
  }
  static Size ToSize(boundary::Size given) {
    Size size = given.value;
    size.formula_ = given.formula;
    return size;
  }
};

namespace {

using Kind = boundary::Attribute::Kind;

template <typename T>
auto UnwrapAll(const std::vector<T>& wrappers) {
  std::vector<decltype(Access::Unwrap(wrappers[0]))> unwrapped;
  unwrapped.reserve(wrappers.size());
  for (const T& each : wrappers) unwrapped.push_back(Access::Unwrap(each));
  return unwrapped;
}

Owned Own(Object* object) { return {object, boundary::polyloom_api_release}; }

std::string ToString(boundary::Text text) { return {text.begin(), text.end()}; }

Shape ToShape(boundary::Span<boundary::Size> sizes) {
  Shape shape;
  for (const boundary::Size size : sizes) shape.push_back(Access::ToSize(size));
  return shape;
}

struct Answer {
  template <typename T>
  T One() const {
    return Access::Wrap<T>(objects.at(0));
  }

  template <typename T>
  std::vector<T> All() const {
    std::vector<T> all;
    all.reserve(objects.size());
    for (const Owned& object : objects) all.push_back(Access::Wrap<T>(object));
    return all;
  }

  std::vector<Owned> objects;
  std::string text;
  std::optional<std::string> error;
};

// Calls one of the library's functions, and throws its error.
template <typename... Parameters, typename... Arguments>
Answer Ask(void (*function)(boundary::Reply, Parameters...),
           Arguments... arguments) {
  Answer answer;
  function({&answer,
            [](void* to, Object* object) noexcept {
              static_cast<Answer*>(to)->objects.push_back(Own(object));
            },
            [](void* to, boundary::Text text) noexcept {
              static_cast<Answer*>(to)->text = ToString(text);
            },
            [](void* to, boundary::Text message) noexcept {
              static_cast<Answer*>(to)->error = ToString(message);
            }},
           arguments...);
  if (answer.error) throw Error(*answer.error);
  return answer;
}

// The result points into `value`, and into `sizes`, which it fills.
boundary::Attribute Flatten(const std::string& name, const Attribute& value,
                            std::vector<boundary::Size>& sizes) {
  boundary::Attribute flat = {};
  flat.name = SpanOf(name);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    flat.ints = {integer, 1};
  } else if (const auto* ints = std::get_if<std::vector<int64_t>>(&value)) {
    flat.is_list = true;
    flat.ints = SpanOf(*ints);
  } else if (const auto* number = std::get_if<double>(&value)) {
    flat.kind = Kind::kFloat;
    flat.floats = {number, 1};
  } else if (const auto* floats = std::get_if<std::vector<double>>(&value)) {
    flat.kind = Kind::kFloat;
    flat.is_list = true;
    flat.floats = SpanOf(*floats);
  } else if (const auto* string = std::get_if<std::string>(&value)) {
    flat.kind = Kind::kString;
    flat.string = SpanOf(*string);
  } else {
    flat.kind = Kind::kSize;
    flat.is_list = std::holds_alternative<Shape>(value);
    sizes = UnwrapAll(flat.is_list ? std::get<Shape>(value)
                                   : Shape{std::get<Size>(value)});
    flat.sizes = SpanOf(sizes);
  }
  return flat;
}

Attribute ToAttribute(const boundary::Attribute& flat) {
  const auto one_or_all = [&](auto list) -> Attribute {
    if (flat.is_list) return list;
    return list.at(0);
  };
  switch (flat.kind) {
    case Kind::kInt:
      return one_or_all(std::vector(flat.ints.begin(), flat.ints.end()));
    case Kind::kFloat:
      return one_or_all(std::vector(flat.floats.begin(), flat.floats.end()));
    case Kind::kSize:
      return one_or_all(ToShape(flat.sizes));
    case Kind::kString:
      break;
  }
  return ToString(flat.string);
}

// Runs the Definition that `context` points to.
void Define(const void* context, boundary::Span<Object*> inputs,
            boundary::Span<boundary::Attribute> flat,
            boundary::Reply reply) noexcept {
  const auto fail = [&](std::string_view message) {
    reply.error(reply.context, SpanOf(message));
  };
  try {
    Operands operands;
    for (Object* input : inputs) {
      operands.emplace_back();
      if (input != nullptr) operands.back() = Access::Wrap<Tensor>(Own(input));
    }
    Attributes attributes;
    for (const boundary::Attribute& attribute : flat) {
      attributes.emplace(ToString(attribute.name), ToAttribute(attribute));
    }
    const auto& definition = *static_cast<const Definition*>(context);
    for (const Tensor& result : definition(operands, attributes)) {
      reply.object(reply.context, Access::Unwrap(result));
    }
  } catch (const std::exception& error) {
    fail(error.what());
  } catch (...) {
    fail("the definition threw something other than a std::exception");
  }
}

struct Pass {
  std::string name;
  std::function<void(Sdfg&)> run;
};

struct Registry {
  // Never destroyed, since the library keeps pointers to the definitions.
  static Registry& Get() {
    static Registry& registry = *new Registry;
    return registry;
  }

  std::vector<Pass> Passes() {
    const std::scoped_lock lock(mutex);
    return passes;
  }

  std::mutex mutex;
  std::list<Definition> definitions;
  std::vector<Pass> passes;
};

polyloom_tensor ViewOf(const Array& array) {
  return boundary::polyloom_api_array_view(Access::Unwrap(array));
}

}  // namespace

Size Size::Symbol(std::string_view name, int64_t least, int64_t most) {
  if (least < 0 || least > most) {
    throw Error(std::string(name) + ": no size lies from " +
                std::to_string(least) + " to " + std::to_string(most));
  }
  return Access::ToSize(
      boundary::polyloom_api_symbol(SpanOf(name), least, most));
}

std::optional<int64_t> Size::constant() const {
  if (formula_ != nullptr) return std::nullopt;
  return value_;
}

Array::Array(polyloom_dtype dtype, const std::vector<int64_t>& shape,
             const void* data, size_t bytes)
    : Array(Ask(boundary::polyloom_api_array, dtype, SpanOf(shape),
                boundary::Text{static_cast<const char*>(data), bytes})
                .One<Array>()) {}

polyloom_dtype Array::dtype() const {
  return static_cast<polyloom_dtype>(ViewOf(*this).dtype);
}

std::vector<int64_t> Array::shape() const {
  const polyloom_tensor view = ViewOf(*this);
  return {view.shape, view.shape + view.rank};
}

size_t Array::size() const {
  size_t size = 1;
  for (const int64_t length : shape()) size *= static_cast<size_t>(length);
  return size;
}

const void* Array::data() const { return ViewOf(*this).data; }

polyloom_dtype Tensor::dtype() const {
  return boundary::polyloom_api_tensor_dtype(Access::Unwrap(*this));
}

Shape Tensor::shape() const {
  return ToShape(boundary::polyloom_api_tensor_shape(Access::Unwrap(*this)));
}

Tensor Elementwise(std::string_view op, const std::vector<Tensor>& operands) {
  return Ask(boundary::polyloom_api_elementwise, SpanOf(op),
             SpanOf(UnwrapAll(operands)))
      .One<Tensor>();
}

Tensor ScalarLike(const Tensor& like, double value) {
  return Ask(boundary::polyloom_api_scalar_like, Access::Unwrap(like), value)
      .One<Tensor>();
}

Tensor operator-(const Tensor& x) { return Elementwise("neg", {x}); }
Tensor operator+(const Tensor& a, const Tensor& b) {
  return Elementwise("add", {a, b});
}
Tensor operator-(const Tensor& a, const Tensor& b) {
  return Elementwise("sub", {a, b});
}
Tensor operator*(const Tensor& a, const Tensor& b) {
  return Elementwise("mul", {a, b});
}
Tensor operator/(const Tensor& a, const Tensor& b) {
  return Elementwise("div", {a, b});
}
Tensor operator+(const Tensor& a, double b) { return a + ScalarLike(a, b); }
Tensor operator-(const Tensor& a, double b) { return a - ScalarLike(a, b); }
Tensor operator*(const Tensor& a, double b) { return a * ScalarLike(a, b); }
Tensor operator/(const Tensor& a, double b) { return a / ScalarLike(a, b); }
Tensor operator+(double a, const Tensor& b) { return ScalarLike(b, a) + b; }
Tensor operator-(double a, const Tensor& b) { return ScalarLike(b, a) - b; }
Tensor operator*(double a, const Tensor& b) { return ScalarLike(b, a) * b; }
Tensor operator/(double a, const Tensor& b) { return ScalarLike(b, a) / b; }

std::vector<Tensor> Call(std::string_view op, const Operands& inputs,
                         const Attributes& attributes) {
  std::list<std::vector<boundary::Size>> sizes;
  std::vector<boundary::Attribute> flat;
  flat.reserve(attributes.size());
  for (const auto& [name, value] : attributes) {
    flat.push_back(Flatten(name, value, sizes.emplace_back()));
  }
  return Ask(boundary::polyloom_api_call, SpanOf(op), SpanOf(UnwrapAll(inputs)),
             SpanOf(flat))
      .All<Tensor>();
}

Sdfg::Sdfg() : object_(Ask(boundary::polyloom_api_graph).objects.at(0)) {}

Sdfg::Sdfg(const Sdfg& other)
    : object_(
          Ask(boundary::polyloom_api_copy, other.object_.get()).objects.at(0)) {
}

Sdfg& Sdfg::operator=(const Sdfg& other) {
  if (this != &other) object_ = Sdfg(other).object_;
  return *this;
}

Sdfg Sdfg::Read(const std::string& path) {
  return Ask(boundary::polyloom_api_read, SpanOf(path)).One<Sdfg>();
}

Sdfg Sdfg::FromJson(std::string_view json) {
  return Ask(boundary::polyloom_api_from_json, SpanOf(json)).One<Sdfg>();
}

std::string Sdfg::ToJson() const {
  return Ask(boundary::polyloom_api_to_json, object_.get()).text;
}

std::string Sdfg::ToText() const {
  return Ask(boundary::polyloom_api_to_text, object_.get()).text;
}

Tensor Sdfg::Input(std::string_view name, polyloom_dtype dtype,
                   const Shape& shape) {
  return Ask(boundary::polyloom_api_input, object_.get(), SpanOf(name), dtype,
             SpanOf(UnwrapAll(shape)))
      .One<Tensor>();
}

Tensor Sdfg::Constant(std::string_view name, const Array& array) {
  return Ask(boundary::polyloom_api_constant, object_.get(), SpanOf(name),
             Access::Unwrap(array))
      .One<Tensor>();
}

void Sdfg::Output(std::string_view name, const Tensor& value) {
  Ask(boundary::polyloom_api_output, object_.get(), SpanOf(name),
      Access::Unwrap(value));
}

void Sdfg::Replace(std::string_view op, const Definition& definition) {
  const Owned graph = object_;  // Even if the definition assigns to *this.
  Ask(boundary::polyloom_api_replace, graph.get(), SpanOf(op),
      boundary::Definition{&definition, Define});
}

void RegisterOperator(Operator op) {
  if (!op.define) throw Error(op.name + ": there is no definition");
  std::vector<boundary::Text> names;
  names.reserve(op.attribute_names.size());
  for (const auto& name : op.attribute_names) names.push_back(SpanOf(name));
  std::list<Definition> kept;
  kept.push_back(std::move(op.define));
  Ask(boundary::polyloom_api_register_operator,
      boundary::Operator{SpanOf(op.name),
                         {&kept.front(), Define},
                         op.required_inputs,
                         op.most_inputs,
                         SpanOf(names)});
  Registry& registry = Registry::Get();
  const std::scoped_lock lock(registry.mutex);
  registry.definitions.splice(registry.definitions.end(), kept);
}

void RegisterPass(std::string name, std::function<void(Sdfg&)> pass) {
  if (!pass) throw Error(name + ": there is no function");
  Registry& registry = Registry::Get();
  const std::scoped_lock lock(registry.mutex);
  for (const Pass& other : registry.passes) {
    if (other.name == name) {
      throw Error("there is a pass \"" + name + "\" already");
    }
  }
  registry.passes.push_back({std::move(name), std::move(pass)});
}

std::vector<Array> Program::Run(const std::vector<Array>& inputs) const {
  return Ask(boundary::polyloom_api_run, Access::Unwrap(*this),
             SpanOf(UnwrapAll(inputs)))
      .All<Array>();
}

Program Compile(Sdfg sdfg, const CompileOptions& options) {
  for (const Pass& pass : Registry::Get().Passes()) {
    try {
      pass.run(sdfg);
    } catch (const std::exception& error) {
      throw Error(pass.name + ": " + error.what());
    }
  }
  return Ask(boundary::polyloom_api_compile, Access::Unwrap(sdfg),
             boundary::CompileOptions{SpanOf(options.target),
                                      SpanOf(options.cpu), SpanOf(options.gpu),
                                      options.optimize, options.strict_fp,
                                      options.threads})
      .One<Program>();
}

}  // namespace v1
}  // namespace polyloom
