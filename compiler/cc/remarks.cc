#include "compiler/cc/remarks.h"

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "frontends/c/find_regions.h"

namespace polyloom {
namespace {

std::string Summary(const std::set<Topic>& done) {
  std::vector<std::string_view> words;
  for (const auto& [topic, word] : {std::pair(Topic::kFused, "fused"),
                                    {Topic::kTiled, "tiled"},
                                    {Topic::kVectorized, "vectorized"},
                                    {Topic::kParallel, "on threads"}}) {
    if (done.contains(topic)) words.emplace_back(word);
  }
  return words.empty() ? "" : ": " + absl::StrJoin(words, ", ");
}

}  // namespace

void ListenForRemarks(CSourceOptions& options,
                      std::function<void(std::string_view)> tell) {
  const auto done = std::make_shared<std::set<Topic>>();
  options.compile.wants_all_remarks = true;
  options.compile.remark = [done](const Remark& remark) {
    if (remark.outcome == Outcome::kDone) done->insert(remark.topic);
  };
  options.judged = [done, tell](const c_frontend::Region& region,
                                bool is_taken) {
    if (is_taken) {
      tell(absl::StrCat(region.location.ToString(), ": optimized",
                        Summary(*done)));
    }
    done->clear();
  };
  options.left = [tell = std::move(tell)](const c_frontend::LeftLoop& loop) {
    const std::string place = loop.location.ToString() + ": ";
    if (loop.computes) {
      tell(absl::StrCat(
          place, "left as it is: ", absl::StripPrefix(loop.reason, place)));
    }
  };
}

}  // namespace polyloom
