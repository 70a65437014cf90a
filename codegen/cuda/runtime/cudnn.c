// Convolutions through cuDNN, on top of vendor.c.

// Handles and descriptors are plain pointers here.
#define PL_CUDNN(F)                                                            \
  F(int, cudnnConvolutionBiasActivationForward, void* handle,                  \
    const void* alpha, void* x_layout, const void* x, void* filter,            \
    const void* weight, void* window, int algorithm, void* scratch,            \
    uint64_t scratch_bytes, const void* beta, void* z_layout, const void* z,   \
    void* bias_layout, const void* bias, void* activation, void* y_layout,     \
    void* y)                                                                   \
  F(int, cudnnConvolutionForward, void* handle, const void* alpha,             \
    void* x_layout, const void* x, void* filter, const void* weight,           \
    void* window, int algorithm, void* scratch, uint64_t scratch_bytes,        \
    const void* beta, void* y_layout, void* y)                                 \
  F(int, cudnnCreate, void** handle)                                           \
  F(int, cudnnCreateActivationDescriptor, void** activation)                   \
  F(int, cudnnCreateConvolutionDescriptor, void** window)                      \
  F(int, cudnnCreateFilterDescriptor, void** filter)                           \
  F(int, cudnnCreateTensorDescriptor, void** layout)                           \
  F(int, cudnnDestroy, void* handle)                                           \
  F(int, cudnnDestroyActivationDescriptor, void* activation)                   \
  F(int, cudnnDestroyConvolutionDescriptor, void* window)                      \
  F(int, cudnnDestroyFilterDescriptor, void* filter)                           \
  F(int, cudnnDestroyTensorDescriptor, void* layout)                           \
  F(int, cudnnGetConvolutionForwardWorkspaceSize, void* handle,                \
    void* x_layout, void* filter, void* window, void* y_layout, int algorithm, \
    uint64_t* bytes)                                                           \
  F(const char*, cudnnGetErrorString, int status)                              \
  F(int, cudnnSetActivationDescriptor, void* activation, int mode,             \
    int nan_mode, double ceiling)                                              \
  F(int, cudnnSetConvolutionGroupCount, void* window, int groups)              \
  F(int, cudnnSetConvolutionMathType, void* window, int math)                  \
  F(int, cudnnSetConvolutionNdDescriptor, void* window, int rank,              \
    const int* padding, const int* stride, const int* dilation, int mode,      \
    int compute_type)                                                          \
  F(int, cudnnSetFilterNdDescriptor, void* filter, int type, int format,       \
    int rank, const int* shape)                                                \
  F(int, cudnnSetStream, void* handle, void* stream)                           \
  F(int, cudnnSetTensorNdDescriptor, void* layout, int type, int rank,         \
    const int* shape, const int* strides)

typedef struct pl_cudnn {
  PL_CUDNN(PL_DECLARE_RETURNING)
  const char* (*status_name)(int status);
} pl_cudnn;

// From <cudnn.h>.
enum {
  PL_CUDNN_ACTIVATION_RELU = 1,
  PL_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM = 0,
  PL_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM = 1,
  PL_CUDNN_CROSS_CORRELATION = 1,
  PL_CUDNN_DATA_BFLOAT16 = 9,
  PL_CUDNN_DATA_DOUBLE = 1,
  PL_CUDNN_DATA_FLOAT = 0,
  PL_CUDNN_DATA_HALF = 2,
  PL_CUDNN_DEFAULT_MATH = 0,
  PL_CUDNN_FMA_MATH = 3,
  PL_CUDNN_NOT_PROPAGATE_NAN = 0,
  PL_CUDNN_TENSOR_NCHW = 0,
  PL_CUDNN_TENSOR_NHWC = 1,
  PL_CUDNN_TENSOR_OP_MATH = 1
};

// Of contiguous tensors, with 2 or 3 spatial axes. The first size of `x_shape`
// and `y_shape` is not used.
typedef struct pl_convolution {
  pl_number operand, result;  // The same.
  bool allows_tf32;
  int64_t batch;
  int rank;
  int x_shape[5], weight_shape[5], y_shape[5];
  int padding[3], stride[3], dilation[3];
  int groups;
  bool is_channels_last;
  const void* x;
  const void* weight;
  void* y;
  pl_epilogue epilogue;  // None, or a bias and a ReLU at least.
} pl_convolution;

