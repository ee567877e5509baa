// If, Loop and Scan. What is known at compile time folds or unrolls; the rest becomes regions.
#include "Onnx/Ops/Families.h"
#include "Onnx/Scope.h"
#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/SetVector.h>

namespace gradfuse::onnx {
namespace {

/// A longer loop stays a loop, if its end shows only while it is unrolled, or when it runs.
constexpr std::int64_t maxConditionalTrips = 4096;

void refuseLevels(const Binding &binding) {
  if (binding.levels)
    fail("a quantized value passes through control flow, which would cut its gradient; dequantize "
         "it first");
}

Exprs tensorsOf(llvm::ArrayRef<Binding> bindings) {
  Exprs tensors;
  for (const Binding &binding : bindings) {
    if (!binding.tensor)
      fail("a sequence or absent value passes through control flow that depends on data; use "
           "tensors there");
    refuseLevels(binding);
    tensors.push_back(binding.tensor);
  }
  return tensors;
}

Bindings bindingsOf(llvm::ArrayRef<Expr> tensors) {
  return Bindings(tensors.begin(), tensors.end());
}

Expr asScalar(Expr x) { return reshape(x, {}); }

std::optional<std::int64_t> knownInteger(const NodeView &node, Expr scalar, Source allowed) {
  const std::optional<Literal> known = node.scope().folder().evaluate(scalar, allowed);
  return known ? std::optional(known->integerAt(0)) : std::nullopt;
}

/// What subgraphs read from outside. A region sees only its parameters, so each such tensor
/// becomes an operand, but a constant is copied in, where it can still fold.
class Captures {
public:
  Captures(const NodeView &node, llvm::ArrayRef<const ModelGraph *> graphs) : scope_(node.scope()) {
    for (const ModelGraph *graph : graphs)
      names_.insert(graph->captures.begin(), graph->captures.end());
    forEachTensor([&](Expr tensor) {
      if (!constantOf(tensor))
        operands_.push_back(tensor);
      return tensor;
    });
  }

  /// The captured operands go last.
  Values after(llvm::ArrayRef<Expr> own) const {
    Values all = idsOf(own);
    llvm::append_range(all, operands_);
    return all;
  }

  Exprs import(Builder &region, llvm::ArrayRef<Expr> parameters, const ModelGraph &graph,
               llvm::ArrayRef<Binding> arguments) const {
    const Expr *next = parameters.end() - operands_.size();
    const auto captured = forEachTensor([&](Expr tensor) {
      const Literal *constant = constantOf(tensor);
      return constant ? region.constant(*constant) : *next++;
    });
    return tensorsOf(scope_.importRegion(region, graph, arguments, captured));
  }

private:
  const Literal *constantOf(Expr tensor) const {
    return scope_.builder().graph().constantOf(tensor);
  }

  /// Returns the bindings with each tensor replaced.
  std::vector<std::pair<std::string_view, Binding>>
  forEachTensor(llvm::function_ref<Expr(Expr)> replace) const {
    std::vector<std::pair<std::string_view, Binding>> replaced;
    for (const llvm::StringRef name : names_) {
      Binding binding = scope_.lookUp(name);
      if (binding.tensor)
        binding.tensor = replace(binding.tensor);
      if (binding.levels)
        binding.levels = replace(binding.levels);
      if (binding.sequence) {
        scope_.countUnrolled(binding.sequence->size());
        Exprs elements;
        for (const Expr element : *binding.sequence)
          elements.push_back(replace(element));
        binding = Binding::ofSequence(std::move(elements));
      }
      replaced.emplace_back(name, std::move(binding));
    }
    return replaced;
  }

