gradfuse_library(Target
  SOURCES Converter.cpp NativeRules.cpp Passes.cpp
          Ref/ConvertByTranspose.cpp Ref/Origins.cpp Ref/Report.cpp Ref/WriteBack.cpp
          Select/Biases.cpp Select/CancelPairs.cpp Select/ChannelRank.cpp Select/Expansion.cpp Select/Greedy.cpp
          Select/HalfValues.cpp Select/LayoutProblem.cpp Select/Layouts.cpp Select/MinCut.cpp Select/Precision.cpp
          Select/TileMove.cpp Select/ValueRanges.cpp
          Table/FormatRules.cpp Table/NodeRows.cpp Table/OpTable.cpp Table/Verify.cpp
  USES Transforms)
