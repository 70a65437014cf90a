#ifndef POLYLOOM_COMPILER_PROFILE_REPORT_H_
#define POLYLOOM_COMPILER_PROFILE_REPORT_H_

// The forms of a profile that docs/tuning.md describes.

#include <string>

#include "absl/types/span.h"
#include "compiler/profile/profile.h"

namespace polyloom {

// A table with a row for each kernel, or for those of identical layers.
std::string ToText(const Profile& profile);

// One object on one line.
std::string ToJson(const Profile& profile);

// In Chrome's trace event format, with a process for each profile.
std::string ToTrace(absl::Span<const Profile> profiles);

// As in "conv1, relu (resnet.py:268, 270)", safe to print on a terminal.
std::string Summarize(absl::Span<const SourceLocation> sources);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_REPORT_H_
