gradfuse_library(IR
  SOURCES
    Analysis.cpp Attrs.cpp Builder.cpp DeviceShape.cpp DType.cpp Graph.cpp HashIndex.cpp Literal.cpp
    Math.cpp Name.cpp NodeKinds.cpp Op.cpp Rewriter.cpp TargetKind.cpp Type.cpp Verifier.cpp
    Window.cpp Writes.cpp
    Ops/Contraction.cpp Ops/Control.cpp Ops/Elementwise.cpp Ops/Families.cpp Ops/Indexing.cpp
    Ops/Movement.cpp Ops/Pool.cpp Ops/Reduction.cpp
    Text/Lexer.cpp Text/Parser.cpp Text/Printer.cpp
  USES Support)
add_subdirectory(Ops/Ascend)
add_subdirectory(Ops/Composites)