  Scope &scope_;
  llvm::SetVector<llvm::StringRef> names_;
  Values operands_;
};

/// Builds regions if the condition depends on data. Where that cannot be done, as when the arms
/// differ in shape, the inputs of a model that is run directly may still decide.
Bindings keepOrFold(const NodeView &node, Expr condition, llvm::function_ref<Bindings()> keep,
                    llvm::function_ref<Bindings(bool)> fold) {
  std::optional<std::int64_t> known = knownInteger(node, condition, Source::Constants);
  try {
    if (!known)
      return keep();
  } catch (const Error &error) {
    if (error.kind() == ErrorKind::Input)
      known = knownInteger(node, condition, Source::GivenInputs);
    if (!known)
      throw;
  }
  return fold(*known != 0);
}

Bindings importIf(const NodeView &node) {
  const Expr condition = asScalar(node.input(0));
  const ModelGraph &thenGraph = node.graph("then_branch");
  const ModelGraph &elseGraph = node.graph("else_branch");
  const auto keep = [&] {
    const Captures captures(node, {&thenGraph, &elseGraph});
    const auto arm = [&](const ModelGraph &graph) {
      return [&](Builder &build, llvm::ArrayRef<Expr> parameters) {
        return captures.import(build, parameters, graph, {});
      };
    };
    return bindingsOf(
        node.builder().ifElse(condition, captures.after({}), arm(thenGraph), arm(elseGraph)));
  };
  return keepOrFold(node, condition, keep, [&](bool holds) {
    return node.scope().inlineGraph(holds ? thenGraph : elseGraph, {});
  });
}

/// The tensors that the trips of a loop give, to be stacked.
class ScanOutputs {
public:
  explicit ScanOutputs(std::size_t count) : outputs_(count) {}

  bool empty() const { return outputs_.empty(); }

  /// Takes the last of a body's results.
  void add(llvm::ArrayRef<Binding> results) {
    const Exprs tensors = tensorsOf(results.take_back(outputs_.size()));
    for (std::size_t index = 0; index < outputs_.size(); ++index)
      outputs_[index].push_back(tensors[index]);
  }

  /// A loop of no trips has had one added all the same, for its types.
  Expr stacked(std::size_t index, std::int64_t trips, std::int64_t axis, bool reversed) const {
    Exprs parts = outputs_[index];
    if (reversed)
      std::reverse(parts.begin(), parts.end());
    return slice(stack(parts, axis), axis, 0, trips);
  }

private:
  std::vector<Exprs> outputs_;
};

/// The body maps (trip, condition, carried...) to (condition, carried..., scanned...).
class LoopImporter {
public:
  explicit LoopImporter(const NodeView &node)
      : node_(node), body_(node.graph("body")), carried_(initialValues(node)),
        scans_(countScans(body_, carried_.size())) {
    condition_ = node.has(1) ? asScalar(node.input(1)) : node.builder().scalar(DType::Bool, 1);
    if (node.has(0)) {
      limit_ = asScalar(node.input(0));
      knownLimit_ = knownInteger(node, limit_, Source::GivenInputs);
    }
  }

  Bindings import() {
    if (!unroll())
      return LoopImporter(node_).importAsWhile();
    if (trip_ == 0 && !scans_.empty())
      scans_.add(node_.scope().inlineGraph(body_, arguments()));
    Bindings results = carried_;
    for (std::size_t index = 0; results.size() + 1 < body_.outputs.size(); ++index)
      results.push_back(scans_.stacked(index, trip_, 0, false));
    return results;
  }

private:
  static Bindings initialValues(const NodeView &node) {
    Bindings values;
    for (std::size_t index = 2; index < node.inputCount(); ++index)
      values.push_back(node.binding(index));
    return values;
  }

  static std::size_t countScans(const ModelGraph &body, std::size_t carried) {
    if (body.outputs.size() <= carried)
      fail("its body must give a condition and {} carried values", carried);
    return body.outputs.size() - carried - 1;
  }

  /// Whether the number of trips decides a shape, or the length of a sequence.
  bool mustUnroll() const {
    return !scans_.empty() ||
           llvm::any_of(carried_, [](const Binding &one) { return !one.tensor; });
  }

  /// False if the loop has to stay one.
  bool unroll() {
    const Source allowed = mustUnroll() ? Source::GivenInputs : Source::Constants;
    const ValueId firstCondition = condition_;
    const bool repeats = repeatsItsCondition();
    const std::int64_t &unrolled = node_.scope().context().unrolled;
    for (std::int64_t lastCost = 0; !knownLimit_ || trip_ < *knownLimit_; ++trip_) {
      const std::optional<std::int64_t> goesOn = knownInteger(node_, condition_, allowed);
      if (goesOn == 0)
        break;
      // Past the first trips, any loop is taken to run to its limit.
      const bool keepsCondition = trip_ > 0 && (condition_.id() == firstCondition || repeats);
      if (trip_ > 0 && !limit_ && goesOn && repeats)
        fail("it has no trip count, and its condition always holds, so it never ends");
      const bool runsToLimit = keepsCondition || trip_ >= maxConditionalTrips;
      if (runsToLimit &&
          (!knownLimit_ || *knownLimit_ - trip_ > (limits::unrolledNodes - unrolled) /
                                                      std::max<std::int64_t>(lastCost, 1)))
        return false;
      const std::int64_t before = unrolled;
      if (goesOn && (knownLimit_ || !limit_))
        inlineTrip();
      else if (!mustUnroll() && knownLimit_ && *knownLimit_ <= maxConditionalTrips)
        guardTrip();
      else
        return false;
      lastCost = unrolled - before;
    }
    return true;
  }

