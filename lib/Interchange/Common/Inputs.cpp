#include "Common/Inputs.h"

#include "Common/BoundValues.h"
#include "Common/DimSizes.h"
#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::importing {
namespace {

void requireKnownName(const char *flag, const char *noun, const std::string &name,
                      llvm::ArrayRef<std::string> known) {
  if (llvm::is_contained(known, name))
    return;
  if (known.empty())
    fail("{} names {}, but the model has no {}; leave the flag out", flag, quote(name), noun);
  fail("{} names {}, which is no {} of the model; it has {}{}", flag, quote(name), noun,
       quoteList(known, 10), suggest(name, known));
}

bool isOpenDim(const DeclaredDim &dim) { return dim.size <= 0; }
bool isZeroDim(const DeclaredDim &dim) { return dim.size == 0; }

/// Makes up sizes for open dims, so that a message can offer flags that work as they stand.
class Examples {
public:
  explicit Examples(DimSizes sizes) : sizes_(std::move(sizes)) {}

  /// The --input-shape flag for the input.
  std::string flagFor(const ModelInput &input) {
    const std::vector<DeclaredDim> dims = input.dims.value_or(std::vector<DeclaredDim>(2));
    Shape shape;
    for (const DeclaredDim &dim : dims) {
      constexpr std::int64_t likelyLength = 64;
      const bool isBatch = isNamedBatch(dim) || (shape.empty() && dims.size() > 1) ||
                           (shape.size() == 1 && dims[0].size > 1 && dims.size() > 2);
      const std::int64_t likely = dim.example > 0 ? dim.example : isBatch ? 1 : likelyLength;
      for (const std::string &name : sizes_.guess(dim, likely))
        dims_.push_back({name, dimFlag(name, likely)});
      dimsSuffice_ &= !isOpenDim(dim) || !nameOf(dim).empty();
      shape.push_back(!isOpenDim(dim)   ? dim.size
                      : dim.example > 0 ? dim.example
                                        : sizes_.sizeOf(nameOf(dim)).value_or(likely));
    }
    return inputShapeFlag(input.name, shape);
  }

  /// The --dim flags for the inputs so far, and whether those bind all their dims.
  const std::vector<ModelOutline::OpenDim> &dims() const { return dims_; }
  bool dimsSuffice() const { return dimsSuffice_; }

private:
  DimSizes sizes_;
  std::vector<ModelOutline::OpenDim> dims_;
  bool dimsSuffice_ = true;
};

class InputBinder {
public:
  InputBinder(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
              DescribeReader describeReader, const Diagnostics &diagnostics)
      : options_(options), describeReader_(describeReader), diagnostics_(diagnostics),
        inputs_(inputs), sizes_(inputs) {
    llvm::DenseSet<llvm::StringRef> seen;
    for (const ModelInput &input : inputs) {
      if (!seen.insert(input.name).second || input.name.empty())
        fail("the input name {} is empty or repeated; export the model again", quote(input.name));
    }
  }

  std::vector<BoundInput> bind() {
    checkOptionNames();
    learnSizes();
    std::vector<BoundInput> bound;
    std::vector<const ModelInput *> open;
    for (const ModelInput &input : inputs_) {
      if (auto type = at(input, [&] { return typeOf(input); }))
        bound.push_back({input.name, std::move(*type)});
      else
        open.push_back(&input);
    }
    if (!open.empty())
      refuseOpenDims(open);
    sizes_.noteCorrections(diagnostics_);
    warnOfZeros();
    if (options_.raisesOpenBatch)
      findOpenBatch(bound);
    else if (!batch_.axes.empty())
      requireBatchAxis();
    if (!batch_.axes.empty())
      settleBatch(bound);
    for (const auto [input, result] : llvm::zip(inputs_, bound)) {
      const Type &type = result.type;
      if (const Literal *value = valueOf(input))
        result.value = at(input, [&] { return fitBoundValue(*value, type); });
    }
    return bound;
  }

private:
  template <class Work> auto at(const ModelInput &input, Work work) const -> decltype(work()) {
    const auto describe = [&] {
      return "input " + quote(input.name) + (describeReader_ ? describeReader_(input.name) : "");
    };
    return withContext(describe, work);
  }

