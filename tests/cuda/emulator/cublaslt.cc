// Stands in for libcublasLt:
//   D = activation(alpha * op(A) @ op(B) + beta * C + bias)
// on strided batches of column-major floats.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <vector>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/stream.h"
#include "tests/cuda/emulator/vendor.h"

namespace polyloom::emulator {
namespace {

enum Status : int {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kInternalError = 14,
  kNotSupported = 15,
};
enum : int { kFloat = 0, kDouble = 1, kHalf = 2, kBfloat = 14 };
enum : uint32_t { kPlain = 1, kRelu = 2, kBias = 4, kGelu = 32 };
enum : int { kCompute32 = 68, kCompute64 = 70, kComputeTf32 = 77 };

Number NumberOf(int type) {
  return type == kHalf     ? Number::kFloat16
         : type == kBfloat ? Number::kBfloat16
         : type == kFloat  ? Number::kFloat32
                           : Number::kFloat64;
}

struct Layout {
  int type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  int64_t Extent() const {
    return (batch - 1) * batch_stride + (columns - 1) * leading + rows;
  }
};

struct Operation {
  int compute_type;
  int scale_type;
  int32_t turn_a = 0;
  int32_t turn_b = 0;
  uint32_t epilogue = kPlain;
  const void* bias = nullptr;

  bool HasValidEpilogue() const {
    const uint32_t rest = epilogue ^ (bias ? kBias : 0);
    return rest == (bias ? 0 : kPlain) || rest == kRelu || rest == kGelu;
  }

  template <typename T>
  T Activated(T x) const {
    if ((epilogue & kGelu) == 0) return epilogue & kRelu ? Relu(x) : x;
    const T slope = std::sqrt(2 / std::numbers::pi_v<T>);
    return x / 2 * (1 + std::tanh(slope * (x + T{0.044715F} * x * x * x)));
  }
};

// Of A, B, C and D.
using Alignments = std::array<uint32_t, 4>;

struct Preference {
  uint64_t scratch_bytes = 0;
  Alignments alignments = {256, 256, 256, 256};
  uint32_t reductions = 0;
};

// The algorithm uses all that the preference offers.
struct Heuristic {
  union {
    Preference algorithm;
    uint64_t opaque[8];
  };
  size_t scratch_bytes;
  Status status;
  float waves;
  int reserved[4];
};

template <typename T>
Status Set(T& field, const void* value, size_t size) {
  if (size != sizeof field) {
    return Refuse(kInvalidValue, "an attribute has the wrong size");
  }
  std::memcpy(static_cast<void*>(&field), value, size);
  return kSuccess;
}

Status RefuseAttribute(int attribute) {
  return Refuse(kNotSupported, "attribute ", attribute, " is not emulated");
}

struct Product {
  Operation operation;
  Layout a, b, c, d;

  int64_t Terms() const { return operation.turn_a ? a.rows : a.columns; }

  Status Check() const {
    const int compute = operation.compute_type;
    const int type = compute == kCompute64 ? kDouble : kFloat;
    bool is_valid =
        (compute == kCompute32 || compute == kCompute64 ||
         compute == kComputeTf32) &&
        operation.scale_type == type &&
        (operation.turn_a ? a.columns : a.rows) == d.rows &&
        (operation.turn_b ? b.rows : b.columns) == d.columns &&
        (operation.turn_b ? b.columns : b.rows) == Terms() &&
        c.rows == d.rows && c.columns == d.columns && a.type == b.type &&
        c.type == d.type && (d.type == a.type || d.type == type) &&
        (a.type == type ||
         (compute == kCompute32 && (a.type == kHalf || a.type == kBfloat))) &&
        operation.HasValidEpilogue();
    for (const Layout& layout : {a, b, c, d}) {
      is_valid &= layout.batch == d.batch && layout.leading >= layout.rows &&
                  layout.batch_stride >= 0 &&
                  std::min(layout.rows, layout.columns) > 0;
    }
    return is_valid ? kSuccess
                    : Refuse(kInvalidValue, "the matrices do not fit together");
  }