static void pl_open_cudnn(pl_call* call, pl_library* opened) {
  void* library = pl_find_library("libcudnn.so.9");
  if (!library) pl_report_missing(call, "cuDNN");
  if (!opened->functions) opened->functions = pl_zeroed(call, sizeof(pl_cudnn));
  if (pl_failed(call)) return;
  pl_cudnn* api = (pl_cudnn*)opened->functions;
  PL_CUDNN(PL_FIND_IN_LIBRARY)
  api->status_name = api->cudnnGetErrorString;
  opened->destroy = api->cudnnDestroy;
  void* handle = 0;
  PL_VENDOR(cudnnCreate, &handle);
  if (!pl_failed(call)) opened->handle = handle;
}

static void* pl_images(pl_call* call, const pl_cudnn* api, int type,
                       const pl_convolution* conv, const int* shape) {
  const int rank = conv->rank;
  int strides[5];
  int size = conv->is_channels_last ? shape[1] : 1;
  for (int i = rank - 1; i > 1; size *= shape[i--]) strides[i] = size;
  strides[1] = conv->is_channels_last ? 1 : size;
  strides[0] = conv->is_channels_last ? size : size * shape[1];
  void* layout = 0;
  PL_VENDOR(cudnnCreateTensorDescriptor, &layout);
  PL_VENDOR(cudnnSetTensorNdDescriptor, layout, type, rank, shape, strides);
  return layout;
}

// Those of a convolution's tensors and window.
typedef struct pl_descriptors {
  int type;
  void *x, *filter, *window, *y;
} pl_descriptors;

static void pl_launch_convolution(pl_call* call, const pl_vendor* vendor,
                                  const pl_convolution* conv,
                                  const pl_descriptors* of, int algorithm) {
  const pl_cudnn* api = (const pl_cudnn*)vendor->cudnn.functions;
  const void* residual = conv->epilogue.residual;
  const pl_factor one = pl_factor_of(conv->operand, 1);
  const pl_factor beta = pl_factor_of(conv->operand, residual ? 1 : 0);
  ++call->launches;
  if (!conv->epilogue.bias) {
    PL_VENDOR(cudnnConvolutionForward, vendor->cudnn.handle, &one, of->x,
              conv->x, of->filter, conv->weight, of->window, algorithm,
              call->vendor_scratch, PL_VENDOR_SCRATCH_BYTES, &beta, of->y,
              conv->y);
    return;
  }
  const int channels[] = {1, conv->y_shape[1], 1, 1, 1};
  void* bias = pl_images(call, api, of->type, conv, channels);
  void* relu = 0;
  PL_VENDOR(cudnnCreateActivationDescriptor, &relu);
  PL_VENDOR(cudnnSetActivationDescriptor, relu, PL_CUDNN_ACTIVATION_RELU,
            PL_CUDNN_NOT_PROPAGATE_NAN, 0);
  PL_VENDOR(cudnnConvolutionBiasActivationForward, vendor->cudnn.handle, &one,
            of->x, conv->x, of->filter, conv->weight, of->window, algorithm,
            call->vendor_scratch, PL_VENDOR_SCRATCH_BYTES, &beta, of->y,
            residual ? residual : conv->y, bias, conv->epilogue.bias, relu,
            of->y, conv->y);
  if (relu) api->cudnnDestroyActivationDescriptor(relu);
  if (bias) api->cudnnDestroyTensorDescriptor(bias);
}

