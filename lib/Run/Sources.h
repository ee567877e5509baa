#pragma once

#include "Subject.h"

namespace gradfuse {

/// What every run reads first.
struct Sources {
  Sources(const RunOptions &options, Ranks &ranks, const Diagnostics &diagnostics)
      : given(options, diagnostics), subject(options, given, ranks, diagnostics) {}

  GivenTensors given;
  Subject subject;
};

/// Afterwards `ranks` has joined the others if the folder is data-parallel, and a launcher has
/// started several.
std::unique_ptr<Sources> readSources(const RunOptions &options, Ranks &ranks,
                                     const Diagnostics &diagnostics);

} // namespace gradfuse
