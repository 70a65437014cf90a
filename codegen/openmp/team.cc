#include "codegen/openmp/team.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "codegen/openmp/team_c.h"
#include "codegen/openmp/thread_c.h"

namespace polyloom::openmp {

std::string TeamRuntime() { return absl::StrCat(kThreadC, "\n", kTeamC, "\n"); }

}  // namespace polyloom::openmp
