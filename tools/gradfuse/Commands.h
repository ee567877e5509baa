// A function for each subcommand. Each declares its flags, parses, and calls the libraries.
#pragma once

#include "CommandLine.h"

namespace gradfuse::tool {

void compileCommand(CommandLine &line);
void runCommand(CommandLine &line);
void optCommand(CommandLine &line);
void inspectCommand(CommandLine &line);

} // namespace gradfuse::tool
