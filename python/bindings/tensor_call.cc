// Calls a program on PyTorch's tensors, with no Python code for each of them.
// A model's hundreds of weights would otherwise cost more than a GPU's work.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/program.h"
#include "nanobind/ndarray.h"
#include "python/bindings/call.h"
#include "python/bindings/support.h"

namespace polyloom::python {
namespace {

using nb::dlpack::dltensor;
using Sizes = absl::InlinedVector<int64_t, 6>;
// The axes of a tensor, from the outermost in memory.
using Order = std::vector<int>;

// DLPackExchangeAPI of <dlpack.h>, in its major version 1.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  void* unused[4];
  int (*describe)(void* object, dltensor* tensor);
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

constexpr uintptr_t kAlignmentOnGpu = 16;

nb::dlpack::dtype ToDlpack(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == DType::kBool       ? Bool
                    : dtype == DType::kBfloat16 ? Bfloat
                    : IsFloat(dtype)            ? Float
                    : IsSigned(dtype)           ? Int
                                                : UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * ByteSize(dtype)),
          1};
}

nb::object ToTuple(const Sizes& sizes) {
  auto tuple = nb::steal(PyTuple_New(std::ssize(sizes)));
  for (Py_ssize_t i = 0; const int64_t size : sizes) {
    PyTuple_SetItem(tuple.ptr(), i++, PyLong_FromLongLong(size));
  }
  return tuple;
}

// What a call needs of PyTorch.
struct Torch {
  nb::object tensor;     // The class.
  nb::object parameter;  // The one subclass that behaves the same.
  nb::object empty;      // Takes sizes, strides and a type.
  nb::dict dtypes;       // By name.
};

class TensorCall {
 public:
  // `gpu` is the model's device, if any. An empty order is the axes' own.
  TensorCall(Program& program, std::optional<int> gpu, Torch torch,
             std::vector<Order> orders)
      : program_(program),
        gpu_(gpu),
        torch_(std::move(torch)),
        exchange_(*static_cast<const Exchange*>(
            nb::cast<nb::capsule>(
                torch_.tensor.attr("__dlpack_c_exchange_api__"))
                .data("dlpack_exchange_api"))),
        is_negated_(torch_.tensor.attr("is_neg")),
        byte_(torch_.dtypes["uint8"]),
        orders_(std::move(orders)) {
    auto order = orders_.begin();
    for (const auto arguments : {program.inputs(), program.outputs()}) {
      for (const polyloom_argument& argument : arguments) {
        if (order->empty()) {
          order->resize(argument.rank);
          std::iota(order->begin(), order->end(), 0);
        }
        ++order;
        is_possible_ &= !argument.measured;
      }
    }
    for (const polyloom_argument& output : program.outputs()) {
      output_types_.emplace_back(
          torch_.dtypes[ToStr(Name(static_cast<DType>(output.dtype)))]);
    }
  }

  // The outputs, or None unless all inputs are sizes or dense tensors of the
  // right type, in the right place.
  nb::object operator()(const nb::tuple& values, int threads,
                        bool borrows) const {
    const size_t count = program_.inputs().size();
    if (!is_possible_ || values.size() != count) return nb::none();
    std::vector<Sizes> shapes(orders_.size());
    std::vector<polyloom_tensor> tensors(orders_.size());
    for (size_t i = 0; i < count; ++i) {
      if (!Borrow(values[i], i, shapes[i], tensors[i])) return nb::none();
    }
    const auto inputs = absl::MakeConstSpan(tensors).first(count);
    absl::InlinedVector<int64_t*, 8> places;
    for (size_t i = count; i < shapes.size(); ++i) {
      shapes[i].resize(orders_[i].size());
      places.push_back(shapes[i].data());
    }
    OrRaise(program_.OutputShapes(inputs, places.data()));

    nb::list outputs;
    for (size_t i = count; i < shapes.size(); ++i) {
      const nb::object output =
          Allocate(shapes[i], orders_[i], output_types_[i - count]);
      const std::optional<dltensor> described = Describe(output);
      if (!described) return nb::none();
      tensors[i] = {described->data, program_.outputs()[i - count].dtype,
                    described->ndim, shapes[i].data()};
      outputs.append(output);
    }
    Venue venue = {threads, borrows};
    nb::object workspace;
    if (gpu_) {
      if (exchange_.current_stream(nb::device::cuda::value, *gpu_,
                                   &venue.stream.emplace()) != 0) {
        throw nb::python_error();
      }
      if (const int64_t bytes = OrRaise(program_.WorkspaceBytes(inputs))) {
        workspace = Allocate({bytes}, {0}, byte_);
        const std::optional<dltensor> described = Describe(workspace);
        if (!described) return nb::none();
        venue.workspace = {static_cast<char*>(described->data),
                           static_cast<size_t>(bytes)};
      }
    }
    {
      const nb::gil_scoped_release release;
      Call(program_, inputs, absl::MakeConstSpan(tensors).subspan(count),
           venue);
    }
    return outputs;
  }

