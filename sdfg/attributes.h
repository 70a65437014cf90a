#ifndef POLYLOOM_SDFG_ATTRIBUTES_H_
#define POLYLOOM_SDFG_ATTRIBUTES_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/array.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

class Sdfg;

// An immutable graph inside an attribute. Compares by content.
class Subgraph {
 public:
  explicit Subgraph(Sdfg sdfg);

  const Sdfg& sdfg() const { return *sdfg_; }
  bool operator==(const Subgraph& other) const;

 private:
  std::shared_ptr<const Sdfg> sdfg_;
};

// An int, float, string, tensor, subgraph or symbolic size, or a list of one
// of these.
using Attribute =
    std::variant<int64_t, double, std::string, Array, Subgraph, SymInt,
                 std::vector<int64_t>, std::vector<double>,
                 std::vector<std::string>, std::vector<Array>,
                 std::vector<Subgraph>, std::vector<SymInt>>;

// "int", "float", "string", "tensor", "subgraph" or "size", with an "s" for a
// list.
std::string_view KindName(const Attribute& attribute);

// The named, typed parameters of a library node, ordered by name.
class Attributes {
 public:
  using Entries = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Entries::value_type> entries)
      : entries_(entries) {}

  // Replaces an earlier value of any kind.
  Attributes& Set(std::string name, Attribute value);
  bool Has(std::string_view name) const { return entries_.contains(name); }
  // Returns whether there was one.
  bool Remove(std::string_view name);

  // Fails, naming the attribute, if it is missing or of another kind.
  template <typename T>
  absl::StatusOr<T> Get(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) return Missing(name);
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    return WrongKind(name, kKind<T>);
  }

  // The same, except that a missing attribute gives `fallback`.
  template <typename T>
  absl::StatusOr<T> GetOr(std::string_view name, T fallback) const {
    if (!Has(name)) return fallback;
    return Get<T>(name);
  }

  const Entries& entries() const { return entries_; }

  // Floats compare by their bits.
  bool operator==(const Attributes& other) const;

 private:
  template <typename T, size_t kIndex = 0>
  static consteval size_t FindKind() {
    if constexpr (std::is_same_v<
                      T, std::variant_alternative_t<kIndex, Attribute>>) {
      return kIndex;
    } else {
      return FindKind<T, kIndex + 1>();
    }
  }
  template <typename T>
  static constexpr size_t kKind = FindKind<T>();

  static absl::Status Missing(std::string_view name);
  absl::Status WrongKind(std::string_view name, size_t wanted) const;

  Entries entries_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_ATTRIBUTES_H_
