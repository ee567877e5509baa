// How a folder was compiled, as `source` in its report.json.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Support/Json.h"

namespace gradfuse {

/// The options that decide what is computed, up to the bprop stage. It holds no path.
Json sourceToJson(CompileOptions options);

/// Reads those options, and the precision, back from an output folder's report.json.
CompileOptions readSourceOptions(const std::string &folder);

} // namespace gradfuse
