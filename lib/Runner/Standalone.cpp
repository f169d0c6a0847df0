//===- Standalone.cpp - The main of a compiled program --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Runner.h"
#include "dtensor/Runtime/ABI.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <array>

using namespace dtensor_runtime;

namespace {
/// The images that the objects of this program add as it starts.
class LinkedImages final : public ImageSource {
public:
  static LinkedImages &get() {
    static LinkedImages images;
    return images;
  }

  Target getTarget() override { return programs.front().second.target; }

  std::vector<std::string> getEntries() override {
    std::vector<std::string> names(programs.size());
    std::transform(programs.begin(), programs.end(), names.begin(),
                   [](const auto &program) { return program.first; });
    return names;
  }

  Image getImage(const std::string &entry) override {
    return programs[find(entry)].second;
  }

  Image getReference(const std::string &entry) override {
    return references[find(entry)].second;
  }

  std::optional<Image> getWideReference(const std::string &entry) override {
    if (wideReferences.empty())
      return std::nullopt;
    return wideReferences[find(entry)].second;
  }

  std::vector<std::pair<std::string, Image>> programs, references,
      wideReferences;

private:
  size_t find(const std::string &entry) {
    std::vector<std::string> names = getEntries();
    std::string name = !entry.empty()      ? entry
                       : names.size() == 1 ? names.front()
                                           : "main";
    auto found = std::find(names.begin(), names.end(), name);
    if (found != names.end())
      return found - names.begin();
    std::string message =
        "there is no function '" + name + "' to run; the functions are:";
    for (const std::string &other : names)
      message.append(" ").append(other);
    throw Error(message);
  }
};
} // namespace

void dtensorAddImage(const char *name, int64_t role, const char *bytes,
                     int64_t size, void *const *table) {
  Image image = Image::deserialize({bytes, static_cast<size_t>(size)});
  image.bind(table);
  LinkedImages &images = LinkedImages::get();
  std::array lists{&images.programs, &images.references,
                   &images.wideReferences};
  lists.at(role)->emplace_back(name, std::move(image));
}

int main(int argc, char **argv) {
  return runTool([&] {
    RunOptions options;
    CommandLine line("Runs a tensor program that dtensor-compile built");
    options.addTo(line);
    if (!line.parse(argc, argv))
      return true;
    if (options.check && LinkedImages::get().references.empty())
      throw Error("--check needs the reference, which this program was "
                  "compiled without");
    return runPrograms(options, LinkedImages::get());
  });
}
