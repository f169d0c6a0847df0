//===- Inputs.cpp - The arguments of a run --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"

#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Npy.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <algorithm>

namespace dtensor_runtime {

/// The position that a name like `arr_3`, `arg3` or `3` gives.
static std::optional<size_t> getPosition(llvm::StringRef name) {
  size_t position = 0;
  if (!name.consume_front("arr_") && !name.consume_front("arg_"))
    name.consume_front("arg");
  return name.getAsInteger(10, position) ? std::nullopt
                                         : std::optional(position);
}

/// A signless integer can be read from a file of either sign.
static bool canRead(ElementType stored, ElementType wanted) {
  auto isInteger = [](ElementType type) {
    return type >= ElementType::Int8 && type <= ElementType::Uint64;
  };
  return stored == wanted || (isInteger(stored) && isInteger(wanted) &&
                              getSize(stored) == getSize(wanted));
}

std::vector<HostArray> loadInputs(const Image &image, const std::string &path) {
  auto arrays = loadArrays(path);
  if (arrays.size() != image.arguments.size())
    throw Error(path + " holds " + std::to_string(arrays.size()) +
                " arrays, but the program takes " +
                std::to_string(image.arguments.size()));
  bool isNumbered = llvm::all_of(
      arrays, [](const auto &entry) { return getPosition(entry.first); });
  if (isNumbered)
    std::sort(arrays.begin(), arrays.end(),
              [](const auto &lhs, const auto &rhs) {
                return getPosition(lhs.first) < getPosition(rhs.first);
              });

  std::vector<HostArray> inputs;
  for (auto &[name, array] : arrays) {
    if (isNumbered && getPosition(name) != inputs.size())
      throw Error(path + " has no array for argument " +
                  std::to_string(inputs.size()));
    const TensorSpec &spec = *image.arguments[inputs.size()].spec;
    if (array.shape != spec.shape || !canRead(array.type, spec.type))
      throw Error("'" + name + "' in " + path + " is " +
                  describe(array.type, array.shape) + ", but argument " +
                  std::to_string(inputs.size()) + " is " +
                  describe(spec.type, spec.shape));
    inputs.push_back(std::move(array));
  }
  return inputs;
}

std::vector<HostArray> drawInputs(const Image &image, uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::vector<HostArray> inputs;
  inputs.reserve(image.arguments.size());
  for (const Image::Argument &argument : image.arguments)
    inputs.push_back(
        HostArray::random(argument.spec->type, argument.spec->shape, engine));
  return inputs;
}

} // namespace dtensor_runtime
