#include "frontends/c/shape_arrays.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontends/c/delinearize.h"
#include "frontends/c/domain.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using Use = Parameters::Use;
using Editor =
    absl::FunctionRef<void(Memlet&, const Domain&, const SourceLocation&)>;

void EditAccesses(Body& body, Domain domain, Editor edit) {
  for (Node& node : body) {
    const auto edit_reads = [&](Scalar& value) {
      value = Rewrite(value, [&](const Scalar& part) {
        if (part.op() != ScalarOp::kRead) return part;
        Memlet memlet = part.memlet();
        edit(memlet, domain, node.location);
        return Scalar::Read(std::move(memlet), part.dtype());
      });
    };
    if (auto* tasklet = node.As<Tasklet>()) {
      edit_reads(tasklet->value);
      edit(tasklet->output, domain, node.location);
    } else if (auto* loop = node.As<Loop>()) {
      EditAccesses(loop->body, domain.Inside(*loop), edit);
    } else if (auto* let = node.As<Let>()) {
      edit_reads(let->value);
      domain = domain.After(*let);
    } else if (auto* branch = node.As<Branch>()) {
      const Scalar& condition = branch->condition;
      edit_reads(branch->condition);
      EditAccesses(branch->then_body, domain.Where(condition, true), edit);
      EditAccesses(branch->else_body, domain.Where(condition, false), edit);
    }
  }
}

// The greatest of `values` and 0, without those that another always exceeds.
SymInt Largest(const std::vector<SymInt>& values) {
  std::vector<SymInt> kept = {0};
  const auto covers = [](const SymInt& a, const SymInt& b) {
    return (a - b).Bounds().min >= 0;
  };
  for (const SymInt& value : values) {
    if (std::ranges::any_of(kept,
                            [&](auto& old) { return covers(old, value); })) {
      continue;
    }
    std::erase_if(kept, [&](const SymInt& old) { return covers(value, old); });
    kept.push_back(value);
  }
  SymInt largest = kept.front();
  for (const SymInt& value : kept) largest = Max(largest, value);
  return largest;
}

struct Mentions {
  std::vector<ArrayAccess> accesses;
  std::vector<SourceLocation> locations;  // Of each access.
};

// Each axis is as long as the accesses need. Returns the first column.
absl::StatusOr<SymInt> ShapeRows(const Variable& variable, Mentions& array,
                                 Shape& shape, Parameters& parameters,
                                 Assumptions& assumptions) {
  std::vector<SymInt> first_columns;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<SymInt> ends;
    for (size_t i = 0; auto& [subscripts, domain] : array.accesses) {
      const std::optional<SymInt> affine =
          parameters.Affine(subscripts[axis], domain);
      const SourceLocation& location = array.locations[i++];
      if (!affine || !assumptions.Require(subscripts[axis], domain)) {
        return At(location.ToString(),
                  Unsupported("a subscript of ", variable.Name(),
                              affine ? " is negative"
                                     : " is not affine in the loop counters"));
      }
      parameters.NoteUse(subscripts[axis], Use::kOffset);
      if (!domain.empty()) {
        ends.push_back(domain.Greatest(subscripts[axis]) + 1);
        if (axis + 1 == shape.size())
          first_columns.push_back(domain.Least(subscripts[axis]));
      }
      subscripts[axis] = *affine;
    }
    shape[axis] = Largest(ends);
  }
  SymInt first = shape.back();
  for (const SymInt& column : first_columns) first = Min(first, column);
  return first;
}

