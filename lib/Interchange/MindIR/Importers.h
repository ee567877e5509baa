// The table of MindSpore's ops. Each family has a file in Ops/, which lists its rows.
//
// An importer builds IR for one node, as in `return exp(call.floats(0));`. It need not fold
// constants, cast its result or mind the order in which it makes nodes, and what it makes in vain
// is removed.
#pragma once

#include "MindIR/Call.h"
#include "gradfuse/Interchange/ModelOutline.h"

#include <map>

namespace gradfuse::mindir {

struct OpRow {
  /// The op's spellings, between spaces.
  std::string_view names;
  Value (*import)(const Call &call);
  /// The IR op that does the main work.
  Op mainOp;
  /// It only hands on values that exist already, which are not checked or folded again.
  bool passesValues = false;
  /// Its result is the new contents of its first input.
  bool overwrites = false;
};
using OpRows = std::vector<OpRow>;

OpRows activationOps();
OpRows attentionOps();
OpRows convolutionOps();
OpRows ctcOps();
OpRows derivedGradientOps();
OpRows elementwiseOps();
OpRows gradientOps();
OpRows indexingOps();
OpRows inPlaceOps();
OpRows languageOps();
OpRows lossOps();
OpRows matrixOps();
OpRows movementOps();
OpRows normalizationOps();
OpRows optimizerOps();
OpRows patchOps();
OpRows poolingOps();
OpRows recurrentOps();
OpRows reductionOps();
OpRows resamplingOps();
OpRows scalarOps();
OpRows shapeOps();

class MindIRImporters {
public:
  MindIRImporters();

  /// Sorted by name.
  std::vector<ModelOutline::OpCount> countOps(const Model &model) const;
  /// Names every op of the model that has no row, in one error.
  void requireAll(const Model &model) const;
  bool hasInPlaceOps(const Model &model) const;
  const OpRow &at(std::string_view name) const { return rows_.at(name); }
  const std::map<std::string_view, OpRow> &rows() const { return rows_; }

private:
  std::map<std::string_view, OpRow> rows_;
};

} // namespace gradfuse::mindir
