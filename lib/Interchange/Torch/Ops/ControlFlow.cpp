// Nodes that hold graphs, and assertions.
#include "Torch/Importers.h"

#include "Torch/Interpreter.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::torch {
namespace {

using Subgraph = std::shared_ptr<const FxGraph>;

const FxGraph &graphOf(const Call &call, int position) {
  const auto *graph = call.value(position).as<Subgraph>();
  if (!graph)
    fail("argument {} must be a graph", position);
  return **graph;
}

/// The arguments from `first` on, with the entries of lists in line.
Value::List operandsFrom(const Call &call, std::size_t first) {
  Value::List operands;
  for (const Value &value :
       llvm::drop_begin(call.values(), std::min(first, call.values().size()))) {
    if (const auto *list = value.as<Value::List>())
      llvm::append_range(operands, *list);
    else
      operands.push_back(value);
  }
  return operands;
}

Results inlineBody(const Call &call, const FxGraph &body, llvm::ArrayRef<Value> operands,
                   bool tracksGradients) {
  Interpreter &outer = call.interpreter();
  outer.bindResults(
      Interpreter(outer.context(), outer.folder(), body, tracksGradients).apply(operands));
  return {};
}

/// Autocast needs no work, since each op takes the type that the file declares for its result.
Results importRegion(const Call &call) {
  const auto body = llvm::find_if(
      call.values(), [](const Value &value) { return value.as<Subgraph>() != nullptr; });
  const auto position = static_cast<int>(body - call.values().begin());
  const bool tracks = call.op() == "wrap_with_set_grad_enabled"
                          ? call.flag(0)
                          : call.interpreter().tracksGradients();
  return inlineBody(call, graphOf(call, position), operandsFrom(call, position + 1), tracks);
}

Values tensorsAmong(llvm::ArrayRef<Value> values) {
  Values tensors;
  for (const Value &value : values)
    if (const auto *tensor = value.as<TensorRef>())
      tensors.push_back((*tensor)->read());
  return tensors;
}

/// Imports a graph into a region, whose parameters stand for the tensors among the operands.
Exprs importBlock(const Call &call, const FxGraph &body, Value::List operands, Builder &build,
                  llvm::ArrayRef<Expr> parameters) {
  Interpreter &outer = call.interpreter();
  const Expr *next = parameters.begin();
  for (Value &operand : operands)
    if (const auto *tensor = operand.as<TensorRef>())
      operand = {Tensor::owning(*next++, (*tensor)->meta())};
  ConstantFolder folder(build, &outer.folder());
  const Value::List outputs =
      Interpreter(outer.context(), folder, body, outer.tracksGradients()).apply(operands);
  if (tensorsAmong(operands) != idsOf(parameters))
    fail("its body changes an operand in place, which is not supported; return the new value "
         "instead");
  const Values results = tensorsAmong(outputs);
  if (results.size() != outputs.size())
    fail("its body returns something other than tensors, which is not supported");
  return build.exprs(results);
}

Results importCond(const Call &call) {
  const Value::List operands = operandsFrom(call, 3);
  if (!call.isTensor(0) || call.interpreter().knownNumber(call.self()))
    return inlineBody(call, graphOf(call, call.flag(0) ? 1 : 2), operands,
                      call.interpreter().tracksGradients());
  const auto branch = [&](int position) {
    return [&, position](Builder &build, llvm::ArrayRef<Expr> parameters) {
      return importBlock(call, graphOf(call, position), operands, build, parameters);
    };
  };
  return call.builder().ifElse(reshape(call.operand(0, DType::Bool), {}), tensorsAmong(operands),
                               branch(1), branch(2));
}

/// The loop carries what it only reads along with its state.
Results importWhile(const Call &call) {
  const Value::List operands = operandsFrom(call, 2);
  call.tensors(2); // Refuses a state that is not all tensors.
  return call.builder().whileLoop(
      tensorsAmong(operands),
      [&](Builder &build, llvm::ArrayRef<Expr> state) {
        Exprs goesOn = importBlock(call, graphOf(call, 0), operands, build, state);
        for (Expr &truth : goesOn)
          truth = reshape(truth, {});
        return goesOn;
      },
      [&](Builder &build, llvm::ArrayRef<Expr> state) {
        Exprs next = importBlock(call, graphOf(call, 1), operands, build, state);
        llvm::append_range(next, state.drop_front(std::min(next.size(), state.size())));
        return next;
      });
}

/// An assertion on data is left out.
Results importAssertion(const Call &call) {
  call.ignoreRest();
  if (const auto *holds = call.value(0).as<bool>(); holds && !*holds)
    fail("the model's assertion fails: {}", quote(call.text("assert_msg")));
  return {};
}

} // namespace

OpRows controlFlowOps() {
  return {
      {"wrap_with_set_grad_enabled", importRegion, Op::StopGradient, Sharing::Custom},
      {"wrap_with_autocast", importRegion, Op::Cast, Sharing::Custom},
      {"cond", importCond, Op::If},
      {"while_loop", importWhile, Op::While},
      {"_assert_scalar _assert_async _assert_tensor_metadata sym_constrain_range "
       "sym_constrain_range_for_size",
       importAssertion, Op::Constant},
  };
}

} // namespace gradfuse::torch
