// The flags of the option table (lib/Driver/OptionTable.h), in the sets that commands share.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Support/Flags.h"

namespace gradfuse {

/// All flags of `compile` that are the table's.
void addCompileFlags(FlagTable &table, CompileOptions &options);
/// Those that steer passes, which `opt` takes too.
void addPassFlags(FlagTable &table, CompileOptions &options);
/// --input-shape and --dim, for any command that reads a model.
void addShapeFlags(FlagTable &table, ImportOptions &options);
/// --threads, which every command takes. Without it, `threads` stays as it is.
void addThreadsFlag(FlagTable &table, unsigned &threads);

} // namespace gradfuse
