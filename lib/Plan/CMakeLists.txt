gradfuse_library(Plan
  SOURCES Arena.cpp InPlace.cpp Schedule.cpp Storage.cpp
          DequantizeAgain.cpp
  USES IR)
