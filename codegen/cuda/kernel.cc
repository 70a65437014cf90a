#include "codegen/cuda/kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/index.h"
#include "codegen/c/statement.h"
#include "codegen/cuda/address.h"
#include "codegen/cuda/async_copies.h"
#include "codegen/cuda/tensor_cores.h"
#include "codegen/cuda/warp.h"
#include "sdfg/traverse.h"
#include "targets/gpu.h"

namespace polyloom::cuda {
namespace {

constexpr int64_t kAlignment = 16;
// Those of a pl_ring, which come first in shared memory.
constexpr int64_t kRingBytes = 128;
// No memory holds the results of more tiles that a loader fills. Their threads
// have no register to spare for a longer counter.
constexpr int64_t kMostTiles = int64_t{1} << 30;

bool StartsWith(const Node& node, Schedule schedule) {
  const Map* map = node.As<Map>();
  return map != nullptr && !map->dimensions.empty() &&
         map->dimensions.front().schedule == schedule;
}

// Puts `local` behind `end`, and returns its offset. The swizzle acts on
// addresses, and repeats after 1,024 bytes.
int64_t Place(const Container& local, int64_t& end) {
  const int64_t offset = RoundUp(
      end, local.layout.storage == Storage::kSwizzled ? 1024 : kAlignment);
  end =
      offset + RoundUp(local.ByteCount().AsConstant().value_or(0), kAlignment);
  return offset;
}

bool Has(const Node& node, Schedule schedule) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) {
    found = found || StartsWith(inner, schedule);
  });
  return found;
}

// The number of points in the box of `map`.
SymInt PointsOf(const Map& map) {
  SymInt points = 1;
  for (const Dimension& dimension : map.dimensions) {
    points = points * Max(dimension.extent(), 0);
  }
  return points;
}

int64_t ThreadsOf(const Map& map) {
  return PointsOf(map).AsConstant().value_or(Interval::kNoMax);
}

bool HasBarrier(const Node& node) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) {
    found = found || inner.As<Barrier>() != nullptr;
  });
  return found;
}

// The first step of a kernel, if it touches no memory but to prefetch it. It
// needs nothing of the kernel before, so the wait for that one follows it.
const Node* PrefetchStep(const Node& kernel) {
  if (!IsKernel(kernel) || kernel.As<Map>()->body.empty()) return nullptr;
  const Node& first = kernel.As<Map>()->body.front();
  return IsThreadMap(first) && OnlyPrefetches(first) ? &first : nullptr;
}

class KernelPrinter : public c::StatementPrinter {
 public:
  KernelPrinter(c::Function& function, const Node& root)
      : StatementPrinter(function),
        shape_(ShapeOf(function.sdfg(), root)),
        prefetch_step_(PrefetchStep(root)),
        out_(function.out()),
        is_short_of_registers_(Has(root, Schedule::kGroupMatrix)),
        shared_end_(shape_.has_loader ? kRingBytes : 0),
        tensor_cores_(function),
        copies_(function) {
    if (shape_.has_loader) copies_.DeclareRing();
    if (prefetch_step_ == nullptr) out_.Line("pl_take_turn();");
  }

  const std::vector<TensorMap>& tensor_maps() const {
    return copies_.tensor_maps();
  }

  void PrintGrid(const Map& map, int64_t most_blocks) {
    const int64_t blocks =
        std::min(shape_.blocks.Bounds().max,
                 shape_.has_loader ? kMostTiles : Interval::kNoMax);
    const Symbol block = {"block#", {0, std::max<int64_t>(blocks, 1) - 1}};
    const bool loops = blocks > most_blocks || shape_.has_loader;
    if (loops) {
      const c::Code end = c::PrintIndex(function(), shape_.blocks);
      const std::string name = function().DeclareIterator(block);
      out_.Open("for (", shape_.has_loader ? "int32_t " : "int64_t ", name,
                " = blockIdx.x; ", name, " < ", end, "; ", name,
                " += gridDim.x)");
    } else {
      c::DeclareSymbol(function(), block, {"blockIdx.x"});
    }
    DeclareIterators(map.dimensions, block);
    PrintContents(map);
    if (!loops) return;
    // The next block's work reuses the shared memory.
    if (shape_.shared_bytes > 0 && !shape_.has_loader) {
      out_.Line("__syncthreads();");
    }
    out_.Close();
  }

