#include "Torch/Interpreter.h"

#include "Common/StoredData.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::torch {
namespace {

Ints withoutOnes(Ints shape) {
  llvm::erase_if(shape, [](std::int64_t size) { return size == 1; });
  return shape;
}

Value numberOfType(DType dtype, double number) {
  return dtype == DType::Bool ? Value{number != 0}
         : isFloat(dtype)     ? Value{number}
                              : Value{toInteger(number)};
}

/// Whether `value` is `whole`, or a Reshape of it.
bool onlyReshapes(Expr whole, Expr value) {
  const Node *node = value.builder().graph().producer(value, Op::Reshape);
  return value.id() == whole.id() || (node != nullptr && node->operands[0] == whole.id());
}

} // namespace

void Interpreter::bind(std::string_view name, Value value) { names_[name] = std::move(value); }

const Value &Interpreter::lookUp(std::string_view name) const {
  const auto found = names_.find(name);
  if (found == names_.end())
    fail("it reads {}, which is not defined, or is a result that is not supported", quote(name));
  return found->second;
}

Value Interpreter::resolve(const Value &argument) const {
  if (const auto *reference = argument.as<Reference>())
    return lookUp(reference->name);
  if (!argument.as<Value::List>())
    return argument;
  Value::List list;
  for (const Value &entry : *argument.as<Value::List>())
    list.push_back(resolve(entry));
  return {std::move(list)};
}

void Interpreter::run() {
  const Location outer = builder().location;
  for (const FxNode &node : graph_.nodes) {
    try {
      importNode(node);
    } catch (const Error &error) {
      if (std::exchange(context_.hasBlamedNode, true))
        throw;
      throw explain(node, error);
    }
  }
  builder().location = outer;
}

Value::List Interpreter::apply(llvm::ArrayRef<Value> arguments) {
  if (arguments.size() != graph_.inputs.size())
    fail("its body takes {}, but gets {}", plural(std::ssize(graph_.inputs), "input"),
         arguments.size());
  for (const auto [input, argument] : llvm::zip(graph_.inputs, arguments))
    if (const auto *reference = input.as<Reference>())
      bind(reference->name, argument);
  run();
  return *resolve({graph_.outputs}).as<Value::List>();
}

Type Interpreter::declaredType(std::string_view name) const {
  if (const auto number = graph_.numbers.find(name); number != graph_.numbers.end())
    return {number->second.first};
  const TensorMeta &meta = metaOf(graph_, name);
  if (!meta.isDense)
    fail("it gives a sparse tensor, which is not supported");
  Type type{dtypeOf(meta.elementType())};
  for (const SymbolicInt &size : meta.sizes)
    type.shape.push_back(context_.symbols.integer(size));
  requireValidShape(type.shape);
  return type;
}

std::optional<Value> Interpreter::knownNumber(Expr value) const {
  const std::optional<Literal> known =
      value.type().elements() == 1 ? folder_.evaluate(value, Source::Constants) : std::nullopt;
  if (!known)
    return std::nullopt;
  return isInteger(value.dtype()) ? Value{known->integerAt(0)}
                                  : numberOfType(value.dtype(), known->doubleAt(0));
}

/// Arithmetic on sizes needs no importer, since the file has a formula for its result.
bool Interpreter::bindIfSymbolic(const FxNode &node) {
  const auto number =
      node.results.size() == 1 ? graph_.numbers.find(node.results[0]) : graph_.numbers.end();
  if (number == graph_.numbers.end())
    return false;
  const std::optional<double> value = context_.symbols.evaluate(number->second.second);
  if (value)
    bind(node.results[0], numberOfType(number->second.first, *value));
  return value.has_value();
}

void Interpreter::importNode(const FxNode &node) {
  if (bindIfSymbolic(node))
    return;
  const std::optional<TorchImporters::Match> match = context_.ops.find(node.op);
  if (!match)
    fail("it is not supported on a number that depends on data; keep that number in a tensor");
  node_ = &node;
  builder().location = {'%' + node.name};
  if (node.hadOwnGradient)
    context_.lostGradients.push_back(node.name);
  Value::List values;
  for (const Argument &argument : node.arguments)
    values.push_back(resolve(argument.value));
  const Call call(*this, node, match->row.names, match->row.mainOp, std::move(values));
  if (node.wasInPlace && call.isTensor(0) &&
      (call.reference(0)->isCutFromHistory() ||
       (node.wasDetached && call.reference(0)->hasHistory())))
    context_.lostWrites.push_back(node.name);
  const Results results = match->row.import(call);
  for (const auto [value, name] : llvm::zip(results, node.results)) {
    if (!value || name.empty())
      continue;
    const Value placed =
        place(call, *match, conform(value, name), name, tracksGradients_ && !node.wasDetached);
    bind(name, withName(placed, name));
  }
  call.requireAllRead();
  if (builder().graph().valueCount() > limits::torchNodes)
    fail("the model grows to more than the limit of {} nodes; split it", limits::torchNodes);
}

