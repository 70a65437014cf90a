#ifndef POLYLOOM_COMPILER_EXPLAIN_SOURCE_FILES_H_
#define POLYLOOM_COMPILER_EXPLAIN_SOURCE_FILES_H_

#include <map>
#include <string>
#include <vector>

namespace polyloom::explain {

// The files that source locations name, as they are on this machine now.
class SourceFiles {
 public:
  // Without their ends. Empty for a file that is not here. A model may name any
  // path, so only regular files of Python or C are read.
  const std::vector<std::string>& Lines(const std::string& path);

 private:
  std::map<std::string, std::vector<std::string>> lines_;
};

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_SOURCE_FILES_H_
