#include "MindIR/Interpreter.h"

#include "MindIR/Branch.h"
#include "MindIR/ChannelsLast.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::mindir {
namespace {

/// An error that already names its node, and that the calls around it pass on as it is.
struct NodeError : Error {
  using Error::Error;
};

NodeError explain(const ModelNode &node, llvm::ArrayRef<Value> arguments, const Error &error) {
  std::vector<std::string> types;
  for (const Value &argument : arguments.take_front(4))
    if (const auto *tensor = argument.as<Expr>())
      types.push_back(toString(tensor->type()));
    else if (const auto *variable = argument.as<Variable>())
      types.push_back(toString(variable->parameter.type()));
  // Advice follows a semicolon, and type rules give none.
  const bool lacksAdvice =
      error.kind() == ErrorKind::Input && !llvm::StringRef(error.what()).contains("; ");
  return {error.kind(),
          fmt::format("{}{}{}: {}{}", describe(node), types.empty() ? "" : " on ",
                      llvm::join(types, ", "), error.what(),
                      lacksAdvice ? "; check the input shapes, or export the model again" : "")};
}

/// Gives a result the dtype that MindSpore inferred for it, and refuses another shape, which would
/// mean that the op was misread.
Expr conformed(Expr result, const TensorHeader &declared) {
  result = cast(result, dtypeOf(declared.elementType));
  if (llvm::any_of(declared.dims, [](std::int64_t dim) { return dim < 0; }))
    return result;
  // Releases differ on whether a lone number has rank 0 or 1.
  if (result.type().elements() == 1 && elementCount(declared.dims) == 1)
    return reshape(result, declared.dims);
  if (result.shape() != declared.dims)
    fail("it gives the shape {}, but the file declares {}", toString(result.shape()),
         toString(declared.dims));
  return result;
}

} // namespace

Value Interpreter::run(Block &block, std::vector<Value> inputs) {
  for (Value &input : inputs)
    input = buffers_.allocatedInput(input);
  const Value result = call(block, Value::of(&model_.main()), std::move(inputs));
  return buffers_.read(result, block.now());
}

Value Interpreter::call(Block &block, const Value &function, std::vector<Value> arguments) {
  Frames frames;
  std::optional<Value> result = enter(block, function, std::move(arguments), frames);
  while (!frames.empty()) {
    Frame &frame = frames.back();
    if (result)
      bind(frame.graph->nodes[frame.nextNode++].name, std::move(*result));
    if (frame.nextNode == frame.graph->nodes.size())
      result = leave(frames);
    else
      result = evaluate(block, frame.graph->nodes[frame.nextNode], frames);
  }
  return result.value_or(Value());
}

Value Interpreter::branch(Block &block, const Compound &choice,
                          const std::vector<Value> &arguments) {
  std::vector<BufferId> written;
  Value result = importBranch(block, block.tensorOf(choice.items[0]), [&](Block &arm, bool isThen) {
    return buffers_.inArm(
        arm, [&] { return call(arm, choice.items[isThen ? 1 : 2], arguments); }, written);
  });
  buffers_.forget(block, written);
  return result;
}

std::optional<Value> Interpreter::enter(Block &block, Value function, std::vector<Value> arguments,
                                        Frames &frames) {
  while (const Compound *partial = function.as(CompoundKind::Partial)) {
    arguments.insert(arguments.begin(), partial->items.begin() + 1, partial->items.end());
    function = Value(partial->items.front());
  }
  countSteps(1 + arguments.size());
  if (const Compound *choice = function.as(CompoundKind::Choice))
    return branch(block, *choice, arguments);
  if (!function.as<const ModelGraph *>())
    fail("it calls a value that is no function");
  const ModelGraph &graph = **function.as<const ModelGraph *>();
  if (arguments.size() != graph.inputs.size())
    fail("graph {} takes {}, but is given {}", quote(graph.name),
         plural(std::ssize(graph.inputs), "input"), arguments.size());
  if (std::exchange(isRunning_, true))
    countSteps(graph.nodes.size());
  frames.push_back({&graph, 0, shadowed_.size()});
  for (auto [input, argument] : llvm::zip(graph.inputs, arguments))
    bind(input.name, std::move(argument));
  return std::nullopt;
}

