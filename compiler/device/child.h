#ifndef POLYLOOM_COMPILER_DEVICE_CHILD_H_
#define POLYLOOM_COMPILER_DEVICE_CHILD_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/descriptor.h"

namespace polyloom {

// A new program, with a socket to it. It is killed with this object, and prints
// nothing. Waiting for it can be cancelled.
class Child {
 public:
  // Has this process's loader run the shared library `binary` from its
  // `_start`, which needs no installed program. There, the descriptor of the
  // socket is `socket`.
  static absl::StatusOr<std::unique_ptr<Child>> Start(std::string_view binary,
                                                      int socket);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // From now on, the next two fail once so much time has passed.
  void Allow(double seconds);
  absl::Status Send(std::string_view bytes);
  absl::Status Receive(absl::Span<char> bytes);

 private:
  Child(pid_t process, Descriptor socket)
      : process_(process), socket_(std::move(socket)) {}

  absl::Status WaitFor(int16_t event) const;

  pid_t process_;
  Descriptor socket_;
  double seconds_ = 0;
  double deadline_ = 0;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_CHILD_H_
