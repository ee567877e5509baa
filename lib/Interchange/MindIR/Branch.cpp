#include "MindIR/Branch.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {
namespace {

/// Whether both arms give the same constant or variable, which then need not pass through the If.
bool isCommonResult(const Value &a, const Value &b) {
  if (a.as<Variable>() && b.as<Variable>())
    return a.as<Variable>()->parameter.id() == b.as<Variable>()->parameter.id();
  return (a.isNone() && b.isNone()) || (a.literal() && a.literal() == b.literal());
}

std::vector<Variable> writtenByEither(const Block &a, const Block &b) {
  llvm::MapVector<std::uint32_t, Variable> all;
  for (const Block *arm : {&a, &b})
    for (const Variable variable : arm->written())
      all.insert({variable.parameter.id().index, variable});
  std::vector<Variable> variables;
  for (const auto &entry : all)
    variables.push_back(entry.second);
  return variables;
}

Exprs joinArms(Block &block, Expr condition, Block &thenArm, Block &elseArm) {
  Values operands(thenArm.captured().begin(), thenArm.captured().end());
  llvm::append_range(operands, elseArm.captured());
  return block.builder().ifElse(
      condition, operands,
      [&](Builder &build, llvm::ArrayRef<Expr> all) {
        return build.inlineGraph(thenArm.graph(), idsOf(all.take_front(thenArm.captured().size())));
      },
      [&](Builder &build, llvm::ArrayRef<Expr> all) {
        return build.inlineGraph(elseArm.graph(), idsOf(all.take_back(elseArm.captured().size())));
      });
}

} // namespace

Value importBranch(Block &block, Expr condition, ImportArm importArm) {
  if (block.depth() >= limits::nesting)
    fail("branches that depend on data nest more than {} deep, as in a loop whose end depends on "
         "data; give the loop a fixed number of trips",
         limits::nesting);
  Block thenArm(&block), elseArm(&block);
  const Value thenResult = importArm(thenArm, true);
  const std::vector<Value> thenLeaves = leavesOf(thenResult);
  const std::vector<Value> elseLeaves = leavesOf(importArm(elseArm, false));
  if (thenLeaves.size() != elseLeaves.size())
    fail("one arm gives {} values, and the other {}", thenLeaves.size(), elseLeaves.size());

  const auto pass = [&](const Value &ifTrue, const Value &ifFalse) {
    if (ifTrue.as<const ModelGraph *>() || ifTrue.as(CompoundKind::Partial))
      fail("a branch that depends on data returns a function, as MindSpore's gradient of it does; "
           "export the forward graph alone");
    thenArm.graph().outputs.push_back({thenArm.tensorOf(ifTrue)});
    elseArm.graph().outputs.push_back({elseArm.tensorOf(ifFalse)});
  };
  const std::vector<Variable> written = writtenByEither(thenArm, elseArm);
  for (const Variable variable : written)
    pass(Value::of(variable), Value::of(variable));
  std::vector<bool> passed;
  for (auto [ifTrue, ifFalse] : llvm::zip(thenLeaves, elseLeaves)) {
    passed.push_back(!ifTrue.as<Monad>() && !isCommonResult(ifTrue, ifFalse));
    if (passed.back())
      pass(ifTrue, ifFalse);
  }

  const Exprs results =
      thenArm.graph().outputs.empty() ? Exprs() : joinArms(block, condition, thenArm, elseArm);
  const Expr *next = results.begin();
  for (const Variable variable : written)
    block.write(variable, *next++);
  std::size_t position = 0;
  return mapLeaves(thenResult, [&](const Value &leaf) -> Value {
    if (passed[position++])
      return *next++;
    return leaf.as<Monad>() ? Value::of(block.now()) : leaf;
  });
}

} // namespace gradfuse::mindir
