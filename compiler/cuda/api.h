#ifndef POLYLOOM_COMPILER_CUDA_API_H_
#define POLYLOOM_COMPILER_CUDA_API_H_

#include <dlfcn.h>

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace polyloom {

// One of NVIDIA's libraries, loaded, whose functions return 0 or an error code.
// It is never unloaded.
class CudaApi {
 public:
  using Explain = std::string (*)(const CudaApi& api, int code);

  CudaApi(void* library, Explain explain)
      : library_(library), explain_(explain) {}

  // Null if the library lacks it.
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  // The arguments must have exactly the types of the function's parameters.
  template <typename... Arguments>
  absl::Status Call(const char* name, Arguments... arguments) const {
    const auto function = Find<int(Arguments...)>(name);
    const int code = function != nullptr ? function(arguments...) : -1;
    if (code == 0) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat(
        name, ": ", function != nullptr ? explain_(*this, code) : "not found"));
  }

 private:
  void* library_;
  Explain explain_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CUDA_API_H_
