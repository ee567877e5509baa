// --derivative. Each is one more sweep over the graph so far, so a later sweep passes through the
// nodes of an earlier one, and that gives any order.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

std::string flagOf(const Derivative &derivative) {
  return "--derivative " + quote(derivative.name);
}

std::string probeName(const Derivative &derivative) { return derivative.x + "/probe"; }

/// An integer or a missing tensor is left for declareDerivatives to refuse.
void insertProbe(Graph &graph, const Derivative &derivative) {
  const ValueId x = tensorNamed(graph, derivative.x);
  if (!x || !graph.producer(x) || !isFloat(graph.type(x).dtype) ||
      tensorNamed(graph, probeName(derivative)))
    return;
  // Its readers may have been folded with it, and would then be missing from the gradient.
  if (graph.constantOf(behindViews(graph, x)))
    fail("{}: {} is a constant, and X must be an input, a weight or a tensor that follows from "
         "them; --wrt makes a stored constant a weight",
         flagOf(derivative), quote(derivative.x));
  const Node *producer = graph.producer(x);
  for (const Ref ref : producer->refs())
    if (producer->result(ref.result) == x)
      fail("{}: {} is what {} stores; take the derivative by the tensor that it reads",
           flagOf(derivative), quote(derivative.x), describe(*producer));

  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    rewriter.keep(node);
    if (&node != producer)
      continue;
    rewriter.at(node);
    const Expr plain = rewriter[x], probe = unary(Op::TensorMove, fullLike(plain, 0));
    rewriter.target().setName(probe, probeName(derivative));
    rewriter.target().setName(plain, {});
    rewriter.map(x, plain + probe);
  }
  graph = rewriter.finish();
}

Expr findFloats(Builder &build, const std::string &name, const Derivative &derivative) {
  const Expr tensor = build(findTensor(build.graph(), name, flagOf(derivative)));
  if (!isFloat(tensor.dtype()))
    fail("{}: {} is {}, but only floats have derivatives", flagOf(derivative), quote(name),
         toString(tensor.type()));
  return tensor;
}

void checkNames(const Graph &graph, const Derivative &derivative,
                llvm::ArrayRef<Derivative> derivatives) {
  if (tensorNamed(graph, derivative.name))
    fail("{}: a tensor has that name already; choose another", flagOf(derivative));
  for (const Derivative &other : derivatives) {
    if (other.name == derivative.x)
      fail("{}: X must be an input, a weight or an inner tensor, but {} is a derivative",
           flagOf(derivative), quote(derivative.x));
    if (other.name == derivative.y && !tensorNamed(graph, other.name))
      fail("{} reads {}, whose own --derivative must come before it", flagOf(derivative),
           quote(derivative.y));
  }
}

/// The stand-in is AddN(X, sum of Y). It has the derivative's type, and holds on to both tensors.
void declare(Interface &interface, const Derivative &derivative, const Diagnostics &diagnostics) {
  Builder &build = interface.builder();
  build.location = {derivative.name};
  const Expr y = findFloats(build, derivative.y, derivative);
  const ValueId probe = tensorNamed(build.graph(), probeName(derivative));
  const Expr x = probe ? build(probe) : findFloats(build, derivative.x, derivative);
  const Expr sum = cast(reduceSum(y, axisRange(0, y.rank()), false), x.dtype());
  interface.addOutput(derivative.name, build.create(Op::AddN, {x, sum}));
  diagnostics.note(fmt::format("the output {} is {}: the gradient of the sum of {} with respect "
                               "to {}",
                               quote(derivative.name), toString(x.type()), quote(derivative.y),
                               quote(derivative.x)));
}

Expr differentiate(Expr sum, Expr x, const Derivative &derivative, const TrainingContext &context) {
  const Expr seed = fullLike(sum, 1);
  const Expr gradient = backpropagate(x.builder(), {sum}, {seed}, {x}, context.options.autodiff,
                                      context.report.autodiff)[0];
  if (gradient)
    return gradient;
  context.diagnostics.warn(fmt::format("{} is zero: {} does not depend on {} in a differentiable "
                                       "way",
                                       quote(derivative.name), quote(derivative.y),
                                       quote(derivative.x)));
  return fullLike(x, 0);
}

} // namespace

void declareDerivatives(Graph &graph, const TrainingContext &context) {
  const std::vector<Derivative> &derivatives = context.options.derivatives;
  if (derivatives.empty())
    return;
  Builder build(graph);
  Interface interface(build);
  for (const Derivative &derivative : derivatives) {
    checkNames(graph, derivative, derivatives);
    declare(interface, derivative, context.diagnostics);
  }
}

void takeDerivatives(Graph &graph, const TrainingContext &context) {
  if (context.options.derivatives.empty())
    return;
  NodeTable<const Derivative *> standsFor(graph);
  for (const Derivative &derivative : context.options.derivatives)
    standsFor[graph.producer(tensorNamed(graph, derivative.name))->id] = &derivative;
  rewriteWhere(
      graph, [&](const Node &node) { return standsFor[node.id] != nullptr; },
      [&](Rewriter &rewriter, const Node &node) {
        const Derivative &derivative = *standsFor[node.id];
        const Exprs in = rewriter[node.operands];
        return withContext([&] { return flagOf(derivative); },
                           [&] { return Exprs{differentiate(in[1], in[0], derivative, context)}; });
      },
      DeadNodes::Keep);
}

} // namespace gradfuse::training

namespace gradfuse {

void insertProbes(Graph &graph, llvm::ArrayRef<Derivative> derivatives) {
  for (const Derivative &derivative : derivatives)
    training::insertProbe(graph, derivative);
}

} // namespace gradfuse
