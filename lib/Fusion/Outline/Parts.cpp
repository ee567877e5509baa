#include "Outline/Parts.h"

#include "Lower/Lower.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Transforms/Transforms.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

/// A Store's target is no operand of the pure graph.
llvm::ArrayRef<Read> operandsRead(const Step &step) {
  return llvm::ArrayRef<Read>(step.reads).drop_back(step.is(Walk::Store) ? 1 : 0);
}

Expr inlineConstant(Builder &build, const Literal &uniform, const Type &type) {
  const Bytes element = uniform.compacted().bytes();
  if (type.elements() == 1)
    return viewAs(build.constant(Literal(type.dtype, type.shape, element)), type);
  return broadcastAs(build.constant(Literal(type.dtype, {}, element)), type);
}

/// The product itself works on logical shapes, between Transposes that become its strides.
Expr productOnDeviceShapes(const Primitive &product, llvm::ArrayRef<Expr> stored) {
  Values operands;
  for (const auto [operand, type] : llvm::zip(stored, product.operandTypes)) {
    const Expr unlabelled = viewAs(operand, loweredType(*type).plain());
    operands.push_back(isPlain(*type) ? unlabelled : transpose(unlabelled, {0, 3, 1, 2}));
  }
  const Expr result = stored[0].builder().createAll(*product.node, operands)[0];
  return viewAs(isPlain(*product.type) ? result : transpose(result, {0, 2, 3, 1}),
                loweredType(*product.type));
}

NodeTable<bool> stitchPoints(const Graph &body) {
  ValueTable<bool> spreads(body, false);
  NodeTable<bool> points(body, false);
  for (const Node &node : llvm::reverse(body.nodes())) {
    if (opInfo(node.op).kind == OpKind::Reduction) {
      points[node.id] = spreads[node.result()];
      continue;
    }
    for (const ValueId operand : node.operands)
      spreads[operand] |= spreads[node.result()] ||
                          body.type(operand).elements() < body.type(node.result()).elements();
  }
  return points;
}

} // namespace

const Location &Part::locationOf(const Node &node) const {
  return *locations[body->steps[node.id]];
}

Type Parts::boundaryType(const Read &read) const {
  return loweredType(read.source ? source_.type(read.source) : *graph_.tensors[read.tensor].type);
}

/// The key that equal parts share. This also fills in the part's inputs and locations.
Parts::Key Parts::describe(StepsRef steps, Part &part) const {
  Key key{steps.size()};
  key.reserve(8 * steps.size());
  llvm::SmallDenseMap<TensorId, std::uint64_t, 32> numbers;
  for (const StepId id : steps) {
    const Step &step = graph_.steps[id];
    key.push_back(reinterpret_cast<std::uintptr_t>(&step.form()));
    for (const Read &read : operandsRead(step)) {
      // Even numbers name inline constants, and odd ones the values in the order of their first
      // use.
      if (graph_.tensors[read.tensor].isInline) {
        key.push_back(2 * std::uint64_t{read.tensor});
        continue;
      }
      const auto [number, isNew] = numbers.try_emplace(read.tensor, 2 * numbers.size() + 1);
      key.push_back(number->second);
      if (!isNew)
        continue;
      part.inputs.push_back(read);
      const Type type = boundaryType(read);
      key.insert(key.end(), {static_cast<std::uint64_t>(type.layout.format), type.shape.size()});
      key.insert(key.end(), type.shape.begin(), type.shape.end());
    }
    numbers.try_emplace(step.result, 2 * numbers.size() + 1);
    // The primitives of an earlier kernel know where they came from.
    const bool isLocated = step.primitive != nullptr && !step.primitive->onlyCopies() &&
                           !step.primitive->node->location.node.empty();
    part.locations.push_back(isLocated ? &step.primitive->node->location : &step.source->location);
  }
  return key;
}

Graph Parts::build(StepsRef steps, llvm::ArrayRef<std::size_t> outputs, const Part &part) const {
  Graph body;
  Builder build(body);
  llvm::SmallDenseMap<TensorId, Expr, 32> values;
  for (const Read &input : part.inputs)
    values[input.tensor] = build.parameter({}, boundaryType(input));

  for (std::size_t position = 0; position < steps.size(); ++position) {
    const Step &step = graph_.steps[steps[position]];
    const Primitive &primitive = step.form();
    // A location survives the simplifications below, so it carries the position.
    build.location = {std::to_string(position)};
    if (step.product != nullptr) {
      Exprs stored;
      for (const Read &read : step.reads)
        stored.push_back(values[read.tensor]);
      values[step.result] = productOnDeviceShapes(primitive, stored);
      continue;
    }
    Values operands;
    for (const Read &read : operandsRead(step)) {
      const StepTensor &tensor = graph_.tensors[read.tensor];
      const Type &type = *primitive.operandTypes[operands.size()];
      operands.push_back(tensor.isInline ? inlineConstant(build, *tensor.constant, type)
                                         : viewAs(values[read.tensor], type));
    }
    values[step.result] = step.primitive->onlyCopies()
                              ? build(operands[0])
                              : build.createTyped(*primitive.node, operands, {*primitive.type})[0];
  }
  for (const std::size_t position : outputs)
    body.outputs.push_back({values[graph_.steps[steps[position]].result]});
  simplifyAlgebra(body);
  eliminateCommonSubexpressions(body);
  return body;
}

Part Parts::get(StepsRef steps, llvm::ArrayRef<std::size_t> outputs) {
  Part part;
  Key key = describe(steps, part);
  key.insert(key.end(), outputs.begin(), outputs.end());
  auto known = bodies_.find(key);
  if (known == bodies_.end()) {
    Graph body = build(steps, outputs, part);
    NodeTable<bool> live = liveNodes(body);
    NodeTable<bool> stitched = stitchPoints(body);
    NodeTable<std::size_t> positions(body);
    for (const Node &node : body.nodes())
      positions[node.id] = std::stoul(node.location.node.str());
    PartBody made{std::move(body), std::move(live), std::move(stitched), std::move(positions)};
    known = bodies_.emplace(std::move(key), std::move(made)).first;
  }
  part.body = &known->second;
  return part;
}

} // namespace gradfuse::fusion
