#ifndef POLYLOOM_PASSES_TESTING_H_
#define POLYLOOM_PASSES_TESTING_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/log/check.h"
#include "passes/remarks.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/io/text.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom {

inline Sdfg Parse(std::string_view text) {
  absl::StatusOr<Sdfg> sdfg = ParseText(text);
  CHECK_OK(sdfg);
  return *std::move(sdfg);
}

// A sink that fails the test if a pass gives up.
inline Remarks FailOnRefusal() {
  return Remarks(
      [](const Remark& remark) { ADD_FAILURE() << remark.ToString(); });
}

// A sink that appends each refusal to `lines`, or else each remark.
inline Remarks Into(std::vector<std::string>& lines, bool wants_all = false) {
  return Remarks(
      [&](const Remark& remark) { lines.push_back(remark.ToString()); },
      wants_all);
}

// The outputs on seeded inputs, followed by the inputs as they are left.
inline std::vector<Array> Results(const Sdfg& sdfg) {
  std::vector<Array> inputs = RandomInputs(sdfg, /*seed=*/1);
  absl::StatusOr<std::vector<Array>> results =
      Interpret(sdfg, absl::MakeSpan(inputs));
  EXPECT_OK(results) << ToText(sdfg);
  if (!results.ok()) return {};
  results->insert(results->end(), inputs.begin(), inputs.end());
  return *results;
}

// Runs `pass` on the graph `text`, expects the same results from it as before,
// and returns its new text.
template <typename Pass>
std::string After(Pass pass, std::string_view text, double tolerance = 0) {
  Sdfg sdfg = Parse(text);
  const std::vector<Array> expected = Results(sdfg);
  const auto run = [&] {
    if constexpr (std::is_invocable_v<Pass, Sdfg&>) {
      return pass(sdfg);
    } else {
      return pass(sdfg, Remarks());
    }
  };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
  } else {
    EXPECT_OK(run());
  }
  EXPECT_TRUE(AllClose(Results(sdfg), expected, tolerance)) << ToText(sdfg);
  return ToText(sdfg);
}

template <typename Pass>
void ExpectUnchanged(Pass pass, std::string_view text) {
  EXPECT_EQ(After(pass, text), ToText(Parse(text)));
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TESTING_H_
