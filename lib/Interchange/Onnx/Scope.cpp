#include "Onnx/Scope.h"

#include "Common/BoundValues.h"
#include "Onnx/Rules/RuleUse.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

#include <utility>

namespace gradfuse::onnx {
namespace {

void requireOpset(std::int64_t opset, const ModelNode &node) {
  // Not has had no version since the first, so tools stamp a model of it alone with opset 1.
  if (opset < oldestOpset && node.domain.empty() && node.opType != "Not")
    fail("opset {} is older than {}, the oldest that is supported; export the model again, or "
         "convert it with onnx.version_converter",
         opset, oldestOpset);
}

[[noreturn]] void refuseUnrolling() {
  fail("loops and functions unroll to more than the limit of {} nodes; lower the trip counts",
       limits::unrolledNodes);
}

std::int64_t ownWork(const ModelGraph &body) {
  return 1 + std::ssize(body.nodes) + std::ssize(body.initializers);
}

/// The nodes of a body and of the functions that it calls, up to just past the limit. Subgraphs
/// do not count, because their branch may be folded away.
std::int64_t leastWork(const ModelGraph &body, ImportContext &context, int depth) {
  // The zero stops a function that calls itself, which the limit on nesting then refuses.
  if (!context.leastWork.try_emplace(&body, 0).second || depth > limits::nesting)
    return context.leastWork[&body];
  std::int64_t work = ownWork(body);
  for (const ModelNode &node : body.nodes)
    if (const Function *function = context.model.functionFor(node);
        function && !context.ops.find(node))
      work += leastWork(function->body, context, depth + 1);
  return context.leastWork[&body] = std::min(work, limits::unrolledNodes + 1);
}

} // namespace

Scope::Scope(ImportContext &context, ConstantFolder &folder)
    : context_(context), folder_(folder), opset_(context.model.opset) {}

Scope::Scope(const Scope &outer, ConstantFolder &folder)
    : context_(outer.context_), folder_(folder), call_(outer.call_), opset_(outer.opset_),
      depth_(outer.depth_ + 1), isInRule_(outer.isInRule_), prefix_(outer.prefix_) {
  if (depth_ > limits::nesting)
    fail("functions and subgraphs nest more than {} deep; a function must not call itself",
         limits::nesting);
}

void Scope::bind(std::string_view name, Binding binding) { names_[name] = std::move(binding); }

const Binding *Scope::find(std::string_view name) const {
  for (const Scope *scope = this; scope; scope = scope->enclosing_) {
    if (const auto found = scope->names_.find(name); found != scope->names_.end())
      return &found->second;
    if (scope->unsupported_.count(name) != 0)
      break;
  }
  return nullptr;
}

void Scope::requireSupported(std::string_view name) const {
  if (const std::exception_ptr cause = causeOfLoss(name))
    std::rethrow_exception(cause);
}

std::exception_ptr Scope::causeOfLoss(std::string_view name) const {
  for (const Scope *scope = this; scope && scope->names_.count(name) == 0;
       scope = scope->enclosing_)
    if (const auto found = scope->unsupported_.find(name); found != scope->unsupported_.end())
      return found->second;
  return nullptr;
}

/// Imports the node, or else records that its outputs depend on an unsupported op.
void Scope::importIfSupported(const ModelNode &node) {
  std::exception_ptr cause;
  for (const std::string_view name : node.inputs)
    cause = cause || unsupported_.empty() ? cause : causeOfLoss(name);
  try {
    if (!cause)
      return importNode(node);
  } catch (const UnsupportedOp &) {
    // Advice costs a sweep over the graph.
    const std::string advice =
        depth_ == 0 && unsupported_.size() < 64 ? adviseBinding(node, {}) : "";
    cause = advice.empty() ? std::current_exception()
                           : std::make_exception_ptr(UnsupportedBranch(advice));
  }
  for (const std::string_view name : node.outputs)
    if (!name.empty())
      unsupported_[name] = cause;
}

const Binding &Scope::lookUp(std::string_view name) const {
  const Binding *binding = find(name);
  if (binding)
    return *binding;
  requireSupported(name);
  fail("no node, input or initializer defines {}; export the model again", quote(name));
}

const Attribute *Scope::findAttribute(llvm::ArrayRef<Attribute> attributes,
                                      std::string_view name) const {
  const auto *found = llvm::find_if(attributes, [&](const auto &one) { return one.name == name; });
  if (found == attributes.end())
    return nullptr;
  if (found->reference.empty())
    return found;
  if (!call_)
    fail("attribute {} refers to a caller's, outside any function", quote(name));
  if (const Attribute *given = call_->scope.findAttribute(call_->node.attributes, found->reference))
    return given;
  return call_->scope.findAttribute(call_->function.defaults, found->reference);
}

void Scope::expectUnrolling(const ModelGraph &body, std::int64_t times) const {
  const std::int64_t each = std::max(leastWork(body, context_, depth_), ownWork(body));
  if (times > (limits::unrolledNodes - context_.unrolled) / each)
    refuseUnrolling();
}

void Scope::countUnrolled(std::size_t work) {
  context_.unrolled += static_cast<std::int64_t>(work);
  if (context_.unrolled > limits::unrolledNodes)
    refuseUnrolling();
}

Bindings Scope::importNodes(const ModelGraph &graph) {
  const Location outer = builder().location;
  names_.reserve(names_.size() + graph.nodes.size());
  for (const ModelNode &node : graph.nodes) {
    try {
      importIfSupported(node);
    } catch (const Error &error) {
      // A deep chain of calls is told by its outer nodes and the innermost.
      if (depth_ > 2 && std::exchange(context_.hasBlamedNode, true))
        throw;
      throw explain(node, error);
    }
  }
  builder().location = outer;
  Bindings outputs;
  for (const std::string_view name : graph.outputs)
    outputs.push_back(lookUp(name));
  return outputs;
}

Bindings Scope::inlineGraph(const ModelGraph &graph, llvm::ArrayRef<Binding> arguments) {
  Scope inner(*this, folder_);
  inner.enclosing_ = this;
  return inner.importBody(graph, arguments);
}

Bindings Scope::importRegion(Builder &region, const ModelGraph &graph,
                             llvm::ArrayRef<Binding> arguments,
                             llvm::ArrayRef<NamedBinding> captured) {
  ConstantFolder folder(region, &folder_);
  Scope inner(*this, folder);
  for (const auto &[name, binding] : captured)
    inner.bind(name, binding);
  return inner.importBody(graph, arguments);
}

Bindings Scope::importBody(const ModelGraph &graph, llvm::ArrayRef<Binding> arguments) {
  expectUnrolling(graph, 1);
  countUnrolled(ownWork(graph));
  if (arguments.size() != graph.inputs.size())
    fail("its body takes {}, but gets {}", plural(std::ssize(graph.inputs), "input"),
         arguments.size());
  for (const Initializer &initializer : graph.initializers)
    bind(initializer.name, folder_.stored(context_.tensors.read(initializer.tensor)));
  for (std::size_t index = 0; index < arguments.size(); ++index)
    bind(graph.inputs[index].name, arguments[index]);
  return importNodes(graph);
}

Bindings Scope::importOp(const ModelNode &node, llvm::ArrayRef<NamedBinding> replaced) {
  if (!replaced.empty()) {
    Scope inner(*this, folder_);
    inner.enclosing_ = this;
    inner.depth_ = depth_;
    for (const auto &[name, binding] : replaced)
      inner.bind(name, binding);
    return inner.importOp(node);
  }
  if (const OpRow *row = context_.ops.find(node)) {
    requireOpset(opset_, node);
    return row->import(NodeView(*this, node));
  }
  if (const Function *function = context_.model.functionFor(node))
    return call(node, *function);
  throw UnsupportedOp();
}

void Scope::importNode(const ModelNode &node) {
  const std::size_t valuesBefore = builder().graph().valueCount();
  const std::int64_t unrolledBefore = context_.unrolled;
  builder().location = {prefix_ + std::string(node.name)};
  GradientRule *rule = isInRule_ ? nullptr : context_.rules.find(node);
  Bindings results = rule ? importWithRule(*this, node, *rule) : importOp(node);

  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const std::string_view name = node.outputs[index];
    if (name.empty())
      continue;
    if (index >= results.size())
      fail("output {}, {}, is not supported", index, quote(name));
    if (Expr &tensor = results[index].tensor) {
      if (node.facts && node.facts->isDetached && isFloat(tensor.dtype()) &&
          !folder_.followsFrom(tensor, Source::Constants))
        tensor = unary(Op::StopGradient, tensor);
      tensor = named(folder_.fold(tensor), name);
    }
    // Each change to a sequence copies it.
    if (const auto &sequence = results[index].sequence)
      countUnrolled(sequence->size() / 32);
    bind(name, std::move(results[index]));
  }

