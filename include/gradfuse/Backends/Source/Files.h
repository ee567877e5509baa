// Puts a folder's source files together: the runtime under the model's name, the tables, and the
// kernels. Which files there are depends only on that name.
#pragma once

#include "gradfuse/Backends/Source/Tables.h"

namespace gradfuse::codegen {

/// A file that is the same for every model, except that the word MODEL stands for its name.
struct RuntimeFile {
  std::string_view name, content;
};

/// What a back end adds to a step to make files of it.
struct SourceParts {
  llvm::ArrayRef<RuntimeFile> runtime;
  /// Words of the runtime's files, each with the text that replaces it.
  std::vector<std::pair<std::string_view, std::string>> replacements{};
  /// The kernels are spread over so many files, which compile in parallel.
  std::size_t kernelFiles;
  /// What follows the name in the header that those files include, and what their own names end in.
  std::string_view kernelHeader, kernelSuffix;
  ArenaParts arena;
  /// Further definitions for the file of tables.
  std::string moreTables{};
};

std::map<std::string, std::string> sourceFiles(const Program &program, const Step &step,
                                               const SourceOptions &options,
                                               const SourceParts &parts);

} // namespace gradfuse::codegen
