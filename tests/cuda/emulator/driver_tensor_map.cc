// Stands in for libcuda: tensor maps, with the documented limits.

#include <cuda.h>

#include <cstdint>
#include <cstring>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/async.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

extern "C" CUresult cuTensorMapEncodeTiled(
    CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
    void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
    const cuuint32_t* box, const cuuint32_t* steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill fill) {
  BEGIN_CALL_IN_CONTEXT();
  const auto data = reinterpret_cast<CUdeviceptr>(address);
  TensorMap map = {.data = Translate(data),
                   .rank = static_cast<int>(rank),
                   .element_bytes = 2,
                   .line_bytes = 16 << swizzle};
  if (type != CU_TENSOR_MAP_DATA_TYPE_UINT16 ||
      interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
      box[0] * map.element_bytes != 16U << swizzle) {
    return Refuse(CUDA_ERROR_NOT_SUPPORTED, "this tensor map is not emulated");
  }
  bool is_valid = reinterpret_cast<uintptr_t>(result) % 64 == 0 &&
                  map.data != nullptr && data % 16 == 0 && rank >= 1 &&
                  rank <= TensorMap::kMostAxes &&
                  swizzle <= CU_TENSOR_MAP_SWIZZLE_128B;
  for (cuuint32_t axis = 0; is_valid && axis < rank; ++axis) {
    map.sizes[axis] = sizes[axis];
    map.strides[axis] = axis == 0 ? map.element_bytes : strides[axis - 1];
    map.box[axis] = box[axis];
    is_valid = sizes[axis] - 1 < uint64_t{1} << 32 && box[axis] - 1 < 256 &&
               steps[axis] == 1 && map.strides[axis] < uint64_t{1} << 40 &&
               (axis == 0 || map.strides[axis] % 16 == 0);
  }
  if (!is_valid) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map is beyond a limit");
  }
  static_assert(sizeof map <= sizeof *result);
  std::memcpy(result, &map, sizeof map);
  return CUDA_SUCCESS;
}

}  // namespace polyloom::emulator
