#include "Lower/StepGraph.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Text.h"

#include <cmath>

namespace gradfuse::fusion {
namespace {

bool canBeInline(const Literal &value, const Type &type) {
  if (type.elements() == 0 || !value.compacted().isSplat())
    return false;
  // A blocked constant has zeros in its padding, which a broadcast number would not.
  const double number = value.doubleAt(0);
  return std::isfinite(number) && (number == 0 || !hasPadding(type));
}

} // namespace

TensorId StepGraph::addTensor(const Type &type, StepId producer, ValueId source) {
  const auto id = static_cast<TensorId>(tensors.size());
  tensors.append(&type, deviceBytes(type), producer, source).buffer = id;
  return id;
}

TensorId StepGraph::addConstant(const Literal &value, const Type &type, ValueId source) {
  const std::uint64_t hash =
      stableHash({value.bytes().data(), value.bytes().size()}) + type.elements();
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry)
    if (const StepTensor &known = tensors[entry->second];
        *known.type == type && *known.constant == value)
      return entry->second;
  const TensorId id = addTensor(type, none, source);
  tensors[id].constant = &value;
  tensors[id].isInline = canBeInline(value, type);
  constants_.emplace(hash, id);
  return id;
}

StepId StepGraph::addStep(Step step) {
  const auto id = static_cast<StepId>(steps.size());
  if (step.primitive) {
    step.result = addTensor(*step.primitive->type, id);
    if (step.primitive->is(Op::Concat))
      step.weight = static_cast<int>(step.reads.size());
    for (std::size_t index = 0; index < step.reads.size(); ++index) {
      const StepTensor &tensor = tensors[step.reads[index].tensor];
      const Type &type = *step.primitive->operandTypes[index];
      step.weight += tensor.isInline ? type.elements() > 1 : tensor.type->shape != type.shape;
    }
  }
  steps.append(std::move(step));
  return id;
}

/// An op that takes its operands from memory can take a uniform tensor as the number that it is.
Read StepGraph::beforeBroadcast(const Read &read) const {
  const StepId producer = tensors[read.tensor].producer;
  if (read.source || producer == none || !steps[producer].primitive->is(Op::BroadcastTo))
    return read;
  const Read &operand = steps[producer].reads.front();
  return tensors[operand.tensor].isInline ? operand : read;
}

llvm::SmallVector<TensorId>
StepGraph::addRecipe(const Recipe &recipe, llvm::ArrayRef<Read> operands, const Node &source) {
  const Graph &body = *recipe.body;
  llvm::SmallVector<Read, 32> reads(body.valueCount());
  for (std::size_t index = 0; index < operands.size(); ++index)
    reads[body.parameters()[index].value.index] = operands[index];

  auto primitive = recipe.primitives.begin();
  for (const Node &node : body.nodes()) {
    Read &result = reads[node.result().index];
    if (node.op == Op::Constant) {
      result = {addConstant(node.attrs.get(attr::value), body.type(node.result()))};
    } else if (node.op == Op::Assign || node.op == Op::InplaceAssign) {
      result = reads[node.operands.back().index];
    } else if (isView(node)) {
      result = reads[node.operands[0].index];
    } else {
      Step step{&*primitive++, &source};
      for (const ValueId operand : node.operands)
        step.reads.push_back(step.primitive->operandMaps.empty()
                                 ? beforeBroadcast(reads[operand.index])
                                 : reads[operand.index]);
      result = {steps[addStep(std::move(step))].result};
    }
  }

  llvm::SmallVector<TensorId> results;
  for (const Output &output : body.outputs)
    results.push_back(reads[output.value.index].tensor);
  return results;
}

TensorId StepGraph::addStore(const Primitive &store, TensorId value, Read target,
                             const Node &source) {
  const StepId id = addStep({&store, &source, {Read{value}, target}});
  tensors[target.tensor].overwriter = id;
  tensors[steps[id].result].buffer = tensors[target.tensor].buffer;
  return steps[id].result;
}

void StepGraph::addOrder(StepId first, StepId second) {
  steps[first].before.push_back(second);
  steps[second].after.push_back(first);
}

} // namespace gradfuse::fusion
