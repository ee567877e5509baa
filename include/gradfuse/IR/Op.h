// The ops, and the table that says what each one is. The .def files give their semantics.
#pragma once

#include "gradfuse/IR/Attrs.h"
#include "gradfuse/IR/Name.h"

#include <vector>

namespace gradfuse {

class Builder;
class Expr;
class Graph;

enum class Op : std::uint16_t {
#define GRADFUSE_OP(name) name,
#include "gradfuse/IR/Ops/All.def"
#undef GRADFUSE_OP
};

/// A nested graph. It is fully typed and never changes, so that copies of a node can share it.
struct Region {
  Region() = default;
  template <class G> Region(std::shared_ptr<G> body) : graph(std::move(body)) {}

  const Graph *get() const { return graph.get(); }
  const Graph &operator*() const { return *graph; }
  const Graph *operator->() const { return get(); }
  explicit operator bool() const { return graph != nullptr; }
  /// Whether they share their graph, wherever its nodes came from.
  bool operator==(const Region &other) const { return graph == other.graph; }

  std::shared_ptr<const Graph> graph;
  /// If set, the location of each node. So equal fused kernels can share one graph.
  std::shared_ptr<const std::vector<Location>> locations;
};

/// What a node computes, apart from where it stands in a graph.
struct Operation {
  Op op = Op::Constant;
  Attrs attrs{};
  std::vector<Region> regions{};
};

/// Result `result` lives in the buffer of operand `operand`, and overwrites it.
struct Ref {
  std::size_t result;
  std::size_t operand;
};
using Refs = llvm::SmallVector<Ref, 2>;

enum class OpKind : std::uint8_t {
  Constant,
  Elementwise, ///< Each result element depends on the same element of the broadcast operands.
  Reduction,   ///< Has `axes` and `keep_dims`.
  View,
  Contraction, ///< Matrix products and convolutions.
  Control,     ///< Has regions.
  Other,
};

using Exprs = llvm::SmallVector<Expr, 2>;

/// Gives each result's dtype and shape, in the default layout, or refuses the operands.
using TypeRule = Types (*)(const Operation &operation, llvm::ArrayRef<Type> operands);
/// Builds a composite op from other ops, on operands in the default layout.
using Expansion = Exprs (*)(Builder &build, const Attrs &attrs, llvm::ArrayRef<Expr> operands);

struct OpInfo {
  static constexpr std::size_t anyCount = SIZE_MAX;
  struct Arity {
    constexpr Arity(std::size_t exactly) : least(exactly), most(exactly) {}
    constexpr Arity(std::size_t from, std::size_t to) : least(from), most(to) {}
    std::size_t least, most;
  };

  Op op;
  OpKind kind;
  Arity operands;
  TypeRule infer;
  /// The attributes that it may have, besides those of any op. Unused slots are null.
  std::array<const AttrSpec *, 8> attrs{};
  /// Set for a composite op.
  Expansion expand = nullptr;
  std::size_t results = 1;
  /// Replaces `results` where their number varies.
  std::size_t (*countResults)(const Operation &operation, std::size_t operands) = nullptr;
  Refs (*refs)(const Operation &operation, std::size_t operands) = nullptr;
};

const OpInfo &opInfo(Op op);
llvm::ArrayRef<Op> allOps();
std::string_view opName(Op op);
std::optional<Op> parseOp(std::string_view name);
/// The attribute of that name that `op` may have, or null.
const AttrSpec *findAttr(Op op, std::string_view name);

std::size_t resultCount(const Operation &operation, std::size_t operands);
Refs refsOf(const Operation &operation, std::size_t operands);
/// Checks the number of operands and applies the op's type rule. Errors name the op.
Types inferTypes(const Operation &operation, llvm::ArrayRef<Type> operands);

inline bool isComposite(Op op) { return opInfo(op).expand != nullptr; }
/// Whether the op draws new numbers in each step.
constexpr bool isRandom(Op op) { return op == Op::Dropout || op == Op::RandomUniform; }
constexpr bool isAttention(Op op) { return op == Op::Attention || op == Op::AttentionGrad; }
constexpr bool isCollective(Op op) { return op == Op::AllReduce || op == Op::Broadcast; }
/// Whether the one result shares the buffer of the first operand, with no launch.
bool isView(const Operation &operation);

} // namespace gradfuse