  Bindings arguments() const {
    Bindings all{node_.builder().scalar(DType::Int64, trip_), condition_};
    all.append(carried_);
    return all;
  }

  /// Whether the body passes its condition on, or gives a Constant for it.
  bool repeatsItsCondition() const {
    const std::string_view result = body_.outputs.front();
    const std::string_view given = body_.inputs.size() > 1 ? body_.inputs[1].name : "";
    return result == given || llvm::any_of(body_.nodes, [&](const ModelNode &node) {
             return llvm::is_contained(node.outputs, result) &&
                    (node.opType == "Constant" ||
                     (node.opType == "Identity" && llvm::is_contained(node.inputs, given)));
           });
  }

  /// Takes (condition, carried...). The standard has a Loop without a condition ignore its body's,
  /// but runtimes honour it, and exporters write `break` so.
  void advance(llvm::ArrayRef<Binding> results) {
    condition_ = asScalar(tensorsOf(results.front()).front());
    std::copy_n(results.begin() + 1, carried_.size(), carried_.begin());
  }

  void inlineTrip() {
    const Bindings results = node_.scope().inlineGraph(body_, arguments());
    advance(results);
    scans_.add(results);
  }

  /// One trip in a region: from (condition, carried..., captured...) to (condition, carried...).
  Exprs importTrip(const Captures &captures, Expr trip, llvm::ArrayRef<Expr> parameters) const {
    Bindings inputs{trip};
    llvm::append_range(inputs, parameters.take_front(1 + carried_.size()));
    Exprs results = captures.import(trip.builder(), parameters, body_, inputs);
    results.front() = asScalar(results.front());
    return results;
  }

  Exprs state() const {
    Exprs all{condition_};
    all.append(tensorsOf(carried_));
    return all;
  }

  /// A loop that may leave early is a chain of Ifs, which has a gradient.
  void guardTrip() {
    const Captures captures(node_, {&body_});
    const auto run = [&](Builder &build, llvm::ArrayRef<Expr> parameters) {
      return importTrip(captures, build.scalar(DType::Int64, trip_), parameters);
    };
    const auto skip = [&](Builder &, llvm::ArrayRef<Expr> parameters) {
      return Exprs(parameters.begin(), parameters.begin() + 1 + carried_.size());
    };
    advance(bindingsOf(node_.builder().ifElse(condition_, captures.after(state()), run, skip)));
  }

  /// The While carries (trip, limit, condition, carried..., captured...).
  Bindings importAsWhile() {
    if (mustUnroll())
      fail("the shape of its outputs depends on the number of trips, which depends on data or is "
           "too large to unroll; export it with a small constant trip count and no early exit");
    Builder &outer = node_.builder();
    const Captures captures(node_, {&body_});
    Exprs own{outer.scalar(DType::Int64, 0),
              limit_ ? cast(limit_, DType::Int64) : outer.scalar(DType::Int64, 0x1p62)};
    own.append(state());
    const auto goesOn = [](Builder &, llvm::ArrayRef<Expr> parameters) {
      return Exprs{logicalAnd(less(parameters[0], parameters[1]), parameters[2])};
    };
    const auto step = [&](Builder &, llvm::ArrayRef<Expr> parameters) {
      Exprs next{parameters[0] + 1, parameters[1]};
      next.append(importTrip(captures, parameters[0], parameters.drop_front(2)));
      llvm::append_range(next, parameters.drop_front(next.size()));
      return next;
    };
    const Exprs results = outer.whileLoop(captures.after(own), goesOn, step);
    advance(bindingsOf(llvm::ArrayRef<Expr>(results).drop_front(2)));
    return carried_;
  }

