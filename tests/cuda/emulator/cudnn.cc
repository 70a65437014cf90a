// Stands in for libcudnn: the forward convolution of its legacy interface, on
// strided floats, alone or with a bias and a ReLU.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/stream.h"
#include "tests/cuda/emulator/vendor.h"

namespace polyloom::emulator {
namespace {

enum Status : int {
  kSuccess = 0,
  kNotInitialized = 1001,
  kBadParameter = 2000,
  kNotSupported = 3000,
  kInternalError = 4000,
};
enum : int { kFloat = 0, kDouble = 1, kHalf = 2, kBfloat = 9 };
enum : int { kImplicitGemm = 0, kImplicitPrecomputedGemm = 1 };
enum : int { kNchw = 0, kNhwc = 1 };
constexpr int kCrossCorrelation = 1;
constexpr int kFmaMath = 3;
constexpr int kRelu = 1;

// Everything here has three spatial axes. With two, the first has size 1.
using Sizes = std::array<int64_t, 5>;
using Steps = std::array<int64_t, 3>;

template <typename Array>
Array Widen(const int* values, int count, size_t position, int64_t absent) {
  std::vector<int64_t> all(values, values + count);
  Array result;
  all.insert(all.begin() + position, result.size() - count, absent);
  std::ranges::copy(all, result.begin());
  return result;
}

Number NumberOf(int type) {
  return type == kHalf     ? Number::kFloat16
         : type == kBfloat ? Number::kBfloat16
         : type == kFloat  ? Number::kFloat32
                           : Number::kFloat64;
}

struct Handle {
  CUstream stream = nullptr;
};

// Of a filter too.
struct Layout {
  int type = -1;
  int rank = 0;
  Sizes shape = {};
  Sizes strides = {};

  int64_t At(int64_t n, int64_t c, int64_t z, int64_t y, int64_t x) const {
    return n * strides[0] + c * strides[1] + z * strides[2] + y * strides[3] +
           x * strides[4];
  }
  bool operator==(const Layout&) const = default;

  int64_t Extent() const {
    const auto [n, c, z, y, x] = shape;
    return At(n - 1, c - 1, z - 1, y - 1, x - 1) + 1;
  }
};

struct Window {
  int type = -1;
  int rank = 0;
  Steps padding = {}, stride = {}, dilation = {};
  int groups = 1;
  int math = 0;
};

struct Activation {
  int mode = -1;
};

// Device addresses. The addend lies as y does. With a bias comes a ReLU.
struct Tensors {
  const void *x, *filter, *addend, *bias, *y;
};

struct Convolution {
  Layout x, filter, y;
  Window window;

  Status Check(int algorithm) const {
    bool is_valid = window.type == (x.type == kDouble ? kDouble : kFloat) &&
                    x.shape[0] == y.shape[0] &&
                    x.shape[1] == filter.shape[1] * window.groups &&
                    y.shape[1] == filter.shape[0] &&
                    y.shape[1] % window.groups == 0;
    for (const Layout& layout : {x, filter, y}) {
      is_valid &= layout.type == x.type && layout.rank == window.rank + 2;
    }
    for (int i = 0; is_valid && i < 3; ++i) {
      const int64_t room = x.shape[i + 2] + 2 * window.padding[i] - 1 -
                           (filter.shape[i + 2] - 1) * window.dilation[i];
      is_valid = room >= 0 && y.shape[i + 2] == room / window.stride[i] + 1;
    }
    if (!is_valid) {
      return Refuse(kBadParameter, "the tensors do not fit together");
    }
    const bool is_dilated = std::ranges::max(window.dilation) > 1;
    return algorithm == kImplicitGemm ||
                   (algorithm == kImplicitPrecomputedGemm && !is_dilated)
               ? kSuccess
               : kNotSupported;
  }

  // The terms of one group at one position, in the order of a filter.
  template <typename T>
  void Gather(const T* input, int64_t n, int64_t group, const Steps& position,
              std::vector<T>& terms) const {
    const auto [filters, channels, depth, height, width] = filter.shape;
    terms.clear();
    for (int64_t c = group * channels; c < (group + 1) * channels; ++c) {
      for (int64_t tap = 0; tap < depth * height * width; ++tap) {
        Steps at = {tap / width / height, tap / width % height, tap % width};
        bool is_inside = true;
        for (int i = 0; i < 3; ++i) {
          at[i] = position[i] * window.stride[i] + at[i] * window.dilation[i] -
                  window.padding[i];
          is_inside &= at[i] >= 0 && at[i] < x.shape[i + 2];
        }
        terms.push_back(is_inside ? input[x.At(n, c, at[0], at[1], at[2])]
                                  : T{});
      }
    }
  }

