// What Training/Pool.cpp computes, as nodes of a saved model and in that model's opset.
#include "Onnx/SavedPool.h"

#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse::onnx {
namespace {

class PoolWriter {
public:
  PoolWriter(const std::string &prefix, Model &model, StoredValues &stored)
      : prefix_(prefix), model_(model), stored_(stored) {}

  std::string_view write(std::string_view sequences, DType dtype, const OnnxPool &pool) {
    using enum OnnxPool::Kind;
    if (pool.mask.empty() && pool.kind == First)
      return positionOf(sequences, 0);
    // Opset 11 brought CumSum, Equal of floats, and indices from the end.
    if (model_.opset < 11)
      fail("this --pool needs ONNX opset 11 or later, but the model has opset {}; use "
           "--save-weights, or export it again",
           model_.opset);
    if (pool.mask.empty() && pool.kind == Last)
      return positionOf(sequences, -1);

    const DType wide = widenHalf(dtype);
    const std::string_view features = wide == dtype ? sequences : castTo(sequences, wide);
    const std::string_view pooled = pool.mask.empty() ? overPositions("ReduceMean", features, 18)
                                                      : withMask(features, wide, pool);
    return wide == dtype ? pooled : castTo(pooled, dtype);
  }

private:
  std::string_view withMask(std::string_view features, DType dtype, const OnnxPool &pool) {
    const std::string_view zero = constant(Literal::splat(dtype, {}, 0));
    const std::string_view one = constant(Literal::splat(dtype, {}, 1));
    const std::string_view column = constant(Literal::ofIntegers(DType::Int64, {3}, {0, 0, 1}));
    std::string_view isRead = castTo(node("Reshape", {pool.mask, column}), DType::Bool);
    const std::string_view tokens = castTo(isRead, dtype);
    if (pool.kind != OnnxPool::Kind::Mean) {
      // The wanted token is the one at which a count from its end of the row reaches 1.
      const std::string_view axis = constant(Literal::splat(DType::Int64, {}, 1));
      const std::string_view counts =
          node("CumSum", {tokens, axis}, {integer("reverse", pool.kind == OnnxPool::Kind::Last)});
      isRead = node("And", {isRead, node("Equal", {counts, one})});
    }
    const std::string_view sum =
        overPositions("ReduceSum", node("Where", {isRead, features, zero}), 13);
    if (pool.kind != OnnxPool::Kind::Mean)
      return sum;
    return node("Div", {sum, node("Max", {overPositions("ReduceSum", tokens, 13), one})});
  }

  std::string_view positionOf(std::string_view sequences, int position) {
    const std::string_view index = constant(Literal::splat(DType::Int64, {}, position));
    return node("Gather", {sequences, index}, {integer("axis", 1)});
  }

  /// The op takes its axes as an input from `firstOpset` on, and as an attribute before.
  std::string_view overPositions(std::string_view opType, std::string_view x, int firstOpset) {
    const Attribute dropsAxis = integer("keepdims", 0);
    if (model_.opset < firstOpset)
      return node(opType, {x}, {dropsAxis, {.name = "axes", .value = Ints{1}}});
    return node(opType, {x, constant(Literal::ofIntegers(DType::Int64, {1}, {1}))}, {dropsAxis});
  }

  std::string_view castTo(std::string_view x, DType dtype) {
    return node("Cast", {x}, {integer("to", elementTypeOf(dtype))});
  }

  std::string_view node(std::string_view opType, Names inputs,
                        std::vector<Attribute> attributes = {}) {
    const std::string_view output = nextName();
    model_.graph.nodes.push_back({.opType = opType,
                                  .inputs = std::move(inputs),
                                  .outputs = {output},
                                  .attributes = std::move(attributes)});
    return output;
  }

  std::string_view constant(Literal value) {
    const std::string_view name = nextName();
    stored_.push_back({name, std::move(value)});
    return name;
  }

  static Attribute integer(std::string_view name, std::int64_t value) {
    return {.name = name, .value = value};
  }

  std::string_view nextName() { return model_.keep(fmt::format("{}pool{}", prefix_, names_++)); }

  const std::string &prefix_;
  Model &model_;
  StoredValues &stored_;
  int names_ = 0;
};

} // namespace

std::string_view appendPool(const OnnxHead &head, DType dtype, const std::string &prefix,
                            Model &model, StoredValues &stored) {
  return PoolWriter(prefix, model, stored).write(head.tensor, dtype, *head.pool);
}

} // namespace gradfuse::onnx
