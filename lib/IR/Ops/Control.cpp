// Ops with regions, and ops that write in place.
#include "Ops/Families.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Graph.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static Types plainTypesOf(TypesRef types) {
  Types plain;
  for (const Type &type : types)
    plain.push_back(type.plain());
  return plain;
}

static const Graph &regionOf(const Operation &operation, std::size_t index) {
  const std::size_t expected = operation.op == Op::If || operation.op == Op::While ? 2 : 1;
  if (operation.regions.size() != expected)
    fail("the number of regions must be {}, not {}", expected, operation.regions.size());
  return *operation.regions[index];
}

static Types resultsOfRegion(const Graph &region) {
  if (llvm::any_of(region.nodes(), [](const Node &node) { return node.op == Op::AllReduce; }))
    fail("a region cannot hold an AllReduce, since the ranks might not all run it");
  return region.types(region.outputValues());
}

static void requireSameTypes(TypesRef found, TypesRef expected, std::string_view what) {
  if (found.size() != expected.size())
    fail("{} must number {}, not {}", what, expected.size(), found.size());
  for (std::size_t index = 0; index < found.size(); ++index)
    if (found[index].plain() != expected[index].plain())
      fail("{} must have the type {} at position {}, not {}", what, toString(expected[index]),
           index, toString(found[index]));
}

static void requireBlocksTake(const Operation &operation, TypesRef arguments) {
  for (const std::size_t index : {0, 1}) {
    const Graph &block = regionOf(operation, index);
    requireSameTypes(block.types(block.parameterValues()), arguments, "a region's parameters");
  }
}

static void requireCondition(TypesRef types) {
  if (types.size() != 1 || types[0].dtype != DType::Bool || types[0].elements() != 1)
    fail("the condition must be one bool");
}

static Types inferIf(const Operation &operation, TypesRef operands) {
  requireCondition(operands.take_front());
  requireBlocksTake(operation, operands.drop_front());
  const Types results = resultsOfRegion(regionOf(operation, 0));
  requireSameTypes(resultsOfRegion(regionOf(operation, 1)), results, "the second arm's results");
  return plainTypesOf(results);
}

static Types inferWhile(const Operation &operation, TypesRef operands) {
  requireBlocksTake(operation, operands);
  requireCondition(resultsOfRegion(regionOf(operation, 0)));
  requireSameTypes(resultsOfRegion(regionOf(operation, 1)), operands, "the body's results");
  return plainTypesOf(operands);
}

/// The rule takes one more parameter for each result.
static std::size_t countRuleResults(const Operation &operation, std::size_t operands) {
  const std::size_t parameters = regionOf(operation, 0).parameters().size();
  if (parameters <= operands || parameters > 2 * operands)
    fail("the rule must take the {} operands and then a gradient for each result, but has {} "
         "parameters",
         operands, parameters);
  return parameters - operands;
}

static bool isGradientOf(const Type &gradient, const Type &operand) {
  const auto fits = [](const auto &dims) {
    const auto [own, wide] = dims;
    return own == wide || own == 1;
  };
  return isFloat(gradient.dtype) && isFloat(operand.dtype) && gradient.rank() >= operand.rank() &&
         llvm::all_of(llvm::zip(operand.shape, IntsRef(gradient.shape).take_back(operand.rank())),
                      fits);
}

static Types inferCustomGradient(const Operation &operation, TypesRef operands) {
  const Graph &rule = regionOf(operation, 0);
  if (operation.attrs.get(attr::rule).empty())
    fail("the rule needs a name");
  const TypesRef results = operands.take_back(countRuleResults(operation, operands.size()));
  Types arguments(operands.begin(), operands.end());
  llvm::append_range(arguments, results);
  requireSameTypes(rule.types(rule.parameterValues()), arguments, "the rule's parameters");

  const TypesRef inputs = operands.drop_back(results.size());
  const Types gradients = resultsOfRegion(rule);
  if (gradients.size() > inputs.size())
    fail("the rule gives {} gradients for {} inputs", gradients.size(), inputs.size());
  for (std::size_t index = 0; index < gradients.size(); ++index)
    if (!isGradientOf(gradients[index], inputs[index]))
      fail("the rule gives {} as the gradient of an input that is {}; a gradient is a float, in "
           "its input's shape or one that the input broadcasts to",
           toString(gradients[index]), toString(inputs[index]));
  // Random ops get their streams before the rules are expanded.
  if (anyNode(rule, [](const Node &node) {
        return isRandom(node.op) || hasEffect(node) ||
               (isAttention(node.op) && node.attrs.has(attr::keepProb));
      }))
    fail("a rule cannot draw random numbers or write in place; draw them in the model, and give "
         "them to the op as an input");
  return plainTypesOf(results);
}

