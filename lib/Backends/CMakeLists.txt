add_subdirectory(Cpu)

gradfuse_library(Backends
  SOURCES Backends.cpp
  USES Cpu Target)
