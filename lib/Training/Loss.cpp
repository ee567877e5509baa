// The losses of --loss. Each is a mean.
#include "TrainingStep.h"

#include "gradfuse/IR/Labels.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::training {
namespace {

/// The tensor that a loss is computed on.
struct Prediction {
  Expr value;
  std::string name;
};

Prediction findPrediction(Builder &build, const TrainingOptions &options) {
  const Graph &graph = build.graph();
  if (!options.lossOn && graph.outputs.empty())
    fail("--loss needs a tensor, and the model has no output; name one with --loss-on");
  const std::string name = options.lossOn ? *options.lossOn : graph.outputs.front().name.str();
  const Expr value =
      build(options.lossOn ? findTensor(graph, name, "--loss-on") : graph.outputs.front().value);
  if (!isFloat(value.dtype()))
    fail("--loss needs a float tensor, but {} is {}; name another with --loss-on", quote(name),
         toString(value.type()));
  return {value, name};
}

/// Warns if the prediction already went through the activation that the loss applies.
void warnAfter(Op activation, const Prediction &prediction, const Diagnostics &diagnostics) {
  const Graph &graph = prediction.value.builder().graph();
  const Node *node = graph.producer(prediction.value);
  while (node && (isView(*node) || node->op == Op::Transpose || node->op == Op::Cast ||
                  node->op == Op::TensorMove))
    node = graph.producer(node->operands[0]);
  if (!node || node->op != activation)
    return;
  const Name &logits = graph.name(node->operands[0]);
  diagnostics.warn(fmt::format("{} comes from a {}, but the loss takes logits and applies one "
                               "itself; pass --loss-on with the tensor before it{}",
                               quote(prediction.name), opName(activation),
                               logits.empty() ? "" : ", " + quote(logits.str())));
}

/// The loss of a 16-bit model is computed in float32.
Expr atLeastFloat32(Expr x) { return cast(x, widenHalf(x.dtype())); }

Expr softmaxCrossEntropy(Interface &interface, const Prediction &prediction,
                         const TrainingContext &context) {
  const Type &type = prediction.value.type();
  const std::int64_t given = context.options.classAxis.value_or(-1);
  if (given < -type.rank() || given >= type.rank())
    fail("--loss=softmax-ce needs an axis of classes, but {} is {} and has no axis {}; see "
         "--class-axis and --loss-on",
         quote(prediction.name), toString(type), given);
  const std::int64_t axis = normalizeAxis(given, type.rank()), classes = type.shape[axis];
  if (classes < 2)
    fail("--loss=softmax-ce needs two classes or more, but axis {} of {} ({}) has {}; pass "
         "--class-axis, or --loss=bce for a single logit",
         axis, quote(prediction.name), toString(type), classes);

  Ints order = axisRange(0, type.rank());
  order.erase(order.begin() + axis);
  order.push_back(axis);
  const Expr logits = transpose(atLeastFloat32(prediction.value), order);
  const Shape rows(logits.shape().begin(), logits.shape().end() - 1);
  const Expr labels = interface.addParameter("labels", {DType::Int64, rows}, {.classes = classes});
  context.diagnostics.note(
      fmt::format("softmax-ce loss on {}, with {} classes on axis {}; 'labels' is {}",
                  quote(prediction.name), classes, axis, toString(labels.type())));
  warnAfter(Op::Softmax, prediction, context.diagnostics);
  return interface.builder().create(Op::SparseSoftmaxCrossEntropyWithLogits, {logits, labels});
}

/// The labels move one position to the left, which spares a copy of the far larger logits.
Expr nextTokenLoss(Interface &interface, const Prediction &prediction,
                   const TrainingContext &context) {
  const Type type = prediction.value.type();
  if (type.rank() < 2 || type.dim(-2) < 2 || type.dim(-1) < 2)
    fail("--loss=next-token needs logits [..., positions, classes] with two or more of each, but "
         "{} is {}; see --loss-on",
         quote(prediction.name), toString(type));
  const std::int64_t axis = type.rank() - 2, classes = type.dim(-1);
  Shape rows(type.shape.begin(), type.shape.end() - 1);
  const Expr labels = interface.addParameter("labels", {DType::Int64, rows},
                                             {.classes = classes, .isShifted = true});
  context.diagnostics.note(
      fmt::format("next-token loss on {}, with {} classes; 'labels' is {}, and the step shifts it",
                  quote(prediction.name), classes, toString(labels.type())));
  warnAfter(Op::Softmax, prediction, context.diagnostics);

  Builder &build = interface.builder();
  const Expr later = slice(labels, axis, 1, type.dim(axis));
  rows.back() = 1;
  const Expr next = concat({later, build.splat(DType::Int64, rows, ignoredLabel)}, axis);
  const Expr logits = atLeastFloat32(prediction.value);
  return build.create(Op::SparseSoftmaxCrossEntropyWithLogits, {logits, next});
}

Expr meanOf(Expr terms) { return reduce(Op::ReduceMean, terms, axisRange(0, terms.rank()), false); }

/// A model's own output `loss` gives way to the step's, if both are the same number.
Expr outputLoss(Interface &interface, const Prediction &prediction,
                const TrainingContext &context) {
  const Type type = prediction.value.type();
  if (type.elements() == 0)
    fail("--loss=output has nothing to average: {} is {}", quote(prediction.name), toString(type));
  for (const Output &output : interface.builder().graph().outputs)
    if (output.name.str() == "loss" && output.value != prediction.value.id())
      fail("--loss=output reads {}, but the model has an output 'loss'; choose that with "
           "--loss-on=loss, or give it another name with --rename=loss=NEW",
           quote(prediction.name));
  if (type.elements() == 1)
    interface.dropOutput("loss");
  context.diagnostics.note(fmt::format("the loss is the mean of {}, which is {}",
                                       quote(prediction.name), toString(type)));
  return meanOf(atLeastFloat32(prediction.value));
}

Expr elementwiseLoss(Interface &interface, const Prediction &prediction,
                     const TrainingContext &context) {
  const bool isBinary = context.options.loss == LossKind::BinaryCrossEntropy;
  const Expr given = interface.addParameter("labels", prediction.value.type().plain());
  context.diagnostics.note(fmt::format("{} loss on {}; 'labels' is {}", isBinary ? "bce" : "mse",
                                       quote(prediction.name), toString(given.type())));
  if (isBinary) {
    warnAfter(Op::Sigmoid, prediction, context.diagnostics);
    warnAfter(Op::Softmax, prediction, context.diagnostics);
  }
  const Expr value = atLeastFloat32(prediction.value);
  const Expr labels = atLeastFloat32(given);
  const Expr each = isBinary ? binary(Op::SigmoidCrossEntropyWithLogits, value, labels)
                             : unary(Op::Square, value - labels);
  return meanOf(each);
}

Expr buildLoss(Interface &interface, const Prediction &prediction, const TrainingContext &context) {
  switch (context.options.loss) {
  case LossKind::SoftmaxCrossEntropy:
    return softmaxCrossEntropy(interface, prediction, context);
  case LossKind::NextToken:
    return nextTokenLoss(interface, prediction, context);
  case LossKind::Output:
    return outputLoss(interface, prediction, context);
  default:
    return elementwiseLoss(interface, prediction, context);
  }
}

} // namespace

Expr attachLoss(Interface &interface, const TrainingContext &context) {
  const Prediction prediction = findPrediction(interface.builder(), context.options);
  interface.builder().location = {"loss"};
  const Expr loss = buildLoss(interface, prediction, context);
  interface.builder().location = {};
  if (context.options.lossOnly)
    interface.builder().graph().outputs.clear();
  interface.addOutput("loss", loss);
  return loss;
}

} // namespace gradfuse::training