  void checkOptionNames() const {
    std::vector<std::string> inputNames;
    for (const ModelInput &input : inputs_)
      inputNames.emplace_back(input.name);
    for (const auto &entry : options_.inputShapes)
      requireKnownName("--input-shape", "input", entry.first, inputNames);
    for (const auto &entry : options_.values)
      requireKnownName("--bind", "input", entry.first, inputNames);
    for (const auto &entry : options_.dims)
      requireKnownName("--dim", "named dim", entry.first, sizes_.names());
  }

  const Shape *requestedShape(const ModelInput &input) const {
    const auto found = options_.inputShapes.find(std::string(input.name));
    return found == options_.inputShapes.end() ? nullptr : &found->second;
  }

  const Literal *valueOf(const ModelInput &input) const {
    const auto found = options_.values.find(std::string(input.name));
    return found == options_.values.end() ? nullptr : &found->second.value;
  }

  /// The shape of the input's bound value, or else of the tensor that it will get. Nothing if that
  /// has not the declared rank, but a flat list may fill the one open dim among dims of 1.
  std::optional<Shape> givenShape(const ModelInput &input) const {
    const Literal *value = valueOf(input);
    const auto found = options_.givenInputs.find(input.name);
    const auto offered = options_.offeredShapes.find(input.name);
    Shape shape;
    if (value || found != options_.givenInputs.end())
      shape = (value ? *value : found->second).type().shape;
    else if (offered != options_.offeredShapes.end())
      shape = offered->second;
    else
      return std::nullopt;
    const llvm::ArrayRef<DeclaredDim> dims = dimsOf(input);
    while (value && !shape.empty() && shape.size() < dims.size() &&
           dims[dims.size() - shape.size() - 1].size == 1)
      shape.insert(shape.begin(), 1);
    return !input.dims || dims.size() == shape.size() ? std::optional(shape) : std::nullopt;
  }

  void learnSizes() {
    for (const auto &[name, size] : options_.dims)
      sizes_.set(name, size, "--dim");
    for (const ModelInput &input : inputs_)
      if (const Shape *shape = requestedShape(input))
        at(input, [&] { learnRequestedShape(input, *shape); });
    for (const ModelInput &input : inputs_)
      if (const std::optional<Shape> shape = givenShape(input))
        for (const auto [dim, size] : llvm::zip(dimsOf(input), *shape))
          if (!nameOf(dim).empty())
            sizes_.set(dim.name, size);
    for (const auto &[name, size] : options_.offeredDims)
      sizes_.set(name, size);
    sizes_.solve();
  }

  void learnRequestedShape(const ModelInput &input, const Shape &shape) {
    if (!input.dims)
      return;
    if (shape.size() != input.dims->size())
      fail("--input-shape gives {}, but the model declares {}; give {}", toString(shape),
           declaredShape(input), plural(std::ssize(*input.dims), "dim"));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const DeclaredDim &dim = (*input.dims)[axis];
      zerosAreOpen_ |= isZeroDim(dim) && axis == 0 && shape[axis] != 0;
      if (!nameOf(dim).empty())
        sizes_.set(dim.name, shape[axis], "--input-shape of " + quote(input.name));
      if (isOpenDim(dim) || dim.size == shape[axis])
        continue;
      if (dim.size != 1 || shape[axis] < 1 || !options_.onRaisedBatch ||
          !batch_.axes.try_emplace(std::string(input.name), axis).second)
        refuseFixedDim(input, axis);
      if (batch_.rows != 1 && batch_.rows != shape[axis])
        fail("--input-shape raises its batch to {}, but another input's to {}; give one size",
             shape[axis], batch_.rows);
      batch_.rows = shape[axis];
    }
  }

  [[noreturn]] void refuseFixedDim(const ModelInput &input, std::size_t axis) const {
    fail("--input-shape gives {}, but the model declares {}; keep dim {} at {}, or export the "
         "model with that dim dynamic",
         toString(*requestedShape(input)), declaredShape(input), axis, (*input.dims)[axis].size);
  }