Value Interpreter::leave(Frames &frames) {
  Value result = lookUp(frames.back().graph->output);
  for (; shadowed_.size() > frames.back().shadowedBefore; shadowed_.pop_back()) {
    auto &[name, earlier] = shadowed_.back();
    if (earlier)
      bindings_[name] = std::move(*earlier);
    else
      bindings_.erase(name);
  }
  frames.pop_back();
  return result;
}

std::optional<Value> Interpreter::evaluate(Block &block, const ModelNode &node, Frames &frames) {
  std::vector<Value> arguments;
  try {
    for (const std::string_view name : node.inputs)
      arguments.push_back(lookUp(name));
    block.builder().location = {std::string(node.label())};
    if (node.isCall)
      return enter(block, lookUp(node.op), arguments, frames);
    Value result =
        needsBuffers_ ? applyOpToBuffers(block, node, arguments) : applyOp(block, node, arguments);
    // Flags such as --loss-on can name the tensors of the main graph.
    if (const auto *tensor = result.as<Expr>();
        tensor && frames.size() == 1 && block.depth() == 0 && block.graph().name(*tensor).empty())
      block.graph().setName(*tensor, std::string(localName(node.name)));
    return result;
  } catch (const NodeError &) {
    throw;
  } catch (const Error &error) {
    throw explain(node, arguments, error);
  }
}

Value Interpreter::applyOpToBuffers(Block &block, const ModelNode &node,
                                    llvm::ArrayRef<Value> arguments) {
  const OpRow &row = ops_.at(node.op);
  if (node.op == "Load" && arguments.size() == 2 && arguments[1].as<Monad>()) {
    const Value loaded = buffers_.read(arguments[0], *arguments[1].as<Monad>());
    return applyOp(block, node, {loaded.inBuffer(0), arguments[1]});
  }
  if (row.passesValues)
    return applyOp(block, node, arguments);
  std::vector<Value> contents;
  for (const Value &argument : arguments)
    contents.push_back(buffers_.read(argument, block.now()));
  const Value result = applyOp(block, node, contents);
  if (row.overwrites)
    return buffers_.write(block, arguments.front(), result);
  return node.op.ends_with("View") ? buffers_.viewsOf(arguments.front(), result, block.now())
                                   : result;
}

Value Interpreter::applyOp(Block &block, const ModelNode &node,
                           llvm::ArrayRef<Value> arguments) const {
  const OpRow &row = ops_.at(node.op);
  const Call call(block, decoder_, ops_, node, arguments);
  if (row.passesValues)
    return row.import(call);
  const Value result = hasChannelsLast(call) ? importChannelsLast(call) : row.import(call);
  if (block.graph().valueCount() - block.graph().parameters().size() > limits::mindirNodes)
    fail("the model grows to more than the limit of {} nodes; split it", limits::mindirNodes);
  std::optional<TensorHeader> declared = declaredTensor(node);
  return mapLeaves(result, [&](const Value &leaf) {
    const std::optional<TensorHeader> type = std::exchange(declared, std::nullopt);
    return block.folded(type && leaf.as<Expr>() ? conformed(block.tensorOf(leaf), *type) : leaf);
  });
}

Value Interpreter::lookUp(std::string_view name) const {
  if (const auto found = bindings_.find(name); found != bindings_.end())
    return found->second;
  if (const ModelGraph *graph = model_.findGraph(name))
    return Value::of(graph);
  if (const ModelNode *constant = model_.findConstant(name))
    return decoder_.value(constant->attributes.front().message);
  fail("{} is read before anything defines it: the graph has a cycle, or the file is damaged; "
       "export the model again",
       quote(name));
}

void Interpreter::bind(std::string_view name, Value value) {
  const auto [entry, isNew] = bindings_.try_emplace(name);
  shadowed_.emplace_back(name, isNew ? std::nullopt : std::optional(std::move(entry->second)));
  entry->second = needsBuffers_ ? buffers_.allocated(value) : std::move(value);
}

void Interpreter::countSteps(std::size_t count) {
  steps_ += count;
  if (steps_ > limits::unrolledNodes)
    fail("the model's calls unroll to more than {} values; lower the trip counts of its loops",
         limits::unrolledNodes);
}

} // namespace gradfuse::mindir
