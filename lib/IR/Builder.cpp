#include "gradfuse/IR/Builder.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

const Type &Expr::type() const { return builder_->type(value_); }

Values idsOf(llvm::ArrayRef<Expr> exprs) { return Values(exprs.begin(), exprs.end()); }

Exprs Builder::exprs(ValuesRef values) {
  Exprs wrapped;
  for (const ValueId value : values)
    wrapped.emplace_back(*this, value);
  return wrapped;
}

Expr Builder::parameter(Name name, const Type &type, Parameter parameter) {
  return {*this, graph_.addParameter(std::move(name), type, std::move(parameter))};
}

Expr Builder::constant(Literal value) {
  const Type type = value.type();
  return createTyped({Op::Constant, {{attr::value, std::move(value)}}}, {}, type).front();
}

Expr Builder::splat(DType dtype, Shape shape, double value) {
  return constant(Literal::splat(dtype, std::move(shape), value));
}

Expr Builder::create(Op op, ValuesRef operands, Attrs attrs) {
  const Exprs results = createAll({op, std::move(attrs)}, operands);
  ensure(!results.empty(), "a node has a result");
  return results.front();
}

Exprs Builder::createAll(Operation operation, ValuesRef operands) {
  if (inference_ == Inference::Lazy)
    return exprs(graph_.addNode(std::move(operation), operands, location).results());
  // Inferring first keeps a refused node out of the graph.
  const Types results = inferTypes(operation, types(operands));
  ++inferenceCount_;
  return createTyped(std::move(operation), operands, results);
}

Exprs Builder::createTyped(Operation operation, ValuesRef operands, llvm::ArrayRef<Type> results) {
  const Node &node = graph_.addNode(std::move(operation), operands, location);
  ensure(node.resultCount == results.size(), "a node gets a type for each result");
  for (std::size_t index = 0; index < results.size(); ++index)
    graph_.setType(node.result(index), results[index]);
  return exprs(node.results());
}

Region Builder::region(llvm::ArrayRef<Type> parameters, Block block) {
  Graph body;
  Builder build(body, inference_);
  build.location = location;
  Exprs arguments;
  for (const Type &type : parameters)
    arguments.push_back(build.parameter({}, type));
  for (const Expr result : block(build, arguments))
    body.outputs.push_back({result});
  sortDepthFirst(body);
  build.inferAll();
  inferenceCount_ += build.inferenceCount();
  return std::make_shared<const Graph>(std::move(body));
}

Exprs Builder::ifElse(ValueId condition, ValuesRef operands, Block thenBlock, Block elseBlock) {
  const Types parameters = types(operands);
  Values all{condition};
  llvm::append_range(all, operands);
  return createAll({Op::If, {}, {region(parameters, thenBlock), region(parameters, elseBlock)}},
                   all);
}

Exprs Builder::whileLoop(ValuesRef operands, Block condition, Block body) {
  const Types parameters = types(operands);
  return createAll({Op::While, {}, {region(parameters, condition), region(parameters, body)}},
                   operands);
}

/// Calls `finish` on each node that `root` needs and that is not done, operands first.
template <class IsDone, class Finish>
static void visitDepthFirst(const Graph &graph, ValueId root, IsDone isDone, Finish finish) {
  llvm::SmallVector<std::pair<const Node *, std::size_t>, 16> path;
  const auto enter = [&](ValueId value) {
    if (const Node *node = graph.producer(value); node && !isDone(value))
      path.emplace_back(node, 0);
  };
  enter(root);
  while (!path.empty()) {
    const Node &node = *path.back().first;
    if (const std::size_t next = path.back().second++; next < node.operands.size()) {
      enter(node.operands[next]);
    } else {
      finish(node);
      path.pop_back();
    }
  }
}

Exprs Builder::inlineGraph(const Graph &body, ValuesRef arguments) {
  ensure(arguments.size() == body.parameters().size(), "each parameter gets an argument");
  ValueTable<ValueId> copies(body);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    copies[body.parameters()[index].value] = arguments[index];

  const auto copyNode = [&](const Node &node) {
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(copies[operand]);
    const Node &copy =
        graph_.addNode(node, operands, node.location.node.empty() ? location : node.location);
    for (std::size_t index = 0; index < node.resultCount; ++index) {
      const ValueId result = node.result(index);
      copies[result] = copy.result(index);
      graph_.setName(copies[result], body.name(result));
      if (body.isTyped(result))
        graph_.setType(copies[result], body.type(result));
    }
    if (inference_ == Inference::Immediate && copy.resultCount > 0)
      type(copy.result());
  };
  const auto copyOf = [&](ValueId value) {
    visitDepthFirst(
        body, value, [&](ValueId seen) { return static_cast<bool>(copies[seen]); }, copyNode);
    return copies[value];
  };

  Exprs results;
  for (const Output &output : body.outputs)
    results.emplace_back(*this, copyOf(output.value));
  for (const Alias &alias : body.aliases)
    graph_.aliases.push_back({copyOf(alias.value), copyOf(alias.origin)});
  for (const Node &node : body.nodes())
    if (hasEffect(node))
      copyOf(node.result());
  return results;
}

void Builder::infer(const Node &node) {
  const Types results = inferTypes(node, graph_.types(node.operands));
  ensure(node.resultCount == results.size(), "a type rule gives a type for each result");
  for (std::size_t index = 0; index < results.size(); ++index)
    graph_.setType(node.result(index), results[index]);
  ++inferenceCount_;
}

const Type &Builder::type(ValueId value) {
  ensure(static_cast<bool>(value), "a value that is read exists");
  if (!graph_.isTyped(value))
    visitDepthFirst(
        graph_, value, [&](ValueId seen) { return graph_.isTyped(seen); },
        [&](const Node &node) { infer(node); });
  return graph_.type(value);
}

Types Builder::types(ValuesRef values) {
  Types found;
  for (const ValueId value : values)
    found.push_back(type(value));
  return found;
}

void Builder::inferAll() {
  for (const Node &node : graph_.nodes())
    if (node.resultCount > 0 && !graph_.isTyped(node.result()))
      infer(node);
}

} // namespace gradfuse
