// How the importer knows a step that gradfuse wrote, whose tensors need no guessing.
#pragma once

#include <string_view>

namespace gradfuse::onnx {

inline constexpr std::string_view ownProducer = "gradfuse";
/// Starts the name of each initializer that is a constant of the step.
inline constexpr std::string_view constantPrefix = "constant/";

} // namespace gradfuse::onnx
