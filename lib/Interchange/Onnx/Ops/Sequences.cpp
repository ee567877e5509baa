// Sequences and optional values. Their structure is known at compile time, so they leave no trace.
#include "Onnx/Ops/Families.h"
#include "Onnx/Scope.h"

namespace gradfuse::onnx {
namespace {

/// The scope keeps it alive.
const Exprs &sequenceInput(const NodeView &node) {
  const Binding binding = node.binding(0);
  if (!binding.sequence)
    fail("input 0 must be a sequence");
  return *binding.sequence;
}

Bindings importSequenceEmpty(const NodeView &) { return {Binding::ofSequence({})}; }

Bindings importSequenceConstruct(const NodeView &node) {
  return {Binding::ofSequence(node.inputs())};
}

Bindings importSequenceLength(const NodeView &node) {
  return {node.builder().scalar(DType::Int64, sequenceInput(node).size())};
}

Bindings importSequenceAt(const NodeView &node) {
  const Exprs &elements = sequenceInput(node);
  return {elements[wrapIndex(node.constantInteger(1), std::ssize(elements))]};
}

Bindings importSequenceInsert(const NodeView &node) {
  Exprs elements = sequenceInput(node);
  const std::int64_t size = std::ssize(elements);
  const std::int64_t position = node.has(2) ? node.constantInteger(2) : size;
  elements.insert(elements.begin() + (position == size ? size : wrapIndex(position, size)),
                  node.input(1));
  return {Binding::ofSequence(std::move(elements))};
}

Bindings importSequenceErase(const NodeView &node) {
  Exprs elements = sequenceInput(node);
  const std::int64_t position = node.has(1) ? node.constantInteger(1) : -1;
  elements.erase(elements.begin() + wrapIndex(position, std::ssize(elements)));
  return {Binding::ofSequence(std::move(elements))};
}

Bindings importSplitToSequence(const NodeView &node) {
  const Expr x = node.input(0);
  const std::int64_t axis = node.axis(x.rank(), 0);
  if (!node.has(1) && !node.flag("keepdims", true))
    return {Binding::ofSequence(unstack(x, axis))};
  if (node.has(1) && node.input(1).rank() > 0)
    return {Binding::ofSequence(split(x, axis, node.constantIntegers(1)))};
  const std::int64_t size = node.has(1) ? requireSize("split", node.constantInteger(1)) : 1;
  return {Binding::ofSequence(chunks(x, axis, size))};
}

Bindings importConcatFromSequence(const NodeView &node) {
  node.scope().countUnrolled(sequenceInput(node).size());
  return {(node.flag("new_axis") ? stack : concat)(sequenceInput(node), node.integer("axis"))};
}

Bindings importOptional(const NodeView &node) { return {node.binding(0)}; }

Bindings importOptionalHasElement(const NodeView &node) {
  return {node.builder().scalar(DType::Bool, node.has(0) ? 1 : 0)};
}

Bindings importOptionalGetElement(const NodeView &node) {
  if (!node.has(0))
    fail("the optional value is absent");
  return {node.binding(0)};
}

} // namespace

OpRows sequenceOps() {
  return {
      {"ConcatFromSequence", importConcatFromSequence, Op::Concat},
      {"Optional", importOptional, Op::Reshape},
      {"OptionalGetElement", importOptionalGetElement, Op::Reshape},
      {"OptionalHasElement", importOptionalHasElement, Op::Constant},
      {"SequenceAt", importSequenceAt, Op::Reshape},
      {"SequenceConstruct", importSequenceConstruct, Op::Reshape},
      {"SequenceEmpty", importSequenceEmpty, Op::Constant},
      {"SequenceErase", importSequenceErase, Op::Reshape},
      {"SequenceInsert", importSequenceInsert, Op::Reshape},
      {"SequenceLength", importSequenceLength, Op::Constant},
      {"SplitToSequence", importSplitToSequence, Op::Split},
  };
}

} // namespace gradfuse::onnx
