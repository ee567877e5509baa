// What the nodes that read a stored tensor tell about it.
#pragma once

#include "Onnx/Model.h"

namespace gradfuse::onnx {

/// A set of these is a bit mask.
enum Use : unsigned {
  AsLayerWeight = 1U << 0, ///< A filter, a matrix, or a bias or scale that the op takes for one.
  AsStatistic = 1U << 1,   ///< BatchNorm's mean or variance.
  AsSetting = 1U << 2,     ///< Where nothing is learned: a comparison, Resize's scales.
  AsBound = 1U << 3,       ///< An exponent, or a limit of Clip.
  AsOffset = 1U << 4,
  AsFactor = 1U << 5,
  AsOther = 1U << 6,
  AsTable = 1U << 7,         ///< What Gather picks rows from.
  AsInitialState = 1U << 8,  ///< Of a recurrent layer.
  AsLogarithm = 1U << 9,     ///< The operand of Exp or Softplus, as for a positive parameter.
  AsInputScaling = 1U << 10, ///< Subtracted from an input of the model, or dividing one.
  AsQuantized = 1U << 11,    ///< The integers of a quantized layer.
  AsScale = 1U << 12,        ///< The scale or the zero point of such integers.
};

/// How the main graph uses each of the named tensors. It looks through casts, changes of shape,
/// subgraphs and calls.
std::vector<unsigned> findUses(const Model &model, llvm::ArrayRef<std::string_view> names);

} // namespace gradfuse::onnx