  void Print(const Node& node) override {
    const Map* map = node.As<Map>();
    if (node.As<Barrier>() != nullptr) return out_.Line("__syncthreads();");
    if (&node == prefetch_step_) {
      PrintThreads(*map);
      return out_.Line("pl_take_turn();");
    }
    if (IsThreadMap(node)) {
      return shape_.has_loader && ThreadsOf(*map) == shape_.threads
                 ? PrintRoles(*map)
                 : PrintThreads(*map);
    }
    if (node.As<Loop>() != nullptr && Has(node, Schedule::kGroupMatrix)) {
      out_.Line("#pragma unroll 1");  // Or the descriptors spill.
    }
    if (map != nullptr && !map->dimensions.empty() &&
        map->dimensions.front().schedule == Schedule::kVector) {
      return PrintWideCopy(*map);
    }
    if (StartsWith(node, Schedule::kMatrix) ||
        StartsWith(node, Schedule::kGroupMatrix)) {
      return tensor_cores_.PrintProduct(*map, thread_, bindings());
    }
    if (StartsWith(node, Schedule::kAsync) ||
        StartsWith(node, Schedule::kBulk)) {
      return copies_.PrintCopy(*map, bindings());
    }
    if (const auto* sync = node.As<Sync>()) {
      return sync->kind == Sync::Kind::kProducts
                 ? tensor_cores_.PrintWait(Typical(sync->value))
                 : copies_.PrintSync(*sync);
    }
    if (const auto* tasklet = node.As<Tasklet>();
        tasklet && IsShuffle(*tasklet)) {
      return PrintShuffle(Substitute(*tasklet, bindings()));
    }
    if (!warp_) return StatementPrinter::Print(node);
    if (const auto* tasklet = node.As<Tasklet>()) {
      const Tasklet bound = Substitute(*tasklet, bindings());
      if (warp_->IsReduction(bound)) return warp_->PrintReduction(bound);
    }
    warp_->Note(node);
    if (Warp::StaysTogether(node)) return StatementPrinter::Print(node);
    std::optional<Warp> warp = std::exchange(warp_, std::nullopt);
    StatementPrinter::Print(node);
    warp_ = std::move(warp);
  }

 private:
  void DeclareLocal(ContainerId id, int64_t /*copies*/) override {
    const Container& local = function().sdfg()[id];
    const std::string type = function().prelude().TypeName({local.dtype});
    const std::string name = function().NameOf(id);
    if (IsPrivate(local)) {
      const int64_t size = Product(local.shape).AsConstant().value_or(0);
      return out_.Line("alignas(", kAlignment, ") ", type, " ", name, "[",
                       std::max<int64_t>(size, 1), "];");
    }
    const auto [entry, is_new] = shared_offsets_.try_emplace(id);
    if (is_new) entry->second = Place(local, shared_end_);
    if (local.layout.storage == Storage::kSwizzled) {
      return out_.Line("const pl_swizzled<", type, ", ", LineBytesOf(local),
                       "> ", name, " = {(", type, "*)(pl_shared + ",
                       entry->second, ")};");
    }
    out_.Line(type, "* const ", name, " = (", type, "*)(pl_shared + ",
              entry->second, ");");
  }

  // After a shuffle, ptxas knows that the lanes of a warp have one role.
  void PrintRoles(const Map& map) {
    out_.Open();
    c::DeclareSymbol(function(), map.dimensions[0].iterator,
                     {"__shfl_sync(0xffffffffu, threadIdx.x / 32, 0)"});
    c::DeclareSymbol(function(), map.dimensions[1].iterator,
                     {"pl_rank_of_lane()"});
    present_threads_ -= kWarpSize;
    PrintContents(map);
    present_threads_ += kWarpSize;
    out_.Close();
  }

  void PrintThreads(const Map& map) {
    const int64_t threads = ThreadsOf(map);
    if (threads == 0) return;
    if (threads < present_threads_) {
      out_.Open("if (threadIdx.x < ", threads, ")");
    } else {
      out_.Open();
    }
    const Symbol thread = {"thread#", {0, threads - 1}};
    c::DeclareSymbol(function(), thread,
                     {is_short_of_registers_ ? "pl_thread()" : "threadIdx.x"});
    DeclareIterators(map.dimensions, thread);
    thread_ = map.dimensions.back().iterator;
    if (map.dimensions.front().schedule == Schedule::kWarp) {
      warp_.emplace(function(), map.dimensions.back());
    }
    PrintContents(map);
    warp_.reset();
    out_.Close();
  }

  bool IsShuffle(const Tasklet& tasklet) const {
    if (tasklet.value.op() != ScalarOp::kRead) return false;
    const Memlet& read = tasklet.value.memlet();
    return function().sdfg()[read.container].layout.storage ==
               Storage::kPerThread &&
           read.subscripts.front() != 0;
  }

