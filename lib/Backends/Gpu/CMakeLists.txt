gradfuse_library(Gpu
  SOURCES AkgRules.cpp Backend.cpp
  USES MindSpore)