 private:
  // Nothing unless it lies where the model runs, and is aligned.
  std::optional<dltensor> Describe(nb::handle tensor) const {
    dltensor described;
    if (exchange_.describe(tensor.ptr(), &described) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    described.data = static_cast<char*>(described.data) + described.byte_offset;
    const auto [type, id] = described.device;
    const bool is_here = gpu_ ? type == nb::device::cuda::value && id == *gpu_
                              : type == nb::device::cpu::value;
    const uintptr_t alignment =
        gpu_ ? kAlignmentOnGpu : std::max(described.dtype.bits / 8, 1);
    if (!is_here || reinterpret_cast<uintptr_t>(described.data) % alignment) {
      return std::nullopt;
    }
    return described;
  }

  bool Borrow(nb::handle value, size_t position, Sizes& shape,
              polyloom_tensor& tensor) const {
    const polyloom_argument& input = program_.inputs()[position];
    tensor = {nullptr, input.dtype, input.rank};
    if (PyLong_CheckExact(value.ptr())) {
      // A size travels as the shape of an array without elements.
      shape = {0, 0};
      tensor.shape = shape.data();
      return input.rank == 2 &&
             std::string_view(input.type).ends_with(", 0]") &&
             nb::try_cast(value, shape[0]) && shape[0] >= 0;
    }
    if (!value.type().is(torch_.tensor) && !value.type().is(torch_.parameter)) {
      return false;
    }
    const std::optional<dltensor> given = Describe(value);
    if (!given || given->ndim != input.rank ||
        given->dtype != ToDlpack(static_cast<DType>(input.dtype)) ||
        is_negated_(value).is(Py_True)) {
      return false;
    }
    int64_t stride = 1;
    for (const int axis : std::views::reverse(orders_[position])) {
      const int64_t size = given->shape[axis];
      if (size > 1 && given->strides[axis] != stride) return false;
      stride *= size;
    }
    if (given->data == nullptr && stride > 0) return false;
    for (const int axis : orders_[position]) {
      shape.push_back(given->shape[axis]);
    }
    tensor.data = given->data;
    tensor.shape = shape.data();
    return true;
  }

  nb::object Allocate(const Sizes& stored, const Order& order,
                      nb::handle dtype) const {
    Sizes sizes(order.size());
    Sizes strides(order.size());
    int64_t stride = 1;
    for (size_t i = order.size(); i-- > 0;) {
      sizes[order[i]] = stored[i];
      strides[order[i]] = stride;
      stride *= std::max<int64_t>(stored[i], 1);
    }
    return torch_.empty(ToTuple(sizes), ToTuple(strides), dtype);
  }

  Program& program_;
  const std::optional<int> gpu_;
  const Torch torch_;
  const Exchange& exchange_;
  const nb::object is_negated_;
  const nb::object byte_;
  std::vector<Order> orders_;  // Of the inputs, then of the outputs.
  std::vector<nb::object> output_types_;
  bool is_possible_ = exchange_.major == 1 && exchange_.describe != nullptr;
};

}  // namespace

void BindTensorCall(nb::module_& module) {
  nb::class_<Torch>(module, "Torch")
      .def(nb::init<nb::object, nb::object, nb::object, nb::dict>());
  nb::class_<TensorCall>(module, "TensorCall")
      .def(nb::init<Program&, std::optional<int>, Torch, std::vector<Order>>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::keep_alive<1, 2>())
      .def("__call__", &TensorCall::operator());
}

}  // namespace polyloom::python
