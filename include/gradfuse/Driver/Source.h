// How a folder was compiled, as `source` in its report.json.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Support/Json.h"

namespace gradfuse {

/// The options that decide what is computed, up to the bprop stage. It holds no path.
Json sourceToJson(const CompileOptions &options);

/// Those options, and the precision.
CompileOptions readSourceOptions(const std::string &folder);

} // namespace gradfuse
