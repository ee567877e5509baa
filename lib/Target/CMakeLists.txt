set(table "${CMAKE_CURRENT_SOURCE_DIR}/Table/AscendOps.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(READ "${table}" ascend_ops)
configure_file(Table/AscendOpsText.cpp.in AscendOpsText.cpp @ONLY)

gradfuse_library(Target
  SOURCES Converter.cpp Passes.cpp Target.cpp
          Ref/Origins.cpp Ref/Report.cpp Ref/SplitTransData.cpp Ref/WriteBack.cpp
          Rewrite/BlockedForms.cpp Rewrite/CrossEntropy.cpp Rewrite/Depthwise.cpp
          Rewrite/LibraryKernels.cpp Rewrite/Normalizations.cpp
          Select/CancelPairs.cpp Select/Expansion.cpp Select/Greedy.cpp Select/LayoutProblem.cpp
          Select/Layouts.cpp Select/MinCut.cpp Select/Padding.cpp Select/Precision.cpp
          Select/TileMove.cpp Select/ValueRanges.cpp
          Table/FormatRules.cpp Table/Kernel.cpp Table/OpInfoFile.cpp Table/OpTable.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/AscendOpsText.cpp"
  USES IR Tensor Eval)
