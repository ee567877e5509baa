// Adds the adapters' weights, and their two thin products beside each product of the model.
#include "Lora.h"

#include "TrainingStep.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>
#include <random>

namespace gradfuse::training {
namespace {

/// PEFT's default for both the rank and alpha.
constexpr std::int64_t defaultAdapterSetting = 8;

void checkAdapterOptions(const TrainingOptions &options) {
  constexpr std::int64_t largestRank = 4096;
  if (options.lora.empty() && (options.loraRank || options.loraAlpha))
    fail("{} applies only with --lora", options.loraRank ? "--lora-rank" : "--lora-alpha");
  if (options.loraRank && (*options.loraRank < 1 || *options.loraRank > largestRank))
    fail("--lora-rank must be from 1 to {}, but is {}", largestRank, *options.loraRank);
  if (const std::optional<double> alpha = options.loraAlpha;
      alpha &&
      !(*alpha >= std::numeric_limits<float>::min() && *alpha <= std::numeric_limits<float>::max()))
    fail("--lora-alpha must be a finite number above zero, but is {}", *alpha);
}

/// Draws A as PEFT does, uniformly within 1 / sqrt(in). The values depend on the name, and so not
/// on the order of the layers or on which others are adapted.
Literal firstValuesOfA(const std::string &name, const Type &type, std::int64_t seed) {
  std::mt19937_64 engine(stableHash(fmt::format("{} {}", seed, name)));
  const double bound = 1 / std::sqrt(static_cast<double>(type.dim(1)));
  return uniformWeights(engine, type.dtype, type.shape, bound);
}

/// A or B, or a slice of it, with the axis that is not the rank.
struct Factor {
  Expr matrix;
  std::int64_t axis = 0;
};

/// What an adapter adds to a matrix: the product of two factors, summed over the rank.
struct Factors {
  Factor rows, columns;
};

/// Applies a view of the matrix to the factors. Axes before the last two only repeat the matrix.
void applyView(const Graph &graph, ValueId view, Factors &factors) {
  const Node &node = *graph.producer(view);
  if (swapsMatrixAxes(node))
    std::swap(factors.rows, factors.columns);
  std::int64_t axis = graph.type(view).rank() - 2;
  for (Factor *factor : {&factors.rows, &factors.columns}) {
    if (node.op == Op::StridedSlice) {
      factor->matrix = slice(factor->matrix, factor->axis, node.attrs.get(attr::begin)[axis],
                             node.attrs.get(attr::end)[axis], node.attrs.get(attr::strides)[axis]);
    } else if (node.op == Op::Split && node.attrs.get(attr::axis) == axis) {
      std::int64_t begin = 0;
      for (std::size_t index = 0; index < graph.resultIndex(view); ++index)
        begin += graph.type(node.result(index)).dim(axis);
      factor->matrix =
          slice(factor->matrix, factor->axis, begin, begin + graph.type(view).dim(axis));
    }
    ++axis;
  }
}

/// The product's result with its adapter. Beside 16-bit weights the sum is in float32, as in PEFT.
Expr adaptedProduct(Rewriter &rewriter, const WeightRead &read, Factors factors, double scale) {
  const Node &product = *read.product;
  Builder &build = rewriter.at(product);
  const Expr frozen = build.createAll(product, idsOf(rewriter[product.operands])).front();
  for (const ValueId view : read.views)
    applyView(rewriter.source(), view, factors);
  const bool transposeA = product.attrs.get(attr::transposeA);
  const bool transposeB = product.attrs.get(attr::transposeB);
  if (read.operand == 1 ? transposeB : transposeA)
    std::swap(factors.rows, factors.columns);

  const auto &[rows, columns] = factors;
  const DType dtype = rows.matrix.dtype();
  const Expr x = cast(rewriter[product.operands[1 - read.operand]], dtype);
  Expr thin = read.operand == 1 ? matMul(x, rows.matrix, transposeA, rows.axis == 1)
                                : matMul(columns.matrix, x, columns.axis == 0, transposeB);
  if (scale != 1)
    thin = thin * scale;
  const Expr change = read.operand == 1 ? matMul(thin, columns.matrix, false, columns.axis == 0)
                                        : matMul(rows.matrix, thin, rows.axis == 1, false);
  return cast(cast(frozen, dtype) + change, frozen.dtype());
}

/// The first read of a weight says which of its axes is the input.
Adapter describeAdapter(const Graph &graph, const AdaptedWeight &adapted, double scale) {
  const WeightRead &first = adapted.reads.front();
  const bool isQuantized = first.floats != adapted.weight;
  return {.weight = graph.name(adapted.weight).str(),
          .module = adapted.module,
          .scale = scale,
          .isQuantized = isQuantized,
          .isLookedUp = adapted.isLookedUp && !isQuantized,
          .type = graph.type(first.floats).plain(),
          .steps = first.steps};
}

Factors addFactors(Interface &interface, const Adapter &adapter, const WeightRead &first,
                   std::int64_t rank, std::int64_t seed) {
  const DType dtype = widenHalf(adapter.type.dtype);
  const auto add = [&](const std::string &name, const Literal &initial) {
    return interface.addParameter(name, initial.type(),
                                  {.role = Role::Weight, .trainable = true, .initial = initial});
  };
  const Factor a{
      add(adapter.nameOfA(), firstValuesOfA(adapter.nameOfA(), {dtype, {rank, first.in}}, seed)),
      1};
  const Factor b{add(adapter.nameOfB(), Literal::splat(dtype, {first.out, rank}, 0)), 0};
  return first.isTransposed ? Factors{a, b} : Factors{b, a};
}

/// --wrt replaces the set of variables, so one that is meant as an addition would drop the
/// adapters.
void requireTrainedAdapter(const Graph &graph, std::size_t firstAdapter,
                           const TrainingOptions &options) {
  if (options.wrt.empty())
    return;
  const Choices choices = chooseVariables(graph, GradSet::Weights, options);
  if (std::all_of(choices.begin() + static_cast<std::ptrdiff_t>(firstAdapter), choices.end(),
                  [](const VariableChoice &choice) { return choice.passedOver; }))
    fail("--wrt replaces what is trained, and matches no adapter of --lora; to train them too, add "
         "--wrt='*.lora_?.weight'");
}

} // namespace

void attachAdapters(Graph &graph, const TrainingContext &context) {
  const TrainingOptions &options = context.options;
  checkAdapterOptions(options);
  if (options.lora.empty())
    return;
  if (holdsOptimizer(graph))
    fail("--lora cannot apply: the graph already updates its weights");
  const std::vector<AdaptedWeight> chosen = chooseAdaptedWeights(graph, context);
  const std::int64_t rank = options.loraRank.value_or(defaultAdapterSetting);
  const double scale =
      options.loraAlpha.value_or(defaultAdapterSetting) / static_cast<double>(rank);

  Rewriter rewriter(graph);
  const std::size_t modelParameters = graph.parameters().size();
  for (std::size_t index = 0; index < modelParameters; ++index)
    rewriter.target().parameter(index).trainable =
        isOfNewHead(graph, graph.parameters()[index].value, options);
  Interface interface(rewriter.builder());
  NodeTable<std::pair<const WeightRead *, Factors>> adaptations(graph);
  std::vector<std::string> modules;
  for (const AdaptedWeight &adapted : chosen) {
    const Adapter &adapter =
        context.report.adapters.emplace_back(describeAdapter(graph, adapted, scale));
    const Factors factors =
        addFactors(interface, adapter, adapted.reads.front(), rank, options.seed);
    for (const WeightRead &read : adapted.reads)
      adaptations[read.product->id] = {&read, factors};
    modules.push_back(adapter.module);
  }
  for (const Node &node : graph.nodes()) {
    if (const auto &[read, factors] = adaptations[node.id]; read)
      rewriter.replace(node, {adaptedProduct(rewriter, *read, factors, scale)});
    else
      rewriter.keep(node);
  }
  graph = rewriter.finish();
  requireTrainedAdapter(graph, modelParameters, options);
  context.diagnostics.note(fmt::format("{} of rank {}, on {}", plural(modules.size(), "adapter"),
                                       rank, quoteList(modules, 3)));
}

} // namespace gradfuse::training
