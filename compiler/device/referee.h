#ifndef POLYLOOM_COMPILER_DEVICE_REFEREE_H_
#define POLYLOOM_COMPILER_DEVICE_REFEREE_H_

// The device has the last word: see "On the device" in docs/cuda.md.

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/cuda/gpu.h"
#include "compiler/tune/recipes.h"
#include "compiler/tune/search.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Replays those of `recipes` that are for the GPU `name`, on the very kernels
// that have been checked. With a `device`, it first measures the heavy kernels
// that have no recipe, checks what is new, and adds both to the file `path`.
std::shared_ptr<Referee> MakeReferee(std::string name, Recipes recipes,
                                     std::string path,
                                     std::optional<Device> device);

// Measures all candidates of all decisions anew, as far as there is time. The
// tally has no speed-up, since the whole program does not run.
absl::StatusOr<Tally> TuneOnDevice(Sdfg sdfg, CompileOptions compile,
                                   const Device& device,
                                   const SearchOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_REFEREE_H_