Expr Interpreter::conform(Expr value, const std::string &name) const {
  const Type declared = declaredType(name);
  if (withoutOnes(value.shape()) != withoutOnes(declared.shape))
    fail("it gives the shape {}, but the file declares {}", toString(value.shape()),
         toString(declared.shape));
  return reshape(cast(value, declared.dtype), declared.shape);
}

/// Decides whose memory a result lies in.
Value Interpreter::place(const Call &call, const TorchImporters::Match &match, Expr value,
                         const std::string &name, bool isTracked) {
  if (const auto number = graph_.numbers.find(name); number != graph_.numbers.end()) {
    std::optional<Value> known = knownNumber(value);
    if (!known)
      return {Tensor::owning(detached(value), nullptr, false)};
    if (const std::string &expression = number->second.second.expression; isOneSymbol(expression))
      context_.symbols.bind(firstSymbolOf(expression),
                            folder_.evaluate(value, Source::Constants)->doubleAt(0));
    return std::move(*known);
  }
  const TensorMeta &meta = metaOf(graph_, name);
  const Sharing sharing = match.row.sharing;
  const TensorRef self = sharing != Sharing::Never || match.isInPlace ? call.reference(0) : nullptr;
  const bool isView = sharing == Sharing::View
                          ? value.dtype() == self->read().dtype()
                          : sharing == Sharing::IfPossible && onlyReshapes(self->read(), value) &&
                                self->meta() && haveSameSpacing(*self->meta(), meta) &&
                                !call.flag("copy");
  if (isView) {
    const TensorRef view = Tensor::viewing(self, value, &meta);
    // Outside autograd, an op that changes nothing gives its operand itself, gradient and all.
    const bool isSelf =
        sharing == Sharing::IfPossible && value.id() == self->read().id() && !node_->wasDetached;
    return {isTracked || isSelf ? view : Tensor::detaching(view)};
  }
  if (const TensorRef target = call.has("out")   ? call.reference("out")
                               : match.isInPlace ? self
                                                 : nullptr) {
    target->write(value, isTracked);
    return {target};
  }
  value = folder_.fold(value);
  return {Tensor::owning(isTracked ? value : detached(value), &meta, isTracked)};
}

Value Interpreter::withName(const Value &value, const std::string &name) {
  const auto *tensor = value.as<TensorRef>();
  if (!tensor)
    return value;
  Expr named = (*tensor)->read();
  Graph &graph = builder().graph();
  // A node that passes its operand on has no value of its own to carry the name. Later nodes read
  // the copy, so that a derivative by it sees exactly its readers.
  const bool needsCopy =
      llvm::is_contained(context_.options.keepTensors, name) && !graph.name(named).empty();
  if (needsCopy)
    named = builder().create(Op::Reshape, {named}, {{attr::shape, named.shape()}});
  if (graph.name(named).empty() && !graph.parameterOf(named))
    graph.setName(named, name);
  return needsCopy ? Value{Tensor::viewing(*tensor, named, (*tensor)->meta())} : value;
}

void Interpreter::bindResults(llvm::ArrayRef<Value> results) {
  for (const auto [value, name] : llvm::zip(results, node_->results)) {
    Value result = value;
    if (const auto *tensor = value.as<TensorRef>(); tensor && graph_.tensors.count(name) != 0)
      result = {Tensor::viewing(*tensor, (*tensor)->read(), &metaOf(graph_, name))};
    bind(name, withName(result, name));
  }
}

Error Interpreter::explain(const FxNode &node, const Error &error) const {
  std::vector<std::string> operands;
  for (const Argument &argument : llvm::ArrayRef<Argument>(node.arguments).take_front(4))
    if (const auto *reference = argument.value.as<Reference>())
      if (const auto found = names_.find(reference->name);
          found != names_.end() && found->second.as<TensorRef>())
        operands.push_back(fmt::format("{} {}", quote(reference->name),
                                       toString((*found->second.as<TensorRef>())->read().type())));
  std::string message =
      fmt::format("{} node {}{}{}: {}", quote(node.op), quote(node.name),
                  operands.empty() ? "" : " on ", llvm::join(operands, ", "), error.what());
  const ImportOptions &options = context_.options;
  if (message.find("; ") == std::string::npos &&
      !(options.inputShapes.empty() && options.dims.empty()))
    message += "; check the sizes given by --input-shape and --dim";
  return {error.kind(), message};
}

} // namespace gradfuse::torch
