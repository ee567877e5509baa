// The table of ATen ops. Each family has a file in Ops/, which lists its rows.
//
// A row serves every overload of its ops, their in-place forms (`add_`) and the copies of views
// (`slice_copy`). Its importer builds IR for one node, as in `return exp(call.input());`. Each
// result is then cast to its declared type, and may gain or lose axes of size 1.
#pragma once

#include "Torch/Call.h"
#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

namespace gradfuse::torch {

/// One that is null or left off cannot be read by later nodes.
struct Results : Exprs {
  Results() = default;
  Results(Expr only) : Exprs{only} {}
  Results(Exprs all) : Exprs(std::move(all)) {}
  Results(std::initializer_list<Expr> all) : Exprs(all) {}
};

/// Whether the results share memory with the first argument.
enum class Sharing : std::uint8_t {
  Never,
  View,
  /// A view, unless PyTorch has had to copy.
  IfPossible,
  /// The importer binds the results itself, and gives none.
  Custom,
};

struct OpRow {
  /// Separated by spaces.
  std::string_view names;
  Results (*import)(const Call &call);
  /// The IR op that does the main work, for `gradfuse inspect --ops`.
  Op mainOp;
  Sharing sharing = Sharing::Never;
};
using OpRows = std::vector<OpRow>;

OpRows activationOps();
OpRows controlFlowOps();
OpRows convolutionOps();
OpRows creationOps();
OpRows elementwiseOps();
OpRows gradientOps();
OpRows indexingOps();
OpRows lossOps();
OpRows matrixOps();
OpRows movementOps();
OpRows normalizationOps();
OpRows poolingOps();
OpRows randomOps();
OpRows recurrentOps();
OpRows reductionOps();
OpRows resamplingOps();
OpRows sortingOps();
OpRows viewOps();

class TorchImporters {
public:
  struct Match {
    /// Its `names` is the one name that matched.
    OpRow row;
    bool isInPlace = false;
  };

  TorchImporters();

  std::optional<Match> find(std::string_view op) const;
  /// Sorted by name.
  std::vector<SupportedOp> support() const;
  /// Leaves out arithmetic on sizes, whose results the file declares.
  std::vector<ModelOutline::OpCount> countOps(const Program &program) const;
  /// Names each op of the program that has no row, with a count and one node.
  void requireSupport(const Program &program) const;

private:
  llvm::StringMap<OpRow> rows_;
};

} // namespace gradfuse::torch
