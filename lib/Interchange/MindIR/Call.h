// What the importer of one op sees of a node. Every accessor refuses what is missing or of the
// wrong kind, and the interpreter adds the node's op and name to any error.
#pragma once

#include "Common/Building.h"
#include "MindIR/Block.h"
#include "MindIR/Decoder.h"
#include "MindIR/Setting.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse::mindir {

class MindIRImporters;

class Call {
public:
  Call(Block &block, const Decoder &decoder, const MindIRImporters &ops, const ModelNode &node,
       llvm::ArrayRef<Value> arguments)
      : block_(block), decoder_(decoder), ops_(ops), node_(node), arguments_(arguments) {}

  /// Imports an op with this node's attributes, and other arguments.
  Value apply(std::string_view op, Block &block, llvm::ArrayRef<Value> arguments) const;

  std::string_view op() const { return node_.op; }
  /// The IR op of its row, so that one importer can serve many rows.
  Op mainOp() const;
  Block &block() const { return block_; }
  Builder &builder() const { return block_.builder(); }

  /// With the monad that ends those of an op with effects.
  llvm::ArrayRef<Value> arguments() const { return arguments_; }
  const Value &argument(std::size_t index) const;
  /// False for None and for a monad.
  bool has(std::size_t index) const;

  Expr tensor(std::size_t index) const { return block_.tensorOf(argument(index)); }
  Expr tensor(std::size_t index, DType dtype) const { return cast(tensor(index), dtype); }
  /// Null if it is not given.
  Expr optionalTensor(std::size_t index, DType dtype) const;
  /// Integers and bools become float32.
  Expr floats(std::size_t index) const;
  /// Refuses a rank outside those bounds.
  Expr tensorOfRank(std::size_t index, std::int64_t least, std::int64_t most = maxRank) const;
  /// The first argument if that is a tuple, else all of them; never none, and of one dtype.
  Exprs tensorList() const;
  /// Two arguments in the dtype that MindSpore promotes them to.
  std::pair<Expr, Expr> promoted(std::size_t first = 0, std::size_t second = 1) const;
  /// Refuses what is no weight or input.
  Variable variable(std::size_t index) const;

  /// The dtype that the file declares for the result; the old dialect declares none.
  DType resultDType(DType otherwise) const;

  /// The shape that the file declares for the result, unless it has open dims.
  std::optional<Shape> resultShape() const;

  Setting attribute(std::string_view name) const;
  /// Ops and releases differ on some names.
  Setting attribute(std::string_view name, std::string_view otherName) const;
  /// The argument if the node has that many, else the attribute: from 2.3 on, each release has
  /// turned the attributes of some more ops into trailing inputs.
  Setting setting(std::size_t index, std::string_view name) const;

private:
  Value known(const Value &value, std::string_view name) const;

  Block &block_;
  const Decoder &decoder_;
  const MindIRImporters &ops_;
  const ModelNode &node_;
  llvm::ArrayRef<Value> arguments_;
};

} // namespace gradfuse::mindir
