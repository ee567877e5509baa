// A step whose generated code is built and loaded, on any device.
#pragma once

#include "MODEL.h"
#include "Native/CCompiler.h"
#include "Native/Native.h"
#include "Native/SharedLibrary.h"
#include "gradfuse/Program/BufferMap.h"

namespace gradfuse {

/// The function of that name in `library_`, with the type that its header gives it.
#define GRADFUSE_GENERATED(function) library_.find<decltype(function)>(#function)

/// The folder's source code, with MODEL as its name.
CCompiler::Files sourceOf(const FolderContents &contents, const NativeOptions &options);

class LoadedStep : public Executable {
public:
  LoadedStep(const FolderContents &contents, SharedLibrary library, const NativeOptions &options);

  void set(std::size_t port, const Literal &value) override;
  Tensor peek(std::size_t port) const override;
  Literal output(std::size_t index) const override { return get(ports.size() + index); }
  void step() override;
  std::optional<EntryProfile> profile() const override;

protected:
  /// Explains the failure of a generated function, if its result says that it has failed.
  int checked(int result) const;

  const Program &program_;
  SharedLibrary library_;
  std::unique_ptr<MODEL_model, decltype(&MODEL_destroy)> model_;
  /// The ports, then the outputs.
  std::vector<const MODEL_tensor *> tensors_;
  /// The device's type of one of those, in the selected entry.
  const Type &typeOf(std::size_t index) const;
  bool isProfiled_;

private:
  struct EntryTimes {
    std::vector<double> seconds;
    std::int64_t steps = 0;
  };

  void switchEntry() override { checked(select_(model_.get(), selected)); }

  BufferMap places_;
  std::vector<EntryTimes> times_;
  decltype(&MODEL_select) select_ = GRADFUSE_GENERATED(MODEL_select);
  decltype(&MODEL_write) write_ = GRADFUSE_GENERATED(MODEL_write);
  decltype(&MODEL_profile_step) step_ = GRADFUSE_GENERATED(MODEL_profile_step);
};

/// Each returns null, after a note that says why, if this machine cannot run the step.
std::unique_ptr<Executable> loadOnCpu(const FolderContents &contents, const NativeOptions &options,
                                      const Diagnostics &diagnostics);
std::unique_ptr<Executable> loadOnGpu(const FolderContents &contents, const NativeOptions &options,
                                      const Diagnostics &diagnostics);

} // namespace gradfuse