  // `data` has A, B, C and D.
  template <typename In, typename Out, typename T = Wide<In>>
  CUresult Run(T alpha, T beta, std::array<const void*, 4> data) const {
    const In* left = Elements<In>(data[0], a.Extent());
    const In* right = Elements<In>(data[1], b.Extent());
    const Out* addend = Elements<Out>(data[2], c.Extent());
    Out* result = Elements<Out>(data[3], d.Extent());
    const Out* bias =
        operation.bias ? Elements<Out>(operation.bias, d.rows) : nullptr;
    if (!left || !right || !addend || !result || (operation.bias && !bias)) {
      return Refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds in cuBLASLt");
    }
    const auto read = [&](const In* matrices, const Layout& layout, bool turn,
                          int64_t batch, int64_t row, int64_t column) {
      return Operand(matrices[batch * layout.batch_stride +
                              (turn ? row * layout.leading + column
                                    : column * layout.leading + row)],
                     operation.compute_type == kComputeTf32);
    };
    std::vector<T> columns(Terms() * d.rows);
    std::vector<T> sums;
    for (int64_t batch = 0; batch < d.batch; ++batch) {
      for (int64_t i = 0; i < std::ssize(columns); ++i) {
        columns[i] =
            read(left, a, operation.turn_a, batch, i % d.rows, i / d.rows);
      }
      for (int64_t j = 0; j < d.columns; ++j) {
        sums.assign(d.rows, 0);
        for (int64_t k = 0; k < Terms(); ++k) {
          const T factor = read(right, b, operation.turn_b, batch, k, j);
          const T* column = &columns[k * d.rows];
          for (T& sum : sums) sum += *column++ * factor;
        }
        for (int64_t i = 0; i < d.rows; ++i) {
          const auto old = static_cast<T>(
              addend[batch * c.batch_stride + j * c.leading + i]);
          result[batch * d.batch_stride + j * d.leading + i] =
              static_cast<Out>(operation.Activated(
                  alpha * sums[i] + (beta == 0 ? 0 : beta * old) +
                  (bias ? static_cast<T>(bias[i]) : 0)));
        }
      }
    }
    return CUDA_SUCCESS;
  }

