gradfuse_library(Plan
  SOURCES Arena.cpp InPlace.cpp Schedule.cpp Storage.cpp
  USES IR)
