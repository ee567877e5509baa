#pragma once

#include "Flags.h"
#include "gradfuse/Driver/Pipeline.h"

namespace gradfuse::tool {

/// The flags that `compile` and `opt` share.
class CompileFlags {
public:
  CompileFlags();
  ~CompileFlags();

  /// After parsing.
  CompileOptions options() const;
  /// What --explain-fusion, --stats and --time-passes ask to see.
  std::string details(const PipelineReport &report) const;

private:
  struct Declarations;
  std::unique_ptr<Declarations> flags_;
};

} // namespace gradfuse::tool
