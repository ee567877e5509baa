#pragma once

#include "Onnx/Model.h"
#include "Onnx/Ops/Families.h"
#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

#include <llvm/ADT/DenseMap.h>

#include <exception>
#include <set>

namespace gradfuse::onnx {

inline constexpr std::int64_t oldestOpset = 7;
inline constexpr std::int64_t newestOpset = 29;

/// Stops an import at an op that cannot be imported, so that all such ops can be named together.
class UnsupportedOp : public std::exception {};

class OnnxImporters {
public:
  OnnxImporters();

  /// Null if no row fits the node's op and domain.
  const OpRow *find(const ModelNode &node) const;
  /// Sorted by name.
  std::vector<SupportedOp> support() const;

  /// Visits the nodes of a graph and of the functions that it calls, and adds those to `called`.
  /// `visit` may give the node a function.
  void walkCalls(const ModelGraph &root, const Model &model, std::set<const Function *> &called,
                 llvm::function_ref<void(const ModelNode &)> visit) const;

  std::vector<ModelOutline::OpCount> countOps(const Model &model) const;
  /// Names each op of the model that has no row, with a count and one node.
  [[noreturn]] void refuseUnsupportedOps(const Model &model) const;

private:
  llvm::DenseMap<llvm::StringRef, OpRow> rows_;
};

} // namespace gradfuse::onnx
