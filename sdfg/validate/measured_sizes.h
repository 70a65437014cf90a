#ifndef POLYLOOM_SDFG_VALIDATE_MEASURED_SIZES_H_
#define POLYLOOM_SDFG_VALIDATE_MEASURED_SIZES_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The sizes that the lets at the top level of a graph take from data. Memory
// is set aside before they are known, and so for their bounds.
class MeasuredSizes {
 public:
  explicit MeasuredSizes(const Sdfg& sdfg);

  bool AreUsedBy(const SymInt& size) const;

  // An upper bound that uses only the graph's own symbols.
  SymInt Most(const SymInt& size) const { return Bound(size, /*upper=*/true); }
  Shape Most(Shape shape) const;
  SymInt MostBytes(const Container& container) const;

 private:
  SymInt Bound(const SymInt& value, bool upper) const;
  SymInt Bound(const Atom& atom, bool upper) const;

  absl::flat_hash_map<std::string, Let> lets_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_VALIDATE_MEASURED_SIZES_H_
