#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_OBSTACLES_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_OBSTACLES_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "frontends/onnx/model.h"

namespace polyloom::onnx {

// Collects what keeps a model from being compiled, so that one refusal can list
// it all.
class Obstacles {
 public:
  // The error of what only fails because of an obstacle that is listed.
  static absl::Status Consequence();
  static bool IsConsequence(const absl::Status& why);

  // `what` is the node's operator, and the form of it that is not supported.
  void AddOperator(const std::string& what, const GraphNode& node);
  bool HasOperatorOf(const GraphNode& node) const {
    return refused_nodes_.contains(&node);
  }

  // These pass over successes and consequences.
  void Add(const GraphNode& node, const absl::Status& why);
  void Add(const absl::Status& why);

  // OK if there are none.
  absl::Status ToStatus() const;

 private:
  struct Failure {
    absl::Status first;
    std::string cause;  // Tells the failures that are listed as one.
    int64_t count = 1;
  };

  void Count(const std::string& cause, const absl::Status& why);

  std::map<std::string, std::vector<const GraphNode*>> operators_;
  std::set<const GraphNode*> refused_nodes_;
  std::vector<Failure> failures_;
  int64_t unlisted_ = 0;
};

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_OBSTACLES_H_
