#ifndef POLYLOOM_CODEGEN_C_STATEMENT_H_
#define POLYLOOM_CODEGEN_C_STATEMENT_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "codegen/c/code.h"
#include "codegen/c/function.h"
#include "codegen/c/tasklet.h"
#include "sdfg/node.h"

namespace polyloom::c {

// Prints nodes, which are valid and free of library nodes, for one thread. A
// target with statements of its own overrides those.
class StatementPrinter {
 public:
  explicit StatementPrinter(Function& function)
      : function_(function), out_(function.out()) {}
  StatementPrinter(const StatementPrinter&) = delete;
  StatementPrinter& operator=(const StatementPrinter&) = delete;
  virtual ~StatementPrinter() = default;

  // Is also called for every node inside `node`, except in vector code.
  virtual void Print(const Node& node);

 protected:
  // `copies` are interleaved, one for each lane of a vector.
  virtual void DeclareLocal(ContainerId id, int64_t copies);

  // The locals and the body of `map`, in the current block.
  void PrintContents(const Map& map, const Lanes& lanes = {});

  // Takes the iterators of a box from a point's `number`, the last fastest.
  void DeclareIterators(absl::Span<const Dimension> box, SymInt number);

  Function& function() const { return function_; }
  // The iterators that are not variables: unrolled ones, and the vector's.
  const Bindings& bindings() const { return bindings_; }

 private:
  void PrintBody(const Body& body);
  void PrintScoped(const Body& body);
  void PrintInLanes(const Body& body, const Lanes& lanes);
  void PrintInLanes(const Branch& branch, const Lanes& lanes);
  void Visit(const Tasklet& tasklet);
  void Visit(const Loop& loop);
  void Visit(const While& loop);
  void Visit(const Branch& branch);
  void Visit(const Let& let);
  void Visit(const Prefetch& prefetch);
  void Visit(const Map& map, size_t level = 0);
  static void Visit(const Barrier& /*barrier*/) {}
  static void Visit(const Sync& /*sync*/) {}
  static void Visit(const LibraryNode& call);
  bool PrintSquare(const Map& map);
  void PrintIteration(const Map& map, const Lanes& lanes);
  void Bind(const Symbol& iterator, const SymInt& begin, const SymInt& step,
            absl::FunctionRef<void()> print);
  void Open(const Symbol& iterator, const SymInt& begin, const SymInt& end,
            int64_t step);

  Function& function_;
  Writer& out_;
  Bindings bindings_;
  bool is_guarded_ = false;  // Whether a branch on data is around.
};

// Declares `symbol` in the current block, with a value that is in its range.
void DeclareSymbol(Function& function, const Symbol& symbol, const Code& value);
void PrintLet(Function& function, const Let& let);

// Opens the block of `loop`, and leaves its body to the caller.
void OpenLoop(Function& function, const Loop& loop);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_STATEMENT_H_
