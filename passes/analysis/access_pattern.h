#ifndef POLYLOOM_PASSES_ANALYSIS_ACCESS_PATTERN_H_
#define POLYLOOM_PASSES_ANALYSIS_ACCESS_PATTERN_H_

// How a nest walks through memory. All of this guides choices; none of it
// decides what is legal.

#include <cstdint>
#include <optional>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// The elements that `memlet` moves on with one step of `dimension`, at typical
// sizes. Nothing if the steps are uneven.
std::optional<int64_t> Stride(const Sdfg& sdfg, const Memlet& memlet,
                              const Dimension& dimension);

// Orders `dimensions` as loops that walk through `memlet` in memory order.
// Those that it does not use come first.
void SortByStride(const Sdfg& sdfg, const Memlet& memlet,
                  Dimensions& dimensions);

// The typical number of points of the dimensions that `memlet` uses.
int64_t ElementsTouched(const Nest& nest, const Memlet& memlet);

// The read that moves the most data, constants aside.
std::optional<Memlet> LargestRead(const Sdfg& sdfg, const Nest& nest);

// The dimension along which most accesses are contiguous. With `can_pack`,
// constants count as contiguous along any.
std::optional<Dimension> ChooseVectorDimension(const Sdfg& sdfg,
                                               const Nest& nest,
                                               const Target& target,
                                               bool can_pack);

// The time that one point takes in a loop along `inner`, `lanes` points at a
// time, when all data is in the cache.
double CyclesPerPoint(const Sdfg& sdfg, const Nest& nest,
                      const Dimension& inner, int64_t lanes);

// The half that `value` is the widening of.
std::optional<Scalar> HalfBehind(const Scalar& value);

// Whether `nest` adds up products of two reads.
bool IsSumOfProducts(const Nest& nest);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_ACCESS_PATTERN_H_