  // A node with many results, such as a Split, counts once for each.
  const Graph &graph = builder().graph();
  if (graph.valueCount() - graph.parameters().size() > limits::onnxNodes)
    fail("the model grows to more than the limit of {} nodes; split it", limits::onnxNodes);
  // The nodes of a call or subgraph have counted themselves.
  if (depth_ > 0 && context_.unrolled == unrolledBefore)
    countUnrolled(graph.valueCount() - valuesBefore);
}

Bindings Scope::call(const ModelNode &node, const Function &function) {
  Bindings arguments;
  for (const std::string_view name : node.inputs)
    arguments.push_back(name.empty() ? Binding() : lookUp(name));
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));

  return Scope(*this, folder_).importCall({*this, node, function}, arguments);
}

Bindings Scope::callRule(Builder &region, const ModelNode &node, const Function &rule,
                         llvm::ArrayRef<Binding> arguments) {
  ConstantFolder folder(region, &folder_);
  Scope inner(*this, folder);
  inner.isInRule_ = true;
  return inner.importCall({*this, node, rule}, arguments);
}

/// Makes a new scope that of the function's body, and imports it.
Bindings Scope::importCall(const Call &call, llvm::ArrayRef<Binding> arguments) {
  call_ = &call;
  constexpr std::size_t maxPrefixLength = 200;
  if (prefix_.size() + call.node.name.size() < maxPrefixLength)
    prefix_ += fmt::format("{}/", call.node.name);
  if (call.function.opset != 0)
    opset_ = call.function.opset;
  return importBody(call.function.body, arguments);
}

