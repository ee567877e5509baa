// A kernel in AKG's own terms, halfway between JSON text and the IR:
//
//   text --Parse--> Document --Read--> IR --Write--> Document --Print--> text
#pragma once

#include "gradfuse/Interchange/Akg.h"

namespace gradfuse::akg {

/// A position in Document::tensors.
using TensorId = std::size_t;

struct TensorDesc {
  /// Lowered, and never of rank 0.
  Type type;
  /// Printing names the tensors that have no name.
  std::string name{};
  /// Set for an inline constant.
  std::optional<Literal> value{};
  /// Listed in `buffer_stitch`.
  bool stitched = false;
};

struct AttrDesc {
  std::string name;
  std::variant<bool, std::int64_t, double, Ints, std::string> value;
};

struct OpDesc {
  std::string name;
  llvm::SmallVector<TensorId, 3> inputs{};
  std::vector<AttrDesc> attrs{};
  TensorId output = 0;

  // Each takes the JSON types that producers have used for it, and refuses the others.
  bool has(std::string_view attr) const;
  /// False if it is missing.
  bool flag(std::string_view attr) const;
  double number(std::string_view attr) const;
  std::int64_t integer(std::string_view attr) const;
  Ints integers(std::string_view attr) const;
};

/// Parallel fusion and Conv2D are part of the format for this process only.
inline bool isCuda(TargetKind target) { return processName(target) == "cuda"; }

struct Document {
  /// Only of a parsed kernel: printing derives the name from the content and `tag`.
  std::string name;
  std::string tag;
  TargetKind target = defaultTarget;

  std::vector<TensorDesc> tensors;
  std::vector<TensorId> inputs, outputs;
  std::vector<OpDesc> ops;
  /// Parallel fusion: the part of each output, and the blocks of each part.
  Ints parts, coreNum;

  TensorId add(TensorDesc tensor);
  const Type &type(TensorId tensor) const { return tensors[tensor].type; }
  /// For each tensor, the part of an output that needs it (0 without parts), or -1 if none does.
  Ints partOfEachTensor() const;
};

/// One document, or those of an envelope.
std::vector<Document> parseDocuments(std::string_view json);

/// Leaves out the ops that no output needs.
AkgKernel printDocument(Document document);

/// The type as a descriptor holds it.
Type describedType(DType dtype, IntsRef shape, Format format);

inline Type describedType(const Type &type) {
  return describedType(type.dtype, type.shape, type.layout.format);
}

/// Whether AKG takes a plain operand of this op, next to an NZ matrix, for a row or a column of it.
bool reshapesBesideNz(Op op);

/// Whether AKG has an elementwise op of the same name and meaning.
bool isSharedElementwise(Op op);

inline const Ints toChannelsLast{0, 2, 3, 1};
inline const Ints toChannelsFirst{0, 3, 1, 2};

} // namespace gradfuse::akg