  /// Nothing if a dim stays open.
  std::optional<Shape> shapeOf(const ModelInput &input) const {
    if (const Shape *shape = requestedShape(input))
      return *shape;
    std::optional<Shape> given = givenShape(input);
    if (!input.dims)
      return given;
    Shape shape;
    for (const DeclaredDim &dim : *input.dims) {
      if (!isOpenDim(dim) || (isZeroDim(dim) && !given && !zerosAreOpen_))
        shape.push_back(dim.size);
      else if (given && !sizes_.isSetByFlag(nameOf(dim)))
        shape.push_back((*given)[shape.size()]);
      else if (const std::optional<std::int64_t> size = sizes_.sizeOf(nameOf(dim)))
        shape.push_back(*size);
      else
        return std::nullopt;
    }
    return shape;
  }

  std::optional<Type> typeOf(const ModelInput &input) const {
    if (!input.isTensor)
      fail("it is a sequence, a map or an optional value; only tensors can be inputs");
    const DType dtype = dtypeOf(input.elementType);
    std::optional<Shape> shape = shapeOf(input);
    if (!shape)
      return std::nullopt;
    requireValidShape(*shape);
    return Type{dtype, std::move(*shape)};
  }

  void warnOfZeros() const {
    std::vector<std::string> names;
    std::string flag;
    for (const ModelInput &input : inputs_) {
      if (requestedShape(input) || givenShape(input) || llvm::none_of(dimsOf(input), isZeroDim))
        continue;
      names.emplace_back(input.name);
      flag = flag.empty() ? Examples(sizes_).flagFor(input) : flag;
    }
    if (!names.empty())
      diagnostics_.warn(
          fmt::format("the file gives {} a dim of 0, which is taken to mean empty; if "
                      "it means open, give a size, as with {}",
                      quoteList(names), flag));
  }

  /// The batch is the first axis, or the second where the time comes first. Once it is found there,
  /// another input, such as the state of an RNN, may have it anywhere.
  void requireBatchAxis() const {
    const ModelInput *doubtful = nullptr;
    for (const ModelInput &input : inputs_) {
      const auto raised = batch_.axes.find(std::string(input.name));
      if (raised == batch_.axes.end())
        continue;
      if (llvm::any_of(dimsOf(input), isNamedBatch))
        return at(input, [&] { refuseFixedDim(input, raised->second); });
      if (raised->second == 0 || (raised->second == 1 && dimsOf(input)[0].size != 1))
        return;
      doubtful = &input;
    }
    at(*doubtful, [&] { refuseFixedDim(*doubtful, batch_.axes.at(std::string(doubtful->name))); });
  }

  /// Takes the open first dims for a batch, which they are only if they have one size.
  void findOpenBatch(llvm::ArrayRef<BoundInput> bound) {
    const bool isFixed = !batch_.axes.empty();
    for (const auto [input, result] : llvm::zip(inputs_, bound)) {
      if (dimsOf(input).empty() || !isOpenDim(dimsOf(input)[0]))
        continue;
      if (!batch_.axes.empty() && batch_.rows != result.type.dim(0))
        fail("the open first dims differ");
      batch_.rows = result.type.dim(0);
      batch_.axes[std::string(input.name)] = 0;
    }
    if (isFixed || batch_.rows < 2)
      fail("there is no open batch to raise");
  }

  /// The axis at which an input that --input-shape does not raise has rows all the same.
  std::optional<std::int64_t> impliedBatchAxis(const ModelInput &input, const Shape &shape) const {
    const llvm::ArrayRef<DeclaredDim> dims = dimsOf(input);
    if (const auto *named = llvm::find_if(dims, isNamedBatch);
        named != dims.end() && shape[named - dims.begin()] == batch_.rows)
      return named - dims.begin();
    if (!shape.empty() && shape[0] == batch_.rows && (dims.empty() || isOpenDim(dims[0])))
      fail("its open first dim is {}, as the raised batch is, and the file does not say whether it "
           "holds the rows; export the model with an open batch",
           batch_.rows);
    if (requestedShape(input) || dims.size() < 2)
      return std::nullopt;
    // It follows a raised input of its own shape, as one state of an LSTM does the other.
    auto axis = static_cast<std::int64_t>(maxRank);
    for (const ModelInput &other : inputs_) {
      const auto raised = batch_.axes.find(std::string(other.name));
      if (raised == batch_.axes.end())
        continue;
      if (declaredShape(other) == declaredShape(input))
        return raised->second;
      axis = std::min(axis, raised->second);
    }
    return axis < std::ssize(dims) && dims[axis].size == 1 ? std::optional(axis) : std::nullopt;
  }

