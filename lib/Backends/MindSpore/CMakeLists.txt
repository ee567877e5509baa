gradfuse_library(MindSpore
  SOURCES AkgRules.cpp Calls.cpp PoolRewrites.cpp RandomRewrites.cpp Rewrites.cpp
          SpecialFunctions.cpp WindowCalls.cpp WrapIndices.cpp
  USES Akg Target)
