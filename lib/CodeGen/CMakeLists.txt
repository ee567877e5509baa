gradfuse_library(CodeGen SOURCES CodeGen.cpp Options.cpp USES Plan Akg)