  /// Decides which inputs have rows, and gives those the type of one row.
  void settleBatch(std::vector<BoundInput> &bound) {
    std::vector<std::string> implied, shared;
    for (std::size_t index = 0; index < bound.size(); ++index) {
      const ModelInput &input = inputs_[index];
      const std::string name(input.name);
      Shape &shape = bound[index].type.shape;
      if (!batch_.axes.contains(name)) {
        const auto axis = at(input, [&] { return impliedBatchAxis(input, shape); });
        if (!valueOf(input) && (!requestedShape(input) || axis))
          (axis ? implied : shared).push_back(name);
        if (!axis)
          continue;
        batch_.axes[name] = *axis;
      }
      shape[batch_.axes[name]] = 1;
      if (valueOf(input))
        batch_.axes.erase(name);
    }
    batch_.remark = (implied.empty() ? "" : ", also for " + quoteList(implied)) +
                    (shared.empty() ? "" : "; all rows share " + quoteList(shared));
    options_.onRaisedBatch(batch_);
  }

  [[noreturn]] void refuseOpenDims(llvm::ArrayRef<const ModelInput *> open) const {
    constexpr std::size_t mostListed = 8;
    Examples examples(sizes_);
    std::vector<std::string> described, byShape, byDim, ways;
    for (const ModelInput *input : open) {
      if (described.size() < mostListed)
        described.push_back(fmt::format("{} {}", quote(input->name), declaredShape(*input)));
      byShape.push_back(examples.flagFor(*input));
    }
    for (const ModelOutline::OpenDim &dim : examples.dims())
      byDim.push_back(dim.flag);
    if (examples.dimsSuffice())
      ways.push_back(llvm::join(byDim, " "));
    if (ways.empty() || open.size() <= mostListed)
      ways.push_back(llvm::join(byShape, " "));
    fail("unbound dims in {}: {}; give their sizes, as with {}", plural(std::ssize(open), "input"),
         llvm::join(described, ", "), llvm::join(ways, " or with "));
  }

  const ImportOptions &options_;
  DescribeReader describeReader_;
  const Diagnostics &diagnostics_;
  llvm::ArrayRef<ModelInput> inputs_;
  DimSizes sizes_;
  /// Whether this file writes its open dims as 0.
  bool zerosAreOpen_ = false;
  RaisedBatch batch_;
};

} // namespace

ModelInput declare(std::string_view name, const Type &type) {
  std::vector<DeclaredDim> dims(type.rank());
  for (std::size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis].size = type.shape[axis];
  return {name, true, elementTypeOf(type.dtype), std::move(dims)};
}

std::string declaredShape(const ModelInput &input) {
  if (!input.dims)
    return "of unknown rank";
  std::vector<std::string> dims;
  for (const DeclaredDim &dim : *input.dims)
    dims.push_back(dim.size >= 0                           ? std::to_string(dim.size)
                   : dim.name.empty()                      ? "?"
                   : llvm::all_of(dim.name, llvm::isPrint) ? std::string(dim.name)
                                                           : quote(dim.name));
  return "[" + llvm::join(dims, ",") + "]";
}

static ModelOutline::Tensor outlineTensor(const ModelInput &declared, Examples &examples) {
  if (!declared.isTensor)
    return {std::string(declared.name), "not declared as a tensor", true};
  const bool isOpen = !declared.dims || llvm::any_of(*declared.dims, isOpenDim);
  return {std::string(declared.name),
          elementTypeName(declared.elementType) + " " + declaredShape(declared), isOpen,
          isOpen ? examples.flagFor(declared) : ""};
}

ModelOutline::Tensor outlineTensor(const ModelInput &declared) {
  Examples examples{DimSizes(declared)};
  return outlineTensor(declared, examples);
}

void outlineInputs(llvm::ArrayRef<ModelInput> inputs, ModelOutline &outline) {
  Examples examples{DimSizes(inputs)};
  for (const ModelInput &input : inputs)
    outline.inputs.push_back(outlineTensor(input, examples));
  outline.openDims = examples.dims();
}

std::vector<BoundInput> bindInputs(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
                                   DescribeReader describeReader, const Diagnostics &diagnostics) {
  return InputBinder(inputs, options, describeReader, diagnostics).bind();
}

} // namespace gradfuse::importing
