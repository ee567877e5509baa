#include "Common/Inputs.h"

#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>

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

class InputBinder {
public:
  InputBinder(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
              DescribeReader describeReader)
      : options_(options), describeReader_(describeReader), inputs_(inputs) {
    llvm::DenseSet<llvm::StringRef> seen;
    for (const ModelInput &input : inputs) {
      if (!seen.insert(input.name).second || input.name.empty())
        fail("the input name {} is empty or repeated; export the model again", quote(input.name));
    }
  }

  std::vector<BoundInput> bind() {
    checkOptionNames();
    for (const auto &[name, size] : options_.dims)
      dims_[name] = {size, "--dim"};
    for (const ModelInput &input : inputs_)
      if (const Shape *shape = requestedShape(input))
        withContext([&] { return describeInput(input); }, [&] { learnDims(input, *shape); });
    for (const ModelInput &input : inputs_)
      if (const Shape *shape = givenShape(input); shape && input.dims)
        for (std::size_t axis = 0; axis < shape->size(); ++axis)
          if (const std::string_view name = (*input.dims)[axis].name; !name.empty())
            dims_.try_emplace(name, BoundDim{(*shape)[axis], {}});

    std::vector<BoundInput> bound;
    std::vector<const ModelInput *> open;
    for (const ModelInput &input : inputs_) {
      if (auto type =
              withContext([&] { return describeInput(input); }, [&] { return typeOf(input); }))
        bound.push_back({input.name, std::move(*type)});
      else
        open.push_back(&input);
    }
    if (!open.empty())
      refuseOpenDims(open);
    return bound;
  }

private:
  struct BoundDim {
    std::int64_t size;
    /// The flag that said so.
    std::string origin;
  };

  std::string describeInput(const ModelInput &input) const {
    return "input " + quote(input.name) + describeReader_(input.name);
  }

  void checkOptionNames() const {
    std::vector<std::string> inputNames;
    for (const ModelInput &input : inputs_)
      inputNames.emplace_back(input.name);
    for (const auto &entry : options_.inputShapes)
      requireKnownName("--input-shape", "input", entry.first, inputNames);
    for (const auto &entry : options_.dims)
      requireKnownName("--dim", "named dim", entry.first, namedDims(inputs_));
  }

  const Shape *requestedShape(const ModelInput &input) const {
    const auto found = options_.inputShapes.find(std::string(input.name));
    return found == options_.inputShapes.end() ? nullptr : &found->second;
  }

  /// Null if its rank is not the declared one.
  const Shape *givenShape(const ModelInput &input) const {
    const auto found = options_.givenInputs.find(input.name);
    if (found == options_.givenInputs.end())
      return nullptr;
    const Shape &shape = found->second.type().shape;
    return !input.dims || input.dims->size() == shape.size() ? &shape : nullptr;
  }