/// Only the main graph's names are unique, so only they are kept.
Expr Scope::named(Expr value, std::string_view name) {
  if (depth_ > 0)
    return value;
  Graph &graph = builder().graph();
  // A node that passes its input on has no value of its own to carry the name.
  if (!graph.name(value).empty() && llvm::is_contained(context_.options.keepTensors, name))
    value = builder().create(Op::Reshape, {value}, {{attr::shape, value.shape()}});
  if (const Name &node = builder().location.node; graph.name(value).empty())
    graph.setName(value, node.str() == name ? node : Name(std::string(name)));
  return value;
}

/// Looks at the operands that steer control flow, and at one that `message` says must be known.
std::string Scope::adviseBinding(const ModelNode &node, llvm::StringRef message) const {
  const std::size_t steering = node.opType == "If" ? 1 : node.opType == "Loop" ? 2 : 0;
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    const Binding *binding = find(node.inputs[index]);
    const bool decides =
        index < steering || message.contains(quote(node.inputs[index]) + " must be known");
    if (!decides || !binding || !binding->tensor)
      continue;
    if (std::string advice = importing::adviseBinding(builder().graph(), binding->tensor);
        !advice.empty() && !message.contains(advice))
      return advice;
  }
  return {};
}

Error Scope::explain(const ModelNode &node, const Error &error) const {
  std::vector<std::string> inputs;
  for (const std::string_view name : llvm::ArrayRef<std::string_view>(node.inputs).take_front(4))
    if (const Binding *binding = find(name); binding && binding->tensor)
      inputs.push_back(fmt::format("{} {}", quote(name), toString(binding->tensor.type())));
  std::string message = fmt::format("{}{}{}: {}", describe(node), inputs.empty() ? "" : " on ",
                                    llvm::join(inputs, ", "), error.what());

  // Advice follows a semicolon. Type rules know nothing of flags, and so give none.
  const ImportOptions &options = context_.options;
  if (error.kind() == ErrorKind::Input && message.find("; ") == std::string::npos)
    message += options.inputShapes.empty() && options.dims.empty()
                   ? "; check the shapes and attributes there, and export the model again"
                   : "; check the sizes given by --input-shape and --dim";
  if (error.kind() == ErrorKind::Input)
    message += adviseBinding(node, error.what());
  return {error.kind(), message};
}

} // namespace gradfuse::onnx
