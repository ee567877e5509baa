gradfuse_library(Akg
  SOURCES Document.cpp KernelToGraph.cpp Parse.cpp Primitives.cpp Print.cpp Read.cpp ReadOps.cpp
          Write.cpp WriteOps.cpp
  USES IR
  PRIVATE nlohmann_json::nlohmann_json)
