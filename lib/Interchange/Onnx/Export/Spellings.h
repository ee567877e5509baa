// The IR ops that ONNX has, and the nodes that spell each.
//
// Lower.h reduces a step to these ops, on the dtypes that their rows take.
#pragma once

#include "Onnx/Model.h"
#include "gradfuse/IR/Graph.h"

#include <optional>

namespace gradfuse::onnx::exporting {

class GraphWriter;

inline constexpr std::int64_t writtenOpset = 18;
/// The version of the file format that came with that opset.
inline constexpr std::int64_t writtenIrVersion = 8;

/// The dtypes that an op's data may have. ONNX allows more, but these are the ones that
/// onnxruntime's CPU kernels compute.
enum class Takes : std::uint8_t {
  Anything,
  Numbers,       ///< float32, float64, int32 and int64. uint64 gives the same bits as int64.
  NumbersOrBool, ///< Those and bool.
  Signed,        ///< As Numbers, for an op in which the sign matters: so no uint64.
  Ordered,       ///< As Signed, and uint64 itself.
  Floats,        ///< float32 and float64.
  Float32,
};

/// A dtype that such an op takes, and that gives the results of `dtype` once they are cast back.
std::optional<DType> computingType(Takes takes, DType dtype);

/// One IR node on its way to the file.
struct NodeToWrite {
  GraphWriter &writer;
  const Graph &graph;
  const Node &node;
  std::string_view opType;
  Names operands, results;

  const Type &operandType(std::size_t index) const { return graph.type(node.operands[index]); }
  const Type &resultType() const { return graph.type(node.result()); }
  template <class T> const T &operator[](const AttrKey<T> &key) const {
    return node.attrs.get(key);
  }
  /// Adds the row's ONNX op. Its inputs are the operands and then `settings`.
  void write(std::vector<Attribute> attributes = {}, const Names &settings = {}) const;
};

struct Spelling {
  Op op;
  std::string_view opType;
  Takes takes;
  void (*write)(const NodeToWrite &node) = [](const NodeToWrite &node) { node.write(); };
};

/// Null for an op that ONNX does not have.
const Spelling *spellingOf(Op op);

} // namespace gradfuse::onnx::exporting
