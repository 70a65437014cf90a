#ifndef POLYLOOM_COMPILER_USABLE_INPUTS_H_
#define POLYLOOM_COMPILER_USABLE_INPUTS_H_

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "compiler/program.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The part of all elements that is neither NaN nor infinite; 1 of none. Only
// in that part can a comparison of results find a mistake.
double FiniteShare(absl::Span<const Array> results);

// Random integers may be out of range as indices, sizes, divisors or masks. If
// a check in `program` fails on `inputs`, or an output has nothing finite,
// folds the integers at the positions `random` into the widest of a few ranges
// that avoids it. If there is none, leaves them as they are.
void MakeUsable(const Program& program, absl::Span<Array> inputs,
                absl::Span<const size_t> random);

// Makes random floats positive, and gives a matrix of them a diagonal with
// which a factorization or a substitution stays finite.
void MakeWellConditioned(Array& input);

// A call takes all symbols from the shapes of its inputs. For each one that no
// shape gives, adds an empty input whose last size does.
std::vector<ContainerId> AddSizeInputs(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_USABLE_INPUTS_H_