static Types inferFused(const Operation &operation, TypesRef operands) {
  const Graph &body = regionOf(operation, 0);
  if (body.parameters().size() != operands.size())
    fail("the body has {} parameters", body.parameters().size());
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Type &inner = body.type(body.parameters()[index].value);
    if (inner.dtype != operands[index].dtype || deviceBytes(inner) != deviceBytes(operands[index]))
      fail("operand {} does not fill the body's parameter {}", index, toString(inner));
  }
  return plainTypesOf(resultsOfRegion(body));
}

static Refs fusedRefs(const Operation &operation, std::size_t /*operands*/) {
  const Graph &body = regionOf(operation, 0);
  Refs refs;
  for (std::size_t index = 0; index < body.outputs.size(); ++index) {
    const Node *node = body.producer(body.outputs[index].value);
    const bool inPlace = node && (node->op == Op::Assign || (node->op == Op::InplaceAssign &&
                                                             node->attrs.get(attr::fakeOutput)));
    if (inPlace && body.parameterOf(node->operands[0]))
      refs.push_back({index, body.resultIndex(node->operands[0])});
  }
  return refs;
}

static Types inferAssign(const Operation & /*operation*/, TypesRef operands) {
  requireSameDType(operands);
  requireShape(operands[1], operands[0].shape, "the new value");
  return {operands[0].plain()};
}

static Types inferInplaceAssign(const Operation & /*operation*/, TypesRef operands) {
  requireSameDType(operands.take_front(2));
  if (operands[0].elements() != operands[1].elements())
    fail("the new value must have as many elements as its target");
  return {operands[2].plain()};
}

static Types inferSameTypes(const Operation & /*operation*/, TypesRef operands) {
  return plainTypesOf(operands);
}

static std::size_t countExchanged(const Operation &operation, std::size_t operands) {
  return operands - (operands > 0 && operation.attrs.get(attr::conditional) ? 1 : 0);
}

static Types inferAllReduce(const Operation &operation, TypesRef operands) {
  const TypesRef summed = operands.take_front(countExchanged(operation, operands.size()));
  if (summed.empty() ||
      (summed.size() < operands.size() && operands.back().plain() != Type{DType::Bool, {}}))
    fail("under `conditional`, a bool scalar must follow the tensors to sum");
  requireSameDType(summed);
  if (summed[0].dtype != DType::Float32 && summed[0].dtype != DType::Float64)
    fail("it sums float32 or float64, not {}", dtypeName(summed[0].dtype));
  return plainTypesOf(summed);
}

static Refs collectiveRefs(const Operation &operation, std::size_t operands) {
  Refs refs;
  for (std::size_t index = 0; index < countExchanged(operation, operands); ++index)
    refs.push_back({index, index});
  return refs;
}

static std::size_t countOperands(const Operation & /*operation*/, std::size_t operands) {
  return operands;
}

static std::size_t countRegionResults(const Operation &operation, std::size_t /*operands*/) {
  return regionOf(operation, 0).outputs.size();
}

OpRows controlOps() {
  constexpr OpInfo::Arity some{1, OpInfo::anyCount};
  return {
      {.op = Op::Assign,
       .kind = OpKind::Other,
       .operands = 2,
       .infer = inferAssign,
       .refs = leadingRefs<1>},
      {Op::InplaceAssign, OpKind::Other, 3, inferInplaceAssign, {&attr::fakeOutput}},
      {.op = Op::Broadcast,
       .kind = OpKind::Other,
       .operands = some,
       .infer = inferSameTypes,
       .attrs = {&attr::once},
       .countResults = countExchanged,
       .refs = collectiveRefs},
      {.op = Op::AllReduce,
       .kind = OpKind::Other,
       .operands = some,
       .infer = inferAllReduce,
       .attrs = {&attr::conditional},
       .countResults = countExchanged,
       .refs = collectiveRefs},
      {.op = Op::If,
       .kind = OpKind::Control,
       .operands = some,
       .infer = inferIf,
       .countResults = countRegionResults},
      {.op = Op::While,
       .kind = OpKind::Control,
       .operands = some,
       .infer = inferWhile,
       .countResults = countOperands},
      {.op = Op::CustomGradient,
       .kind = OpKind::Control,
       .operands = some,
       .infer = inferCustomGradient,
       .attrs = {&attr::rule},
       .countResults = countRuleResults},
      {.op = Op::Fused,
       .kind = OpKind::Control,
       .operands = {0, OpInfo::anyCount},
       .infer = inferFused,
       .attrs = {&attr::tag, &attr::parallelParts, &attr::coreNum},
       .countResults = countRegionResults,
       .refs = fusedRefs},
  };
}

} // namespace gradfuse