  void PrintShuffle(const Tasklet& copy) {
    Memlet own = copy.value.memlet();
    const SymInt lane =
        Mod(std::exchange(own.subscripts.front(), 0), kWarpSize);
    const DType dtype = copy.value.dtype();
    const c::Code shuffled = c::Call(
        "__shfl_sync", {{"0xffffffffu"},
                        c::PrintScalar(function(), Scalar::Read(own, dtype)),
                        c::PrintIndex(function(), lane)});
    c::PrintWrite(function(), copy.output, {shuffled, {dtype}});
  }

  void PrintWideCopy(const Map& map) {
    const Dimension& lanes = map.dimensions.front();
    const Tasklet first =
        Substitute(Substitute(std::get<Tasklet>(map.body.front().content),
                              {{lanes.iterator.name, lanes.begin}}),
                   bindings());
    const std::string type = absl::StrCat(
        "pl_vector<", function().prelude().TypeName({first.value.dtype()}),
        ", ", lanes.extent(), ">");
    const std::string to = PrintAddress(function(), first.output);
    out_.Line("*(", type, "*)", to, " = *(const ", type, "*)",
              PrintAddress(function(), first.value.memlet()), ";");
  }

  const KernelShape shape_;
  const Node* const prefetch_step_;
  c::Writer& out_;
  bool is_short_of_registers_;
  absl::flat_hash_map<ContainerId, int64_t> shared_offsets_;
  int64_t shared_end_;
  TensorCores tensor_cores_;
  AsyncCopies copies_;
  Symbol thread_;
  int64_t present_threads_ = shape_.threads;  // At the statement.
  // Set where all lanes of a warp are sure to run the same statement.
  std::optional<Warp> warp_;
};

}  // namespace

bool IsKernel(const Node& node) { return StartsWith(node, Schedule::kGrid); }

bool IsThreadMap(const Node& node) {
  return StartsWith(node, Schedule::kWarp) ||
         StartsWith(node, Schedule::kThread);
}

bool IsPrivate(const Container& container) {
  return container.role == Role::kLocal && !IsShared(container.layout.storage);
}

KernelShape ShapeOf(const Sdfg& sdfg, const Node& node) {
  KernelShape shape;
  if (IsKernel(node)) shape.blocks = PointsOf(*node.As<Map>());
  shape.has_loader = Has(node, Schedule::kBulk);
  shape.is_specific = Has(node, Schedule::kGroupMatrix);
  if (shape.has_loader) shape.shared_bytes = kRingBytes;
  ForEachNode(node, [&](const Node& inner) {
    const Map* map = inner.As<Map>();
    if (map == nullptr) return;
    if (IsThreadMap(inner)) {
      shape.threads = std::max(shape.threads, ThreadsOf(*map));
    }
    for (const ContainerId id : map->locals) {
      Place(sdfg[id],
            IsPrivate(sdfg[id]) ? shape.local_bytes : shape.shared_bytes);
    }
  });
  return shape;
}

PrintedKernel PrintKernel(c::Function& function, const Node& node,
                          int64_t most_blocks) {
  KernelPrinter printer(function, node);
  if (IsKernel(node)) {
    printer.PrintGrid(*node.As<Map>(), most_blocks);
  } else {
    printer.Print(node);
  }
  const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
  const std::vector<ContainerId> read = ContainersOf(node, Access::kRead);
  // A restrict pointer promises that a barrier changes nothing behind it.
  const char* if_written = HasBarrier(node) ? "* " : "* __restrict__ ";
  std::vector<std::string> parameters;
  parameters.reserve(printer.tensor_maps().size());
  for (size_t i = 0; i < printer.tensor_maps().size(); ++i) {
    parameters.push_back(
        absl::StrCat("\n    const __grid_constant__ pl_tensor_map pl_map_", i));
  }
  for (const ContainerId id : function.free_containers()) {
    const bool is_written = std::ranges::count(written, id) > 0;
    // A loop that tests a fault has to see another thread raise it.
    const bool is_polled = is_written && std::ranges::count(read, id) > 0 &&
                           function.sdfg()[id].role == Role::kFault;
    const char* if_read = function.sdfg()[id].role == Role::kConstant
                              ? "* __restrict__ "
                              : "* PL_UNCHANGED ";
    parameters.push_back(absl::StrCat(
        "\n    ", is_polled ? "volatile " : "", is_written ? "" : "const ",
        function.prelude().TypeName({function.sdfg()[id].dtype}),
        is_polled    ? "* "
        : is_written ? if_written
                     : if_read,
        function.NameOf(id)));
  }
  for (const Symbol& symbol : function.free_symbols()) {
    parameters.push_back(absl::StrCat("\n    ", function.TypeOf(symbol), " ",
                                      function.NameOf(symbol)));
  }
  return {absl::StrCat("(", absl::StrJoin(parameters, ","), ") {\n",
                       function.out().text(), "}\n\n"),
          printer.tensor_maps()};
}

}  // namespace polyloom::cuda
