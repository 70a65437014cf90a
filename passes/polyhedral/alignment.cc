#include "passes/polyhedral/alignment.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"
#include "sdfg/traverse.h"

namespace polyloom {

absl::StatusOr<std::optional<DimensionPairs>> AlignedDimensions(
    const Nest& earlier, const Nest& later) {
  return WithIsl(
      [&](IslContext& isl) -> absl::StatusOr<std::optional<DimensionPairs>> {
        const std::array nests = {earlier, later};
        std::vector<Dependence> dependences =
            FindDependences(isl, nests, Domains(isl, nests));
        std::erase_if(dependences, [](const Dependence& dependence) {
          return dependence.source == dependence.sink;
        });
        if (dependences.empty()) return std::nullopt;

        DimensionPairs aligned;
        for (int a = 0; a < std::ssize(earlier.dimensions); ++a) {
          for (int b = 0; b < std::ssize(later.dimensions); ++b) {
            const auto keeps_equal = [&](const Dependence& dependence) {
              return KeepsEqual(dependence.pairs, a, b);
            };
            if (earlier.dimensions[a].end == later.dimensions[b].end &&
                std::ranges::all_of(dependences, keeps_equal)) {
              aligned.emplace_back(earlier.dimensions[a], later.dimensions[b]);
            }
          }
        }
        return aligned;
      });
}

absl::StatusOr<Nest> AlignToProducer(const Nest& producer, const Nest& consumer,
                                     const Memlet& read) {
  return WithIsl([&](IslContext& isl) -> absl::StatusOr<Nest> {
    const Dimensions kept = producer.Kept();
    const std::array nests = {Nest{kept, producer.tasklet}, consumer};
    const std::vector<isl::set> domains = Domains(isl, nests);
    bool exact = true;
    const isl::map written = AccessRelation(isl, nests[0], domains[0],
                                            producer.tasklet.output, &exact);
    const isl::map reader = written.apply_range(
        AccessRelation(isl, consumer, domains[1], read, &exact).reverse());
    const isl::set sizes = isl.ParameterRanges();
    if (!exact || !reader.is_bijective() ||
        !domains[0].intersect_params(sizes).is_subset(reader.domain()) ||
        !domains[1].intersect_params(sizes).is_subset(reader.range())) {
      return Unsupported("the consumer does not read each element once");
    }

    const isl::pw_multi_aff point = reader.as_pw_multi_aff();
    if (point.n_piece() != 1) {
      return Unsupported("the consumer's point is no one affine function");
    }
    Bindings iterators;
    point.foreach_piece([&](const isl::set&, const isl::multi_aff& function) {
      for (int i = 0; i < std::ssize(consumer.dimensions); ++i) {
        iterators[consumer.dimensions[i].iterator.name] =
            isl.Expression(function.at(i), kept);
      }
    });

    // isl has proved these subscripts equal, which the simplifier may not see.
    Nest aligned{kept, Substitute(consumer.tasklet, iterators),
                 consumer.location};
    ReplaceRead(
        aligned, Substitute(read, iterators),
        Scalar::Read({read.container, producer.tasklet.output.subscripts},
                     producer.tasklet.value.dtype()));
    return aligned;
  });
}

}  // namespace polyloom
