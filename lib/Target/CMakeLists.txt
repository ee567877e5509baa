foreach(table AscendOps CpuOps)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Table/${table}.txt)
  file(READ Table/${table}.txt ${table})
endforeach()
configure_file(Table/BuiltInTables.cpp.in BuiltInTables.cpp @ONLY)

gradfuse_library(Target
  SOURCES Converter.cpp Passes.cpp Target.cpp
          Ref/Origins.cpp Ref/Report.cpp Ref/SplitTransData.cpp Ref/WriteBack.cpp
          Rewrite/BlockedForms.cpp Rewrite/CrossEntropy.cpp Rewrite/Depthwise.cpp
          Rewrite/LibraryKernels.cpp Rewrite/Normalizations.cpp
          Select/CancelPairs.cpp Select/Expansion.cpp Select/Greedy.cpp Select/LayoutProblem.cpp
          Select/Layouts.cpp Select/MinCut.cpp Select/Padding.cpp Select/Precision.cpp
          Select/TileMove.cpp Select/ValueRanges.cpp
          Table/FormatRules.cpp Table/Kernel.cpp Table/OpInfoFile.cpp Table/OpTable.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/BuiltInTables.cpp"
  USES IR Tensor Eval)
