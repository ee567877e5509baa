// A function for each subcommand. Each declares its flags, parses, and calls the libraries.
#pragma once

#include "Flags.h"

namespace gradfuse::tool {

void compileCommand(const CommandLine &line);
void runCommand(const CommandLine &line);
void optCommand(const CommandLine &line);
void inspectCommand(const CommandLine &line);

} // namespace gradfuse::tool