// Returns false, having done nothing, if a smaller batch would be faster.
static bool pl_convolve_batch(pl_call* call, const pl_vendor* vendor,
                              const pl_convolution* conv) {
  const pl_cudnn* api = (const pl_cudnn*)vendor->cudnn.functions;
  void* handle = vendor->cudnn.handle;
  const int types[] = {PL_CUDNN_DATA_HALF, PL_CUDNN_DATA_BFLOAT16,
                       PL_CUDNN_DATA_FLOAT, PL_CUDNN_DATA_DOUBLE};
  const int type = types[conv->operand];
  const bool is_half = pl_size_of(conv->operand) == 2;
  void* x = pl_images(call, api, type, conv, conv->x_shape);
  void* y = pl_images(call, api, type, conv, conv->y_shape);
  void* filter = 0;
  PL_VENDOR(cudnnCreateFilterDescriptor, &filter);
  PL_VENDOR(
      cudnnSetFilterNdDescriptor, filter, type,
      conv->is_channels_last ? PL_CUDNN_TENSOR_NHWC : PL_CUDNN_TENSOR_NCHW,
      conv->rank, conv->weight_shape);
  void* window = 0;
  PL_VENDOR(cudnnCreateConvolutionDescriptor, &window);
  PL_VENDOR(cudnnSetConvolutionNdDescriptor, window, conv->rank - 2,
            conv->padding, conv->stride, conv->dilation,
            PL_CUDNN_CROSS_CORRELATION, is_half ? PL_CUDNN_DATA_FLOAT : type);
  PL_VENDOR(cudnnSetConvolutionGroupCount, window, conv->groups);
  // cuDNN's default is TF32.
  PL_VENDOR(cudnnSetConvolutionMathType, window,
            is_half ? PL_CUDNN_TENSOR_OP_MATH
            : conv->operand == PL_FLOAT32 && !conv->allows_tf32
                ? PL_CUDNN_FMA_MATH
                : PL_CUDNN_DEFAULT_MATH);
  PL_VENDOR(cudnnSetStream, handle, call->stream);

  // Both are plain sums of products. A Fourier or Winograd transform would turn
  // one infinity into NaNs all around it.
  const int faster = PL_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  uint64_t bytes = 0;
  const bool has_faster =
      !pl_failed(call) &&
      api->cudnnGetConvolutionForwardWorkspaceSize(handle, x, filter, window, y,
                                                   faster, &bytes) == 0;
  const bool fits = bytes <= PL_VENDOR_SCRATCH_BYTES;
  const bool is_too_large = has_faster && !fits && conv->x_shape[0] > 1;
  if (!is_too_large) {
    const pl_descriptors descriptors = {type, x, filter, window, y};
    pl_launch_convolution(call, vendor, conv, &descriptors,
                          has_faster && fits
                              ? faster
                              : PL_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
  }

  if (window) api->cudnnDestroyConvolutionDescriptor(window);
  if (filter) api->cudnnDestroyFilterDescriptor(filter);
  if (y) api->cudnnDestroyTensorDescriptor(y);
  if (x) api->cudnnDestroyTensorDescriptor(x);
  return !is_too_large;
}

static void pl_convolve(pl_call* call, const void* convolution) {
  pl_convolution rest = *(const pl_convolution*)convolution;
  if (rest.batch == 0) return;
  pl_vendor* vendor = pl_vendor_of(call);
  if (vendor && !vendor->cudnn.handle) pl_open_cudnn(call, &vendor->cudnn);
  int64_t x_size = 1;
  int64_t y_size = 1;
  for (int i = 1; i < rest.rank; ++i) {
    x_size *= rest.x_shape[i];
    y_size *= rest.y_shape[i];
  }
  // cuDNN counts a tensor's elements in 32 bits.
  int64_t most = 0x7FFFFFFF / (x_size > y_size ? x_size : y_size);
  while (rest.batch > 0 && !pl_failed(call)) {
    const int64_t batch = rest.batch < most ? rest.batch : most;
    rest.x_shape[0] = rest.y_shape[0] = (int)batch;
    if (!pl_convolve_batch(call, vendor, &rest)) {
      most = (batch + 1) / 2;
      continue;
    }
    rest.x = (const char*)rest.x + batch * x_size * pl_size_of(rest.operand);
    const int64_t y_bytes = batch * y_size * pl_size_of(rest.result);
    rest.y = (char*)rest.y + y_bytes;
    if (rest.epilogue.residual) {
      rest.epilogue.residual = (const char*)rest.epilogue.residual + y_bytes;
    }
    rest.batch -= batch;
  }
}
