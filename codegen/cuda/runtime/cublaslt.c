// Matrix products through cuBLASLt, on top of vendor.c.

typedef struct pl_heuristic {
  uint64_t algorithm[8];
  uint64_t scratch_bytes;
  int status;
  float waves;
  int reserved[4];
} pl_heuristic;

// Handles and descriptors are plain pointers here.
#define PL_CUBLASLT(F)                                                        \
  F(int, cublasLtCreate, void** handle)                                       \
  F(int, cublasLtDestroy, void* handle)                                       \
  F(const char*, cublasLtGetStatusName, int status)                           \
  F(int, cublasLtMatmul, void* handle, void* operation, const void* alpha,    \
    const void* a, void* a_layout, const void* b, void* b_layout,             \
    const void* beta, const void* c, void* c_layout, void* d, void* d_layout, \
    const void* algorithm, void* scratch, uint64_t scratch_bytes,             \
    void* stream)                                                             \
  F(int, cublasLtMatmulAlgoGetHeuristic, void* handle, void* operation,       \
    void* a_layout, void* b_layout, void* c_layout, void* d_layout,           \
    void* preference, int wanted, pl_heuristic* results, int* count)          \
  F(int, cublasLtMatmulDescCreate, void** operation, int compute_type,        \
    int scale_type)                                                           \
  F(int, cublasLtMatmulDescDestroy, void* operation)                          \
  F(int, cublasLtMatmulDescSetAttribute, void* operation, int attribute,      \
    const void* value, uint64_t bytes)                                        \
  F(int, cublasLtMatmulPreferenceCreate, void** preference)                   \
  F(int, cublasLtMatmulPreferenceDestroy, void* preference)                   \
  F(int, cublasLtMatmulPreferenceSetAttribute, void* preference,              \
    int attribute, const void* value, uint64_t bytes)                         \
  F(int, cublasLtMatrixLayoutCreate, void** layout, int type, uint64_t rows,  \
    uint64_t columns, int64_t leading)                                        \
  F(int, cublasLtMatrixLayoutDestroy, void* layout)                           \
  F(int, cublasLtMatrixLayoutSetAttribute, void* layout, int attribute,       \
    const void* value, uint64_t bytes)

typedef struct pl_cublaslt {
  PL_CUBLASLT(PL_DECLARE_RETURNING)
  const char* (*status_name)(int status);
} pl_cublaslt;

// From <cublasLt.h>.
enum {
  PL_CUBLAS_COMPUTE_32F = 68,
  PL_CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
  PL_CUBLAS_COMPUTE_64F = 70,
  PL_CUBLAS_OP_N = 0,
  PL_CUBLAS_OP_T = 1,
  PL_CUBLASLT_EPILOGUE_BIAS = 4,
  PL_CUBLASLT_EPILOGUE_GELU = 32,
  PL_CUBLASLT_EPILOGUE_RELU = 2,
  PL_CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
  PL_CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
  PL_CUBLASLT_MATMUL_DESC_TRANSA = 3,
  PL_CUBLASLT_MATMUL_DESC_TRANSB = 4,
  PL_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
  PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5,
  PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6,
  PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES = 7,
  PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES = 8,
  PL_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3,
  PL_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
  PL_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
  PL_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2,
  PL_CUDA_R_16BF = 14,
  PL_CUDA_R_16F = 2,
  PL_CUDA_R_32F = 0,
  PL_CUDA_R_64F = 1
};

// Strides count elements.
typedef struct pl_matrices {
  const void* data;
  int64_t batch_stride;
  int64_t line_stride;
  bool is_column_major;
} pl_matrices;

// c [batch, m, n] = a [batch, m, k] @ b [batch, k, n], where c is contiguous.
// Only a batch of one has an epilogue.
typedef struct pl_matmul {
  pl_number operand, result;
  bool allows_tf32;
  int64_t batch, m, n, k;
  pl_matrices a, b;
  void* c;
  pl_epilogue epilogue;
} pl_matmul;