  template <typename In, typename T = Wide<In>>
  Work Bind(const void* alpha, const void* beta,
            std::array<const void*, 4> data) const {
    return [*this, data, alpha = *static_cast<const T*>(alpha),
            beta = *static_cast<const T*>(beta)] {
      return d.type == a.type ? Run<In, In>(alpha, beta, data)
                              : Run<In, T>(alpha, beta, data);
    };
  }
};

}  // namespace

#define BEGIN_CALL()         \
  const Call call(__func__); \
  if (call.must_fail()) return kInternalError

extern "C" {

const char* cublasLtGetStatusName(Status status) {
  return status == kInternalError ? "CUBLAS_STATUS_INTERNAL_ERROR"
                                  : "CUBLAS_STATUS_INVALID_VALUE";
}

Status cublasLtCreate(int** handle) {
  BEGIN_CALL();
  if (CheckContext() || Stream::RefuseInCapture(__func__)) {
    return kNotInitialized;
  }
  *handle = new int;
  return kSuccess;
}

Status cublasLtMatrixLayoutCreate(Layout** layout, int type, int64_t rows,
                                  int64_t columns, int64_t leading) {
  BEGIN_CALL();
  *layout = new Layout{type, rows, columns, leading};
  return kSuccess;
}

Status cublasLtMatmulDescCreate(Operation** operation, int compute_type,
                                int scale_type) {
  BEGIN_CALL();
  *operation = new Operation{compute_type, scale_type};
  return kSuccess;
}

Status cublasLtMatmulPreferenceCreate(Preference** preference) {
  BEGIN_CALL();
  *preference = new Preference;
  return kSuccess;
}

Status cublasLtDestroy(int* handle) { return Destroy<Status>(handle); }
Status cublasLtMatrixLayoutDestroy(Layout* layout) {
  return Destroy<Status>(layout);
}
Status cublasLtMatmulDescDestroy(Operation* operation) {
  return Destroy<Status>(operation);
}
Status cublasLtMatmulPreferenceDestroy(Preference* preference) {
  return Destroy<Status>(preference);
}

Status cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute,
                                        const void* value, size_t size) {
  enum : int { kBatchCount = 5, kStridedBatchOffset = 6 };
  BEGIN_CALL();
  if (attribute == kBatchCount) return Set(layout->batch, value, size);
  if (attribute != kStridedBatchOffset) return RefuseAttribute(attribute);
  return Set(layout->batch_stride, value, size);
}

Status cublasLtMatmulDescSetAttribute(Operation* operation, int attribute,
                                      const void* value, size_t size) {
  enum : int { kTransA = 3, kTransB = 4, kEpilogue = 7, kBiasPointer = 8 };
  BEGIN_CALL();
  if (attribute == kEpilogue) return Set(operation->epilogue, value, size);
  if (attribute == kBiasPointer) return Set(operation->bias, value, size);
  if (attribute == kTransA) return Set(operation->turn_a, value, size);
  if (attribute != kTransB) return RefuseAttribute(attribute);
  return Set(operation->turn_b, value, size);
}

Status cublasLtMatmulPreferenceSetAttribute(Preference* preference,
                                            int attribute, const void* value,
                                            size_t size) {
  enum : int {
    kMaxWorkspace = 1,
    kReductions = 3,
    kMinAlignmentA = 5,
    kMinAlignmentD = 8
  };
  BEGIN_CALL();
  if (attribute == kReductions) return Set(preference->reductions, value, size);
  if (attribute == kMaxWorkspace) {
    return Set(preference->scratch_bytes, value, size);
  }
  if (attribute < kMinAlignmentA || attribute > kMinAlignmentD) {
    return RefuseAttribute(attribute);
  }
  return Set(preference->alignments[attribute - kMinAlignmentA], value, size);
}

Status cublasLtMatmulAlgoGetHeuristic(int* /*handle*/, Operation* operation,
                                      Layout* a, Layout* b, Layout* c,
                                      Layout* d, Preference* preference,
                                      int /*wanted*/, Heuristic* results,
                                      int* count) {
  BEGIN_CALL();
  RETURN_IF_FAILED((Product{*operation, *a, *b, *c, *d}.Check()));
  *results = {.algorithm = *preference,
              .scratch_bytes = preference->scratch_bytes};
  *count = 1;
  return kSuccess;
}

Status cublasLtMatmul(int* /*handle*/, Operation* operation, const void* alpha,
                      const void* a_data, Layout* a, const void* b_data,
                      Layout* b, const void* beta, const void* c_data,
                      Layout* c, void* d_data, Layout* d,
                      const Preference* algorithm, void* scratch,
                      size_t scratch_bytes, CUstream stream) {
  BEGIN_CALL();
  if (CheckContext()) return kNotInitialized;
  const Product product = {*operation, *a, *b, *c, *d};
  RETURN_IF_FAILED(product.Check());
  const std::array<const void*, 4> data = {a_data, b_data, c_data, d_data};
  for (size_t i = 0; i < data.size(); ++i) {
    if (reinterpret_cast<uintptr_t>(data[i]) % algorithm->alignments[i] != 0) {
      return Refuse(kNotSupported, "a matrix is less aligned than was said");
    }
  }
  if (scratch_bytes < algorithm->scratch_bytes ||
      !IsScratch(scratch, scratch_bytes)) {
    return Refuse(kInvalidValue, "the workspace is too small or misaligned");
  }
  const Work work = WithType(NumberOf(a->type), [&](auto zero) {
    return product.Bind<decltype(zero)>(alpha, beta, data);
  });
  return AddWork(stream, work) ? kInvalidValue : kSuccess;
}

}  // extern "C"

}  // namespace polyloom::emulator
