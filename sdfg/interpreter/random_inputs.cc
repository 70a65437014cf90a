#include "sdfg/interpreter/random_inputs.h"

#include <cstdint>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

namespace polyloom {
namespace {

// The standard's distributions differ from one library to the next.
template <typename T>
T FromBits(uint64_t bits) {
  if constexpr (HalfType<T>) {
    return static_cast<T>(FromBits<float>(bits));
  } else if constexpr (FloatType<T>) {
    return (static_cast<T>(bits >> 40) * T{0x1p-23}) - 1;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(static_cast<int>(bits % 19) - 9);
  } else {
    return static_cast<T>(bits % (std::is_same_v<T, bool> ? 2 : 10));
  }
}

}  // namespace

Array RandomArray(DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  Array array(dtype, std::move(shape));
  std::mt19937_64 random(seed);
  Dispatch(dtype, [&]<typename T>(T) {
    for (T& element : array.mutable_elements<T>()) {
      element = FromBits<T>(random());
    }
  });
  return array;
}

std::vector<Array> RandomInputs(const Sdfg& sdfg, uint64_t seed) {
  std::mt19937_64 seeds(seed);
  std::vector<Array> inputs;
  for (const ContainerId id : sdfg.Inputs()) {
    std::vector<int64_t> shape;
    for (const SymInt& size : sdfg[id].shape) shape.push_back(Typical(size));
    inputs.push_back(RandomArray(sdfg[id].dtype, std::move(shape), seeds()));
  }
  return inputs;
}

}  // namespace polyloom