  const NodeView &node_;
  const ModelGraph &body_;
  Bindings carried_;
  ScanOutputs scans_;
  Expr condition_, limit_;
  std::optional<std::int64_t> knownLimit_;
  std::int64_t trip_ = 0;
};

Bindings importLoop(const NodeView &node) { return LoopImporter(node).import(); }

/// Entry `index` of a list that is all zeros when it is left out.
std::int64_t scanSetting(const NodeView &node, std::string_view name, std::size_t index) {
  const Ints list = node.integers(name);
  if (!list.empty() && index >= list.size())
    fail("{} is {}, which is too short", name, toString(list));
  return list.empty() ? 0 : list[index];
}

/// The slices of a scanned input, in the order of the trips. An empty one gives a slice of zeros.
Exprs scannedSlices(const NodeView &node, Expr x, std::size_t index) {
  const std::int64_t axis = normalizeAxis(scanSetting(node, "scan_input_axes", index), x.rank());
  if (x.dim(axis) == 0)
    return {reduceSum(x, {axis}, false)};
  Exprs slices = unstack(x, axis);
  if (scanSetting(node, node.opset() < 9 ? "directions" : "scan_input_directions", index) != 0)
    std::reverse(slices.begin(), slices.end());
  return slices;
}

/// The body maps (state..., slices...) to (state..., scanned...).
Exprs unrollScan(const NodeView &node, llvm::ArrayRef<Expr> inputs) {
  const ModelGraph &body = node.graph("body");
  const std::size_t scanned = requireSize("num_scan_inputs", node.integer("num_scan_inputs"));
  if (scanned > inputs.size() || body.outputs.size() < inputs.size() - scanned)
    fail("num_scan_inputs, {}, fits neither its inputs nor its body", scanned);
  const std::size_t states = inputs.size() - scanned;
  const std::int64_t trips = inputs[states].dim(scanSetting(node, "scan_input_axes", 0));
  node.scope().expectUnrolling(body, trips);
  std::vector<Exprs> slices;
  for (std::size_t index = 0; index < scanned; ++index) {
    if (inputs[states + index].dim(scanSetting(node, "scan_input_axes", index)) != trips)
      fail("the scanned inputs differ in length");
    slices.push_back(scannedSlices(node, inputs[states + index], index));
  }

  Exprs results(inputs.begin(), inputs.begin() + states);
  ScanOutputs scans(body.outputs.size() - states);
  for (std::size_t trip = 0; trip < slices.front().size(); ++trip) {
    Bindings arguments = bindingsOf(results);
    for (const Exprs &input : slices)
      arguments.push_back(input[trip]);
    const Bindings outputs = node.scope().inlineGraph(body, arguments);
    scans.add(outputs);
    if (trips > 0)
      results = tensorsOf(llvm::ArrayRef<Binding>(outputs).take_front(states));
  }
  for (std::size_t index = 0; results.size() < body.outputs.size(); ++index)
    results.push_back(scans.stacked(index, trips, scanSetting(node, "scan_output_axes", index),
                                    scanSetting(node, "scan_output_directions", index) != 0));
  return results;
}

/// In opset 8 every input and output has a batch axis first, and input 0 holds lengths.
Bindings importBatchedScan(const NodeView &node) {
  if (node.has(0))
    fail("sequence_lens is not supported; export the model with opset 9 or newer");
  const std::int64_t batch = requireSize("the batch", node.inputOfRankAtLeast(1, 1).dim(0));
  node.scope().expectUnrolling(node.graph("body"), batch);
  ScanOutputs rows(node.graph("body").outputs.size());
  for (std::int64_t row = 0; row < batch; ++row) {
    Exprs inputs;
    for (std::size_t index = 1; index < node.inputCount(); ++index)
      inputs.push_back(squeeze(slice(node.input(index), 0, row, row + 1), 0));
    rows.add(bindingsOf(unrollScan(node, inputs)));
  }
  Bindings results;
  while (results.size() < node.graph("body").outputs.size())
    results.push_back(rows.stacked(results.size(), batch, 0, false));
  return results;
}

Bindings importScan(const NodeView &node) {
  for (std::size_t index = 0; index < node.inputCount(); ++index)
    refuseLevels(node.binding(index));
  return node.opset() < 9 ? importBatchedScan(node) : bindingsOf(unrollScan(node, node.inputs()));
}

} // namespace

OpRows controlFlowOps() {
  return {{"If", importIf, Op::If}, {"Loop", importLoop, Op::If}, {"Scan", importScan, Op::Concat}};
}

} // namespace gradfuse::onnx