  template <typename T>
  CUresult Run(Wide<T> alpha, Wide<T> beta, const Tensors& data) const {
    const T* input = Elements<T>(data.x, x.Extent());
    const T* weights = Elements<T>(data.filter, filter.Extent());
    const T* addend = Elements<T>(data.addend, y.Extent());
    const T* bias = data.bias ? Elements<T>(data.bias, y.shape[1]) : nullptr;
    T* output = Elements<T>(data.y, y.Extent());
    if (!input || !weights || !addend || !output || (data.bias && !bias)) {
      return Refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds in cuDNN");
    }
    const bool is_tf32 = window.math != kFmaMath;
    const auto [batch, filters, depth, height, width] = y.shape;
    const int64_t pixels = depth * height * width;
    const int64_t group_filters = filters / window.groups;
    const int64_t taps = filter.shape[2] * filter.shape[3] * filter.shape[4];
    std::vector<T> terms;
    for (int64_t i = 0; i < batch * pixels; ++i) {
      const int64_t n = i / pixels;
      const Steps at = {i % pixels / width / height, i / width % height,
                        i % width};
      for (int64_t k = 0; k < filters; ++k) {
        if (k % group_filters == 0) {
          Gather(input, n, k / group_filters, at, terms);
        }
        const T* weight = weights + k * filter.strides[0];
        Wide<T> sum = 0;
        for (auto term = terms.begin(); term != terms.end();
             weight += filter.strides[1]) {
          for (int64_t tap = 0; tap < taps; ++tap) {
            sum += Operand(*term++, is_tf32) *
                   Operand(weight[tap * filter.strides[4]], is_tf32);
          }
        }
        const int64_t place = y.At(n, k, at[0], at[1], at[2]);
        sum = alpha * sum +
              (beta == 0 ? 0 : beta * Operand(addend[place], false));
        output[place] =
            static_cast<T>(bias ? Relu(sum + Operand(bias[k], false)) : sum);
      }
    }
    return CUDA_SUCCESS;
  }

