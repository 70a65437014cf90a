#include "tests/gpu_mapping/testing.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/pipeline.h"
#include "passes/gpu/kernel.h"
#include "passes/testing.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

bool Has(const Node& node, Schedule schedule) {
  const Map* map = node.As<Map>();
  return map != nullptr && std::ranges::count(map->dimensions, schedule,
                                              &Dimension::schedule) > 0;
}

enum class Level : uint8_t { kHost, kBlock, kThread };

void ExpectForm(const Sdfg& sdfg, const Body& body, Level level) {
  for (const Node& node : body) {
    SCOPED_TRACE(Heading(sdfg, node));
    Level inside = level;
    if (Has(node, Schedule::kGrid)) {
      EXPECT_EQ(level, Level::kHost);
      inside = Level::kBlock;
    } else if (Has(node, Schedule::kThread)) {
      EXPECT_EQ(level, Level::kBlock);
      EXPECT_LE(CountOf(node.As<Map>()->dimensions).Bounds().max, 1024);
      inside = Level::kThread;
    } else if (node.As<Barrier>() != nullptr) {
      EXPECT_EQ(level, Level::kBlock);
    } else if (node.As<Tasklet>() != nullptr || node.As<Map>() != nullptr) {
      EXPECT_EQ(level, Level::kThread);
    }
    for (const Body* each : BodiesOf(node)) ExpectForm(sdfg, *each, inside);
  }
}

// A race between threads makes this graph compute something else.
Sdfg Backwards(Sdfg sdfg) {
  for (Node& root : sdfg.body) {
    EditEachNode(root, [](Node& node) {
      if (!Has(node, Schedule::kGrid) && !Has(node, Schedule::kThread)) return;
      Map& map = *node.As<Map>();
      Bindings mirror;
      for (const Dimension& each : map.dimensions) {
        mirror[each.iterator.name] = each.end - 1 - each.iterator;
      }
      map.body = Substituted(std::move(map.body), mirror);
    });
  }
  return sdfg;
}

absl::StatusOr<std::vector<Array>> Run(const Sdfg& sdfg, Bindings sizes) {
  for (const Symbol& symbol : sdfg.symbols) {
    sizes.try_emplace(symbol.name, Typical(symbol));
  }
  std::vector<Array> inputs;
  for (const ContainerId id : sdfg.Inputs()) {
    std::vector<int64_t> shape;
    for (const SymInt& size : sdfg[id].shape) {
      shape.push_back(*Substitute(size, sizes).AsConstant());
    }
    inputs.push_back(RandomArray(sdfg[id].dtype, shape, inputs.size()));
  }
  ASSIGN_OR_RETURN(std::vector<Array> results,
                   Interpret(sdfg, absl::MakeSpan(inputs), sizes));
  results.insert(results.end(), inputs.begin(), inputs.end());
  return results;
}

}  // namespace

Mapping Mapped(std::string_view text, const Trial& trial) {
  const Sdfg original = Parse(text);
  Mapping mapping;
  const auto note = [&](const Remark& remark) {
    mapping.remarks.push_back(remark.ToString());
  };
  const absl::StatusOr<Sdfg> mapped =
      RunPipeline(original, {.optimize = trial.optimize,
                             .float_mode = trial.float_mode,
                             .gpu = trial.target,
                             .remark = note,
                             .wants_all_remarks = trial.wants_all_remarks});
  CHECK_OK(mapped);
  const Sdfg& sdfg = *mapped;

  mapping.text = ToText(sdfg);
  SCOPED_TRACE(mapping.text);
  ExpectForm(sdfg, sdfg.body, Level::kHost);
  for (const Node& root : sdfg.body) {
    ForEachNode(root, [&](const Node& node) {
      mapping.kernels += IsKernel(node) ? 1 : 0;
      mapping.barriers += node.As<Barrier>() != nullptr ? 1 : 0;
    });
  }
  std::vector<Bindings> runs = trial.sizes;
  if (trial.runs_typical_sizes) runs.emplace_back();
  for (const Bindings& sizes : runs) {
    const auto expected = Run(original, sizes);
    EXPECT_EQ(expected.ok(), !trial.raises_fault) << expected.status();
    for (const Sdfg& graph : {sdfg, Backwards(sdfg)}) {
      const auto actual = Run(graph, sizes);
      EXPECT_EQ(actual.status(), expected.status());
      if (!actual.ok() || !expected.ok()) return mapping;
      EXPECT_TRUE(AllClose(*actual, *expected, trial.tolerance));
    }
  }
  return mapping;
}

}  // namespace polyloom::gpu
