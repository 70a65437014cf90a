#ifndef POLYLOOM_COMPILER_DESCRIPTOR_H_
#define POLYLOOM_COMPILER_DESCRIPTOR_H_

#include <unistd.h>

#include <string>
#include <utility>

namespace polyloom {

// Owns a file descriptor, unless the number is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }
  // Opens the same file, in this process and while the object lives.
  std::string path() const {
    return "/proc/self/fd/" + std::to_string(number_);
  }

 private:
  int number_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DESCRIPTOR_H_
