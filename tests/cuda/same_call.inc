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