  void learnDims(const ModelInput &input, const Shape &shape) {
    if (!input.dims)
      return;
    if (shape.size() != input.dims->size())
      fail("--input-shape gives {}, but the model declares {}; give {}", toString(shape),
           declaredShape(input), plural(std::ssize(*input.dims), "dim"));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const DeclaredDim &dim = (*input.dims)[axis];
      if (dim.size >= 0 && dim.size != shape[axis])
        fail("--input-shape gives {}, but the model declares {}; keep dim {} at {}, or export the "
             "model with that dim dynamic",
             toString(shape), declaredShape(input), axis, dim.size);
      if (dim.name.empty())
        continue;
      const BoundDim here{shape[axis], "--input-shape of " + quote(input.name)};
      const BoundDim &first = dims_.try_emplace(dim.name, here).first->second;
      if (first.size != here.size)
        fail("--input-shape makes dim {} {}, but {} makes it {}; give it one size", quote(dim.name),
             here.size, first.origin, first.size);
    }
  }

  /// Nothing if a dim stays open.
  std::optional<Shape> shapeOf(const ModelInput &input) const {
    if (const Shape *shape = requestedShape(input))
      return *shape;
    const Shape *given = givenShape(input);
    if (!input.dims)
      return given ? std::optional(*given) : std::nullopt;
    Shape shape;
    for (const DeclaredDim &dim : *input.dims) {
      const auto named = dims_.find(dim.name);
      const bool setByFlag = named != dims_.end() && !named->second.origin.empty();
      if (dim.size >= 0)
        shape.push_back(dim.size);
      else if (given && !setByFlag)
        shape.push_back((*given)[shape.size()]);
      else if (named != dims_.end())
        shape.push_back(named->second.size);
      else
        return std::nullopt;
    }
    return shape;
  }

  std::optional<Type> typeOf(const ModelInput &input) const {
    if (!input.isTensor)
      fail("it is a Python number, a sequence, a map or an optional value; only tensors can be "
           "inputs");
    const DType dtype = dtypeOf(input.elementType);
    std::optional<Shape> shape = shapeOf(input);
    if (!shape)
      return std::nullopt;
    requireValidShape(*shape);
    return Type{dtype, std::move(*shape)};
  }

  /// The flags that would bind the input.
  std::vector<std::string> flagsFor(const ModelInput &input) const {
    std::vector<std::string> flags;
    std::vector<std::string> sizes;
    bool allNamed = input.dims.has_value();
    for (const DeclaredDim &dim : input.dims.value_or(std::vector<DeclaredDim>(2))) {
      sizes.push_back(dim.size >= 0 ? std::to_string(dim.size) : "N");
      if (dim.size >= 0 || dims_.contains(dim.name))
        continue;
      allNamed = allNamed && !dim.name.empty();
      flags.push_back(fmt::format("--dim={}:N", dim.name));
    }
    if (!allNamed)
      flags.clear();
    flags.push_back(fmt::format("--input-shape={}:{}", input.name, llvm::join(sizes, "x")));
    return flags;
  }

  [[noreturn]] void refuseOpenDims(llvm::ArrayRef<const ModelInput *> open) const {
    std::vector<std::string> described;
    std::vector<std::string> byShape;
    std::vector<std::string> byDim;
    bool dimsSuffice = true;
    for (const ModelInput *input : open.take_front(8)) {
      described.push_back(fmt::format("{} {}", quote(input->name), declaredShape(*input)));
      std::vector<std::string> flags = flagsFor(*input);
      byShape.push_back(flags.back());
      flags.pop_back();
      dimsSuffice = dimsSuffice && !flags.empty();
      for (const std::string &flag : flags)
        if (!llvm::is_contained(byDim, flag))
          byDim.push_back(flag);
    }
    fail("unbound dims in {}: {}; give their sizes with {}{}", plural(std::ssize(open), "input"),
         llvm::join(described, ", "), dimsSuffice ? llvm::join(byDim, " ") + ", or with " : "",
         llvm::join(byShape, " "));
  }

  const ImportOptions &options_;
  DescribeReader describeReader_;
  llvm::ArrayRef<ModelInput> inputs_;
  std::map<std::string_view, BoundDim> dims_;
};

} // namespace

std::string declaredShape(const ModelInput &input) {
  if (!input.dims)
    return "of unknown rank";
  std::vector<std::string> dims;
  for (const DeclaredDim &dim : *input.dims)
    dims.push_back(dim.size >= 0 ? std::to_string(dim.size)
                                 : std::string(dim.name.empty() ? "?" : dim.name));
  return "[" + llvm::join(dims, ",") + "]";
}

ModelOutline::Tensor outlineTensor(const ModelInput &declared) {
  if (!declared.isTensor)
    return {std::string(declared.name), "not declared as a tensor", true};
  const auto isOpen = [](const DeclaredDim &dim) { return dim.size < 0; };
  return {std::string(declared.name),
          elementTypeName(declared.elementType) + " " + declaredShape(declared),
          !declared.dims || llvm::any_of(*declared.dims, isOpen)};
}

std::vector<std::string> namedDims(llvm::ArrayRef<ModelInput> inputs) {
  std::set<std::string> names;
  for (const ModelInput &input : inputs)
    for (const DeclaredDim &dim : input.dims.value_or(std::vector<DeclaredDim>()))
      if (!dim.name.empty())
        names.emplace(dim.name);
  return {names.begin(), names.end()};
}

std::vector<BoundInput> bindInputs(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
                                   DescribeReader describeReader) {
  return InputBinder(inputs, options, describeReader).bind();
}

} // namespace gradfuse::importing
