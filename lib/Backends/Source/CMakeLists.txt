gradfuse_library(Source
  SOURCES CallText.cpp Files.cpp Formulas.cpp Functions.cpp Indexing.cpp Instructions.cpp KernelCode.cpp
          OpenExchanges.cpp StoredForm.cpp Tables.cpp
  USES Loops Program Target)
gradfuse_embed_runtime(Source)
# The writers and the native engine include the runtime's headers.
target_include_directories(gradfuseSource PUBLIC Runtime)
