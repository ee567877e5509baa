gradfuse_library(MindSpore
  SOURCES AkgCommon.cpp
  USES Akg Target)
