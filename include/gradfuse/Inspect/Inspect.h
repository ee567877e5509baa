// `gradfuse inspect`: descriptions for people to read. docs/inspecting.md shows each.
#pragma once

#include "gradfuse/Interchange/Onnx.h"

namespace gradfuse {

/// Describes any file that loadFile reads. A model need not be one that can be compiled.
std::string describeFile(const std::string &path, const ImportOptions &options,
                         const Diagnostics &diagnostics);

/// A compiled folder's kernels by cost, its conversions and its memory peak. Here and below,
/// `entry` names the folder's entry to show, and is empty for the first.
std::string describeFolder(const std::string &folder, const std::string &entry = {});

/// What differs between two compiled folders.
std::string compareFolders(const std::string &first, const std::string &second);

/// Describes a compiled folder as one self-contained HTML page.
std::string pageOfFolder(const std::string &folder, const std::string &entry = {});

/// Draws a compiled folder or a file, in Graphviz's language.
std::string drawPath(const std::string &path, const ImportOptions &options,
                     const Diagnostics &diagnostics, const std::string &entry = {});

/// A table of every op and what supports it, made from the tables that do the work.
std::string describeOps();

} // namespace gradfuse
