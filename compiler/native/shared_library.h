#ifndef POLYLOOM_COMPILER_NATIVE_SHARED_LIBRARY_H_
#define POLYLOOM_COMPILER_NATIVE_SHARED_LIBRARY_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "sdfg/support/status.h"

namespace polyloom {

// A loaded shared library. Its symbols are private to it, so any number of
// libraries may define the same names.
class SharedLibrary {
 public:
  // Loads the file at `path`; no other folder is searched. While a library is
  // open, opening its path again gives that library, even if the file changed.
  static absl::StatusOr<SharedLibrary> Open(const std::string& path);

  // Loads the library whose file would hold `bytes`, anew at each call. It
  // keeps no file open.
  static absl::StatusOr<SharedLibrary> FromBytes(std::string_view bytes);

  // The address of a function or variable of type T, valid while the library
  // lives. For example, `Find<int(float*)>("run")`.
  template <typename T = void>
  absl::StatusOr<T*> Find(const std::string& symbol) const {
    ASSIGN_OR_RETURN(void* address, Address(symbol));
    return reinterpret_cast<T*>(address);
  }

 private:
  struct Closer {
    void operator()(void* handle) const;
  };
  using Handle = std::unique_ptr<void, Closer>;

  explicit SharedLibrary(Handle handle) : handle_(std::move(handle)) {}

  absl::StatusOr<void*> Address(const std::string& symbol) const;

  Handle handle_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_SHARED_LIBRARY_H_
