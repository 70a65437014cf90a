// Compares the runtime's own declarations with those of NVIDIA's headers.

#include <cstddef>
#include <cstdint>
#include <type_traits>

// How a value is passed, and for a pointer to a number, what it points to.
template <typename T>
constexpr int KindOf() {
  if constexpr (std::is_pointer_v<T>) {
    using Target = std::remove_pointer_t<T>;
    if constexpr (std::is_arithmetic_v<Target>) return 100 + sizeof(Target);
    return std::is_pointer_v<Target> ? 200 : 100;
  } else {
    return std::is_floating_point_v<T> ? -int{sizeof(T)} : int{sizeof(T)};
  }
}

template <typename A, typename... As, typename B, typename... Bs>
constexpr bool IsSameCall(A (*)(As...), B (*)(Bs...)) {
  return KindOf<A>() == KindOf<B>() && ((KindOf<As>() == KindOf<Bs>()) && ...);
}

#define SAME_CALL(result, name, ...) \
  static_assert(IsSameCall(name, (result (*)(__VA_ARGS__)) nullptr), #name);

#define SAME_HEURISTIC                                             \
  static_assert(sizeof(pl_heuristic) ==                            \
                sizeof(cublasLtMatmulHeuristicResult_t));          \
  static_assert(offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0);


// The runtime has the driver's device addresses as pointers.
template <typename T>
constexpr int DriverKindOf() {
  if constexpr (std::is_same_v<T, unsigned long long*>) return KindOf<void**>();
  return KindOf<T>() == 200 || KindOf<T>() == 104 ? KindOf<T>() : sizeof(T);
}

template <typename A, typename... As, typename... Bs>
constexpr bool IsSameDriverCall(A (*)(As...), int (*)(Bs...)) {
  constexpr auto suits = [](int theirs, int ours) {
    // A pointer to an enumeration.
    return theirs == ours || (theirs == 8 && ours == 104);
  };
  return sizeof(A) == 4 &&
         (suits(DriverKindOf<As>(), DriverKindOf<Bs>()) && ...);
}

#define SAME_DRIVER_CALL(name, ...) \
  static_assert(IsSameDriverCall(name, (int (*)(__VA_ARGS__)) nullptr), #name);

#define SAME_FIELD(ours, field, theirs, their_field) \
  static_assert(sizeof(ours) == sizeof(theirs) &&    \
                offsetof(ours, field) == offsetof(theirs, their_field));

#define SAME_LAUNCH                                                \
  SAME_FIELD(pl_launch_attribute, value, CUlaunchAttribute, value) \
  SAME_FIELD(pl_launch_form, block, CUlaunchConfig, blockDimX)     \
  SAME_FIELD(pl_launch_form, shared_bytes, CUlaunchConfig, sharedMemBytes) \
  SAME_FIELD(pl_launch_form, stream, CUlaunchConfig, hStream)      \
  SAME_FIELD(pl_launch_form, attributes, CUlaunchConfig, attrs)    \
  SAME_FIELD(pl_launch_form, attribute_count, CUlaunchConfig, numAttrs)

#define SAME_NODE                                                           \
  SAME_FIELD(pl_kernel_node, grid, CUDA_KERNEL_NODE_PARAMS, gridDimX)       \
  SAME_FIELD(pl_kernel_node, block, CUDA_KERNEL_NODE_PARAMS, blockDimX)     \
  SAME_FIELD(pl_kernel_node, shared_bytes, CUDA_KERNEL_NODE_PARAMS,         \
             sharedMemBytes)                                                \
  SAME_FIELD(pl_kernel_node, values, CUDA_KERNEL_NODE_PARAMS, kernelParams) \
  SAME_FIELD(pl_edge, from_port, CUgraphEdgeData, from_port)                \
  SAME_FIELD(pl_edge, type, CUgraphEdgeData, type)
