gradfuse_library(Plan
  SOURCES Arena.cpp InPlace.cpp Schedule.cpp Storage.cpp
          DequantizeAgain.cpp
          Budget/Budget.cpp Budget/LaunchTime.cpp Budget/Moves.cpp Budget/Repeats.cpp
          Budget/Search.cpp Budget/Timeline.cpp
  USES Target)