static void pl_open_cublaslt(pl_call* call, pl_library* opened) {
  void* library = pl_find_library("libcublasLt.so.13");
  if (!library) library = pl_find_library("libcublasLt.so.12");
  if (!library) pl_report_missing(call, "cuBLASLt");
  if (!opened->functions) {
    opened->functions = pl_zeroed(call, sizeof(pl_cublaslt));
  }
  if (pl_failed(call)) return;
  pl_cublaslt* api = (pl_cublaslt*)opened->functions;
  PL_CUBLASLT(PL_FIND_IN_LIBRARY)
  api->status_name = api->cublasLtGetStatusName;
  opened->destroy = api->cublasLtDestroy;
  void* handle = 0;
  PL_VENDOR(cublasLtCreate, &handle);
  if (!pl_failed(call)) opened->handle = handle;
}

// cuBLASLt's matrices are column-major, so it gets each one's transpose, and
// computes c' = b' @ a'.
static void* pl_layout(pl_call* call, const pl_cublaslt* api, pl_number type,
                       const pl_matrices* matrices, int32_t batch, int64_t rows,
                       int64_t columns) {
  const int types[] = {PL_CUDA_R_16F, PL_CUDA_R_16BF, PL_CUDA_R_32F,
                       PL_CUDA_R_64F};
  void* layout = 0;
  PL_VENDOR(cublasLtMatrixLayoutCreate, &layout, types[type],
            (uint64_t)(matrices->is_column_major ? rows : columns),
            (uint64_t)(matrices->is_column_major ? columns : rows),
            matrices->line_stride);
  PL_VENDOR(cublasLtMatrixLayoutSetAttribute, layout,
            PL_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
  PL_VENDOR(cublasLtMatrixLayoutSetAttribute, layout,
            PL_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
            &matrices->batch_stride, sizeof matrices->batch_stride);
  return layout;
}

// Unless it is told, the heuristic takes every matrix to start at 256 bytes.
static void pl_prefer_alignment(pl_call* call, const pl_cublaslt* api,
                                void* preference, int attribute,
                                const pl_matrices* matrices,
                                int element_bytes) {
  const uint64_t bits = (uint64_t)matrices->data | 256 |
                        (uint64_t)(matrices->batch_stride * element_bytes);
  const uint32_t alignment = (uint32_t)(bits & -bits);
  PL_VENDOR(cublasLtMatmulPreferenceSetAttribute, preference, attribute,
            &alignment, sizeof alignment);
}

static void pl_set_epilogue(pl_call* call, const pl_cublaslt* api,
                            void* operation, const pl_epilogue* epilogue) {
  const uint32_t activations[] = {0, PL_CUBLASLT_EPILOGUE_RELU,
                                  PL_CUBLASLT_EPILOGUE_GELU};
  uint32_t steps = activations[epilogue->activation];
  if (epilogue->bias) {
    steps |= PL_CUBLASLT_EPILOGUE_BIAS;
    PL_VENDOR(cublasLtMatmulDescSetAttribute, operation,
              PL_CUBLASLT_MATMUL_DESC_BIAS_POINTER, &epilogue->bias,
              sizeof epilogue->bias);
  }
  if (steps == 0) return;
  PL_VENDOR(cublasLtMatmulDescSetAttribute, operation,
            PL_CUBLASLT_MATMUL_DESC_EPILOGUE, &steps, sizeof steps);
}

static void pl_multiply_batch(pl_call* call, const pl_vendor* vendor,
                              const pl_matmul* matmul, int32_t batch) {
  const pl_cublaslt* api = (const pl_cublaslt*)vendor->cublaslt.functions;
  const pl_number type = matmul->operand;
  const int bytes = pl_size_of(type);
  const int result_bytes = pl_size_of(matmul->result);
  const pl_matrices c = {matmul->c, matmul->m * matmul->n, matmul->n, false};
  const void* residual = matmul->epilogue.residual;
  pl_matrices addend = c;
  if (residual) addend.data = residual;
  void* layouts[] = {
      pl_layout(call, api, type, &matmul->b, batch, matmul->k, matmul->n),
      pl_layout(call, api, type, &matmul->a, batch, matmul->m, matmul->k),
      pl_layout(call, api, matmul->result, &c, batch, matmul->m, matmul->n)};

  void* operation = 0;
  PL_VENDOR(cublasLtMatmulDescCreate, &operation,
            bytes == 8            ? PL_CUBLAS_COMPUTE_64F
            : matmul->allows_tf32 ? PL_CUBLAS_COMPUTE_32F_FAST_TF32
                                  : PL_CUBLAS_COMPUTE_32F,
            bytes == 8 ? PL_CUDA_R_64F : PL_CUDA_R_32F);
  const int32_t turn_b =
      matmul->b.is_column_major ? PL_CUBLAS_OP_T : PL_CUBLAS_OP_N;
  const int32_t turn_a =
      matmul->a.is_column_major ? PL_CUBLAS_OP_T : PL_CUBLAS_OP_N;
  PL_VENDOR(cublasLtMatmulDescSetAttribute, operation,
            PL_CUBLASLT_MATMUL_DESC_TRANSA, &turn_b, sizeof turn_b);
  PL_VENDOR(cublasLtMatmulDescSetAttribute, operation,
            PL_CUBLASLT_MATMUL_DESC_TRANSB, &turn_a, sizeof turn_a);
  pl_set_epilogue(call, api, operation, &matmul->epilogue);

  void* preference = 0;
  const uint64_t scratch_bytes = PL_VENDOR_SCRATCH_BYTES;
  PL_VENDOR(cublasLtMatmulPreferenceCreate, &preference);
  PL_VENDOR(cublasLtMatmulPreferenceSetAttribute, preference,
            PL_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &scratch_bytes,
            sizeof scratch_bytes);
  if (result_bytes == 2) {
    // Partial sums must not be rounded to halves.
    const uint32_t schemes = PL_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    PL_VENDOR(cublasLtMatmulPreferenceSetAttribute, preference,
              PL_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
              sizeof schemes);
  }
  pl_prefer_alignment(call, api, preference,
                      PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &matmul->b,
                      bytes);
  pl_prefer_alignment(call, api, preference,
                      PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &matmul->a,
                      bytes);
  pl_prefer_alignment(call, api, preference,
                      PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &addend,
                      result_bytes);
  pl_prefer_alignment(call, api, preference,
                      PL_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &c,
                      result_bytes);

  pl_heuristic best;
  int count = 0;
  PL_VENDOR(cublasLtMatmulAlgoGetHeuristic, vendor->cublaslt.handle, operation,
            layouts[0], layouts[1], layouts[2], layouts[2], preference, 1,
            &best, &count);
  if (count == 0) {
    pl_report(call, "cuBLASLt has no kernel for a %ld x %ld x %ld product",
              matmul->m, matmul->n, matmul->k);
  }
  const pl_factor one = pl_factor_of(type, 1);
  const pl_factor beta = pl_factor_of(type, residual ? 1 : 0);
  ++call->launches;
  PL_VENDOR(cublasLtMatmul, vendor->cublaslt.handle, operation, &one,
            matmul->b.data, layouts[0], matmul->a.data, layouts[1], &beta,
            addend.data, layouts[2], matmul->c, layouts[2], best.algorithm,
            call->vendor_scratch, scratch_bytes, call->stream);

  if (preference) api->cublasLtMatmulPreferenceDestroy(preference);
  if (operation) api->cublasLtMatmulDescDestroy(operation);
  for (int i = 0; i < 3; ++i) {
    if (layouts[i]) api->cublasLtMatrixLayoutDestroy(layouts[i]);
  }
}

static void pl_multiply(pl_call* call, const void* matmul) {
  pl_matmul rest = *(const pl_matmul*)matmul;
  // Kernels put the batch along a grid's third dimension.
  const int64_t most = 65535;
  if (rest.batch == 0 || rest.m == 0 || rest.n == 0) return;
  pl_vendor* vendor = pl_vendor_of(call);
  if (vendor && !vendor->cublaslt.handle) {
    pl_open_cublaslt(call, &vendor->cublaslt);
  }
  while (rest.batch > 0 && !pl_failed(call)) {
    const int64_t batch = rest.batch < most ? rest.batch : most;
    pl_multiply_batch(call, vendor, &rest, (int32_t)batch);
    const int64_t step = batch * pl_size_of(rest.operand);
    rest.a.data = (const char*)rest.a.data + step * rest.a.batch_stride;
    rest.b.data = (const char*)rest.b.data + step * rest.b.batch_stride;
    rest.c = (char*)rest.c + batch * pl_size_of(rest.result) * rest.m * rest.n;
    rest.batch -= batch;
  }
}
