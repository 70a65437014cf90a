#ifndef POLYLOOM_COMPILER_API_API_H_
#define POLYLOOM_COMPILER_API_API_H_

// Polyloom's C++ interface, for C++17 and later. docs/cpp.md is its manual.
//
//   Sdfg sdfg;
//   Tensor x = sdfg.Input("x", POLYLOOM_FLOAT32, {Size::Symbol("n")});
//   sdfg.Output("y", Elementwise("exp", {x}) + 1);
//   Array y = Compile(sdfg).Run({Array::Of<float>({2}, {0, 1})})[0];

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "polyloom/abi.h"

namespace polyloom {

namespace boundary {
struct Object;
}  // namespace boundary

inline namespace v1 {

struct Access;  // Of api.cc, to what is private below.

// What every function here throws if it fails.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The length of an axis: a number, or a formula in symbols.
class Size {
 public:
  Size(int64_t value) : value_(value) {}  // NOLINT: for shapes such as {2, 3}.
  // A length that each call takes from the shape of an input.
  static Size Symbol(std::string_view name, int64_t least = 0,
                     int64_t most = std::numeric_limits<int64_t>::max());

  std::optional<int64_t> constant() const;

  friend bool operator==(Size a, Size b) {
    return a.value_ == b.value_ && a.formula_ == b.formula_;
  }
  friend bool operator!=(Size a, Size b) { return !(a == b); }

 private:
  friend Access;
  int64_t value_;
  const void* formula_ = nullptr;
};
using Shape = std::vector<Size>;

// Values in row-major order. They never change, and copies share them.
class Array {
 public:
  // Copies `data`, whose length must suit the type and the shape.
  Array(polyloom_dtype dtype, const std::vector<int64_t>& shape,
        const void* data, size_t bytes);

  // T is float, double or an integer type.
  template <typename T>
  static Array Of(const std::vector<int64_t>& shape,
                  const std::vector<T>& elements) {
    return {DTypeOf<T>(), shape, elements.data(), elements.size() * sizeof(T)};
  }

  polyloom_dtype dtype() const;
  std::vector<int64_t> shape() const;
  size_t size() const;  // In elements.
  const void* data() const;

  // A copy. Fails unless the elements have this type.
  template <typename T>
  std::vector<T> Elements() const {
    if (dtype() != DTypeOf<T>()) throw Error("the array has another type");
    const auto* first = static_cast<const T*>(data());
    return {first, first + size()};
  }

 private:
  friend Access;
  explicit Array(std::shared_ptr<boundary::Object> object)
      : object_(std::move(object)) {}

  template <typename T>
  static constexpr polyloom_dtype DTypeOf() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8 &&
                  !std::is_same_v<T, bool>);
    if (std::is_floating_point_v<T>) {
      return sizeof(T) == 4 ? POLYLOOM_FLOAT32 : POLYLOOM_FLOAT64;
    }
    int dtype = std::is_signed_v<T> ? POLYLOOM_INT8 : POLYLOOM_UINT8;
    for (size_t bytes = 1; bytes < sizeof(T); bytes *= 2) ++dtype;
    return static_cast<polyloom_dtype>(dtype);
  }

  std::shared_ptr<boundary::Object> object_;
};

// A value in the graph or the definition that it came from, and only there.
class Tensor {
 public:
  polyloom_dtype dtype() const;
  Shape shape() const;

 private:
  friend Access;
  explicit Tensor(std::shared_ptr<boundary::Object> object)
      : object_(std::move(object)) {}

  std::shared_ptr<boundary::Object> object_;
};

// A scalar operation, such as "exp", "max", "lt" or "select", on each element.
// Shapes broadcast as in NumPy, and types are never promoted.
Tensor Elementwise(std::string_view op, const std::vector<Tensor>& operands);
// `value` with rank 0 and the type of `like`. An integer type must hold it.
Tensor ScalarLike(const Tensor& like, double value);

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator+(double a, const Tensor& b);
Tensor operator-(double a, const Tensor& b);
Tensor operator*(double a, const Tensor& b);
Tensor operator/(double a, const Tensor& b);

// The inputs of a library node. An empty entry is one that is left out.
using Operands = std::vector<std::optional<Tensor>>;
using Attribute =
    std::variant<int64_t, double, std::string, Size, std::vector<int64_t>,
                 std::vector<double>, Shape>;
using Attributes = std::map<std::string, Attribute>;

// Adds a library node, such as "matmul" or a registered operator, and returns
// its outputs.
std::vector<Tensor> Call(std::string_view op, const Operands& inputs,
                         const Attributes& attributes = {});

// The outputs of a library node, as formulas in its inputs. What it throws
// becomes an Error of the function that needed it.
using Definition =
    std::function<std::vector<Tensor>(const Operands&, const Attributes&)>;

// A graph. Only one thread at a time may use it and its tensors.
class Sdfg {
 public:
  Sdfg();
  // Tensors belong to one graph: not to its copy, nor to a value assigned to
  // it.
  Sdfg(const Sdfg& other);
  Sdfg& operator=(const Sdfg& other);

  // Imports a model, by the extension of `path`.
  static Sdfg Read(const std::string& path);
  static Sdfg FromJson(std::string_view json);
  std::string ToJson() const;
  std::string ToText() const;

  Tensor Input(std::string_view name, polyloom_dtype dtype, const Shape& shape);
  Tensor Constant(std::string_view name, const Array& array);
  void Output(std::string_view name, const Tensor& value);

  // Replaces each library node `op` by what `definition` gives for it, and
  // keeps those for which it gives nothing. On failure nothing changes.
  void Replace(std::string_view op, const Definition& definition);

 private:
  friend Access;
  explicit Sdfg(std::shared_ptr<boundary::Object> object)
      : object_(std::move(object)) {}

  std::shared_ptr<boundary::Object> object_;
};

// A kind of library node.
struct Operator {
  std::string name;
  // Is the node's validation, shape inference and code, so it runs many times.
  // It gets `most_inputs` entries, of which the first `required_inputs` are
  // set.
  Definition define;
  size_t required_inputs = 1;
  size_t most_inputs = 1;
  std::vector<std::string> attribute_names = {};
};

// Both hold for the rest of the process, and fail if the name is taken.
void RegisterOperator(Operator op);
// Compile() runs the passes in the order of their registration, before its own.
void RegisterPass(std::string name, std::function<void(Sdfg&)> pass);

// As the command line's flags.
struct CompileOptions {
  std::string target = "openmp";
  std::string cpu = "native";
  std::string gpu = "native";
  bool optimize = true;
  bool strict_fp = false;
  int threads = 0;  // 0 leaves it to OpenMP.
};

// Native code in this process. Any number of threads may run it at once.
class Program {
 public:
  // Returns the outputs, then the new values of inputs that the model changes.
  std::vector<Array> Run(const std::vector<Array>& inputs) const;

 private:
  friend Access;
  explicit Program(std::shared_ptr<boundary::Object> object)
      : object_(std::move(object)) {}

  std::shared_ptr<boundary::Object> object_;
};

Program Compile(Sdfg sdfg, const CompileOptions& options = {});

}  // namespace v1
}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_API_API_H_
