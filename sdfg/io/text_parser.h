#ifndef POLYLOOM_SDFG_IO_TEXT_PARSER_H_
#define POLYLOOM_SDFG_IO_TEXT_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reads the syntax of text.h, so that a test can start from text. Errors name
// the line. It does not call Validate().
absl::StatusOr<Sdfg> ParseText(std::string_view text);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_TEXT_PARSER_H_