  template <typename T>
  Work Bind(const void* alpha, const void* beta, const Tensors& data) const {
    return [*this, data, alpha = *static_cast<const Wide<T>*>(alpha),
            beta = *static_cast<const Wide<T>*>(beta)] {
      return Run<T>(alpha, beta, data);
    };
  }
};

Status SetShape(Layout& layout, int type, int rank, const int* shape) {
  if (rank < 4 || rank > 5 || *std::min_element(shape, shape + rank) < 1) {
    return Refuse(kBadParameter, "a tensor is empty, or not of rank 4 or 5");
  }
  layout = {type, rank, Widen<Sizes>(shape, rank, 2, 1)};
  return kSuccess;
}

size_t ScratchBytes(int algorithm) {
  return algorithm == kImplicitGemm ? 0 : 1024;
}

Status Launch(const Handle& handle, const Convolution& convolution,
              int algorithm, const void* scratch, size_t scratch_bytes,
              const void* alpha, const void* beta, const Tensors& data) {
  if (CheckContext()) return kNotInitialized;
  RETURN_IF_FAILED(convolution.Check(algorithm));
  if (scratch_bytes < ScratchBytes(algorithm) ||
      !IsScratch(scratch, scratch_bytes)) {
    return Refuse(kBadParameter, "the workspace is too small or misaligned");
  }
  const Work work = WithType(NumberOf(convolution.x.type), [&](auto zero) {
    return convolution.Bind<decltype(zero)>(alpha, beta, data);
  });
  return AddWork(handle.stream, work) ? kBadParameter : kSuccess;
}

template <typename T>
Status Create(const char* function, T** object) {
  if (Call(function).must_fail()) return kInternalError;
  *object = new T;
  return kSuccess;
}

}  // namespace

#define BEGIN_CALL()         \
  const Call call(__func__); \
  if (call.must_fail()) return kInternalError

extern "C" {

const char* cudnnGetErrorString(Status status) {
  return status == kInternalError ? "CUDNN_STATUS_INTERNAL_ERROR"
                                  : "CUDNN_STATUS_BAD_PARAM";
}

Status cudnnCreate(Handle** handle) {
  BEGIN_CALL();
  if (CheckContext() || Stream::RefuseInCapture(__func__)) {
    return kNotInitialized;
  }
  *handle = new Handle;
  return kSuccess;
}

Status cudnnCreateTensorDescriptor(Layout** layout) {
  return Create(__func__, layout);
}
Status cudnnCreateFilterDescriptor(Layout** filter) {
  return Create(__func__, filter);
}
Status cudnnCreateConvolutionDescriptor(Window** window) {
  return Create(__func__, window);
}
Status cudnnCreateActivationDescriptor(Activation** activation) {
  return Create(__func__, activation);
}

Status cudnnDestroy(Handle* handle) { return Destroy<Status>(handle); }
Status cudnnDestroyTensorDescriptor(Layout* layout) {
  return Destroy<Status>(layout);
}
Status cudnnDestroyFilterDescriptor(Layout* filter) {
  return Destroy<Status>(filter);
}
Status cudnnDestroyConvolutionDescriptor(Window* window) {
  return Destroy<Status>(window);
}
Status cudnnDestroyActivationDescriptor(Activation* activation) {
  return Destroy<Status>(activation);
}

Status cudnnSetActivationDescriptor(Activation* activation, int mode,
                                    int /*nan_mode*/, double /*ceiling*/) {
  BEGIN_CALL();
  activation->mode = mode;
  return kSuccess;
}

Status cudnnSetStream(Handle* handle, CUstream stream) {
  BEGIN_CALL();
  handle->stream = stream;
  return kSuccess;
}

Status cudnnSetTensorNdDescriptor(Layout* layout, int type, int rank,
                                  const int* shape, const int* strides) {
  BEGIN_CALL();
  RETURN_IF_FAILED(SetShape(*layout, type, rank, shape));
  layout->strides = Widen<Sizes>(strides, rank, 2, 1);
  if (std::ranges::min(layout->strides) < 1 ||
      layout->Extent() > std::numeric_limits<int32_t>::max()) {
    return Refuse(kNotSupported, "a tensor's strides are out of range");
  }
  return kSuccess;
}

Status cudnnSetFilterNdDescriptor(Layout* filter, int type, int format,
                                  int rank, const int* shape) {
  BEGIN_CALL();
  if (format != kNchw && format != kNhwc) return kNotSupported;
  RETURN_IF_FAILED(SetShape(*filter, type, rank, shape));
  using Axes = std::array<int, 5>;
  for (int64_t stride = 1; const int i : format == kNchw
                                             ? Axes{4, 3, 2, 1, 0}
                                             : Axes{1, 4, 3, 2, 0}) {
    filter->strides[i] = stride;
    stride *= filter->shape[i];
  }
  return kSuccess;
}

Status cudnnSetConvolutionNdDescriptor(Window* window, int rank,
                                       const int* padding, const int* stride,
                                       const int* dilation, int mode,
                                       int type) {
  BEGIN_CALL();
  if (rank < 2 || rank > 3 || mode != kCrossCorrelation) {
    return Refuse(kNotSupported, "only 2-D and 3-D correlation is emulated");
  }
  *window = {type, rank, Widen<Steps>(padding, rank, 0, 0),
             Widen<Steps>(stride, rank, 0, 1),
             Widen<Steps>(dilation, rank, 0, 1)};
  return kSuccess;
}

Status cudnnSetConvolutionGroupCount(Window* window, int groups) {
  BEGIN_CALL();
  window->groups = groups;
  return groups > 0 ? kSuccess : kBadParameter;
}

Status cudnnSetConvolutionMathType(Window* window, int math) {
  BEGIN_CALL();
  window->math = math;
  return kSuccess;
}

Status cudnnGetConvolutionForwardWorkspaceSize(Handle* /*handle*/, Layout* x,
                                               Layout* filter, Window* window,
                                               Layout* y, int algorithm,
                                               size_t* bytes) {
  BEGIN_CALL();
  *bytes = ScratchBytes(algorithm);
  return Convolution{*x, *filter, *y, *window}.Check(algorithm);
}

Status cudnnConvolutionForward(Handle* handle, const void* alpha, Layout* x,
                               const void* x_data, Layout* filter,
                               const void* filter_data, Window* window,
                               int algorithm, void* scratch,
                               size_t scratch_bytes, const void* beta,
                               Layout* y, void* y_data) {
  BEGIN_CALL();
  return Launch(*handle, {*x, *filter, *y, *window}, algorithm, scratch,
                scratch_bytes, alpha, beta,
                {x_data, filter_data, y_data, nullptr, y_data});
}

Status cudnnConvolutionBiasActivationForward(
    Handle* handle, const void* alpha, Layout* x, const void* x_data,
    Layout* filter, const void* filter_data, Window* window, int algorithm,
    void* scratch, size_t scratch_bytes, const void* beta, Layout* z,
    const void* z_data, Layout* bias, const void* bias_data,
    Activation* activation, Layout* y, void* y_data) {
  BEGIN_CALL();
  if (activation->mode != kRelu) {
    return Refuse(kNotSupported, "only ReLU is emulated");
  }
  if (*z != *y || !bias_data || bias->type != y->type ||
      bias->rank != y->rank || bias->shape != Sizes{1, y->shape[1], 1, 1, 1} ||
      bias->strides[1] != 1) {
    return Refuse(kBadParameter, "the bias or z does not suit the result");
  }
  return Launch(*handle, {*x, *filter, *y, *window}, algorithm, scratch,
                scratch_bytes, alpha, beta,
                {x_data, filter_data, z_data, bias_data, y_data});
}

}  // extern "C"

}  // namespace polyloom::emulator
