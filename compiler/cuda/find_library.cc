#include "compiler/cuda/find_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace polyloom {
namespace {

// Those of pl_find_library in codegen/cuda/runtime/vendor.c.
std::vector<std::string> Folders() {
  const char* given = std::getenv("POLYLOOM_NVIDIA_PATH");
  std::vector<std::string> folders =
      absl::StrSplit(given != nullptr ? given : "", ':', absl::SkipEmpty());
  for (const char* toolkit : std::array<const char*, 3>{
           std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"),
           "/usr/local/cuda"}) {
    if (toolkit == nullptr || *toolkit == '\0') continue;
    folders.push_back(absl::StrCat(toolkit, "/lib64"));
    folders.push_back(absl::StrCat(toolkit, "/lib"));
  }
  return folders;
}

// NVRTC opens these by their name alone.
void LoadBuiltins(const std::string& folder) {
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    if (file.path().filename().string().starts_with("libnvrtc-builtins.so.")) {
      dlopen(file.path().c_str(), RTLD_LAZY);
    }
  }
}

}  // namespace

absl::StatusOr<void*> LoadNvidiaLibrary(const std::vector<std::string>& names) {
  const std::vector<std::string> folders = Folders();
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_LAZY)) return library;
    for (const std::string& folder : folders) {
      void* library =
          dlopen(absl::StrCat(folder, "/", name).c_str(), RTLD_LAZY);
      if (library == nullptr) continue;
      if (name.starts_with("libnvrtc")) LoadBuiltins(folder);
      return library;
    }
  }
  return absl::UnavailableError(absl::StrCat(
      "cannot load ", absl::StrJoin(names, " or "),
      " from the system's folders or from ", absl::StrJoin(folders, ", ")));
}

std::vector<std::string> LoadedNvidiaLibraries() {
  std::vector<std::string> paths;
  for (const char* name : {"libcuda.so.1", "libcublasLt.so.13",
                           "libcublasLt.so.12", "libcudnn.so.9"}) {
    void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    const link_map* map = nullptr;
    if (library != nullptr &&
        dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
      paths.emplace_back(map->l_name);
    }
  }
  return paths;
}

}  // namespace polyloom
