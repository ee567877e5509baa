#include "MindIR/Ops/Derive.h"

#include "gradfuse/Autodiff/Autodiff.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {

Exprs derive(Block &block, llvm::ArrayRef<Expr> variables, llvm::ArrayRef<Expr> incoming,
             Forward forward) {
  Block inner(&block);
  Exprs standIns;
  for (const Expr variable : variables) {
    if (!isFloat(variable.dtype()))
      fail("{} has no gradient; use floats", toString(variable.type()));
    standIns.push_back(inner.pass(variable));
  }
  const std::vector<Value> results = leavesOf(forward(inner, standIns));
  Values outputs, seeds;
  for (auto [result, gradient] : llvm::zip(results, incoming)) {
    const Expr output = inner.tensorOf(result);
    outputs.push_back(output);
    seeds.push_back(reshape(cast(inner.tensorOf(gradient), output.dtype()), output.shape()));
  }
  for (const Expr gradient : backpropagate(inner.builder(), outputs, seeds, idsOf(standIns)))
    inner.graph().outputs.push_back({gradient});
  return block.builder().inlineGraph(inner.graph(), inner.captured());
}

Value deriveOp(const Call &call, std::string_view op, std::vector<Value> arguments,
               std::size_t count, llvm::ArrayRef<Expr> incoming) {
  arguments.resize(std::max(arguments.size(), count));
  Exprs variables;
  for (const Value &argument : llvm::ArrayRef<Value>(arguments).take_front(count))
    variables.push_back(call.block().tensorOf(argument));
  const Exprs gradients =
      derive(call.block(), variables, incoming, [&](Block &inner, llvm::ArrayRef<Expr> standIns) {
        llvm::copy(standIns, arguments.begin());
        return call.apply(op, inner, arguments);
      });
  return count == 1 ? gradients.front() : Value::tuple(gradients);
}

} // namespace gradfuse::mindir
