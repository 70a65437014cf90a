#ifndef POLYLOOM_SDFG_SUPPORT_FLOAT_ENVIRONMENT_H_
#define POLYLOOM_SDFG_SUPPORT_FLOAT_ENVIRONMENT_H_

#include <cfenv>

namespace polyloom {

// While it lives, this thread rounds to nearest, keeps subnormals and traps
// nothing. Literals, the interpreter and cost models take that for granted, so
// each call from a host program into the compiler holds one.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SUPPORT_FLOAT_ENVIRONMENT_H_
