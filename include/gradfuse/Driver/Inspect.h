// `gradfuse inspect`: descriptions for people to read.
#pragma once

#include "gradfuse/Import/Onnx.h"

namespace gradfuse {

/// Of a compiled folder, or of any file that loadFile reads.
std::string describePath(const std::string &path, const ImportOptions &options,
                         const Diagnostics &diagnostics);

/// A table of every op and what supports it, made from the tables that do the work.
std::string describeOps();

} // namespace gradfuse