// Returns the origin.
absl::StatusOr<SymInt> ShapeArray(const Variable& variable, Mentions& array,
                                  Shape& shape, Parameters& parameters,
                                  Assumptions& assumptions) {
  Rows rows = {Shape(shape.begin() + 1, shape.end())};
  if (shape.size() == 1) rows = Delinearize(array.accesses);
  for (const SymInt& size : rows.sizes) {
    parameters.NoteUse(size, Use::kSize);
    if (!assumptions.Require(size, {})) {
      return At(array.locations[0].ToString(),
                Unsupported(variable.text, " has rows of negative size"));
    }
  }

  // A pointer may have elements before it, as a grid with a halo does.
  std::vector<SymInt> before;
  for (const auto& [subscripts, domain] : array.accesses) {
    const SymInt least = domain.Least(subscripts[0]);
    if (!domain.empty() && least.Bounds().max <= 0) before.push_back(-least);
  }
  const SymInt shift = Largest(before);

  std::vector<SymInt> ends;
  for (size_t i = 0; i < array.accesses.size(); ++i) {
    auto& [subscripts, domain] = array.accesses[i];
    const auto refuse = [&](const char* reason) {
      return At(array.locations[i].ToString(),
                Unsupported("a subscript of ", variable.text, reason));
    };
    subscripts[0] = subscripts[0] + shift;
    for (size_t axis = 0; axis < subscripts.size(); ++axis) {
      SymInt& subscript = subscripts[axis];
      parameters.NoteUse(subscript, Use::kOffset);
      const std::optional<SymInt> affine = parameters.Affine(subscript, domain);
      if (!affine) return refuse(" is not affine in the loop counters");
      if (!assumptions.Require(subscript, domain) ||
          (axis > 0 && !assumptions.Require(
                           rows.sizes[axis - 1] - 1 - subscript, domain))) {
        return refuse(" may leave its row");
      }
      if (axis > 0)
        parameters.NoteLikely(rows.sizes[axis - 1] - 1 -
                              domain.Greatest(subscript));
      subscript = *affine;
    }
    if (!domain.empty()) ends.push_back(domain.Greatest(subscripts[0]) + 1);
  }
  if (variable.declared_size && rows.sizes.size() == variable.rows.size()) {
    for (const SymInt& end : ends) {
      parameters.NoteLikely(*variable.declared_size - end);
    }
  }
  shape = rows.sizes;
  shape.insert(shape.begin(), Largest(ends));
  return rows.origin - shift * Product(rows.sizes);
}

}  // namespace

absl::StatusOr<std::vector<SymInt>> ShapeArrays(Draft& draft,
                                                Parameters& parameters) {
  Sdfg& sdfg = draft.sdfg;
  std::vector<Mentions> arrays(sdfg.containers().size());
  EditAccesses(sdfg.body, {},
               [&](Memlet& memlet, const Domain& domain,
                   const SourceLocation& location) {
                 Mentions& array =
                     arrays[static_cast<size_t>(memlet.container)];
                 array.accesses.push_back({memlet.subscripts, domain});
                 array.locations.push_back(location);
               });
  std::vector<SymInt> origins(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    Shape& shape = sdfg[static_cast<ContainerId>(i)].shape;
    if (shape.empty() || arrays[i].accesses.empty()) continue;
    const Variable& variable = *draft.variables[i];
    ASSIGN_OR_RETURN(
        origins[i],
        (variable.tables.empty() ? ShapeArray : ShapeRows)(
            variable, arrays[i], shape, parameters, draft.assumptions));
  }
  std::vector<size_t> done(arrays.size());
  EditAccesses(sdfg.body, {},
               [&](Memlet& memlet, const Domain&, const SourceLocation&) {
                 const auto i = static_cast<size_t>(memlet.container);
                 memlet.subscripts = arrays[i].accesses[done[i]++].subscripts;
               });
  return origins;
}

void BoundWorkArrays(Draft& draft, const std::vector<bool>& is_scratch) {
  for (size_t i = 0; i < is_scratch.size(); ++i) {
    const Variable* variable = draft.variables[i];
    if (!is_scratch[i] || variable == nullptr || !variable->declared_size) {
      continue;
    }
    Shape& shape = draft.sdfg[static_cast<ContainerId>(i)].shape;
    if (shape.size() == variable->rows.size() + 1 &&
        draft.assumptions.Require(*variable->declared_size - shape[0], {})) {
      shape[0] = Min(shape[0], *variable->declared_size);
    }
  }
}

}  // namespace polyloom::c_frontend
