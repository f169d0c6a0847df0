//===- CommandLine.h - Options without LLVM -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_COMMANDLINE_H
#define DTENSOR_RUNNER_COMMANDLINE_H

#include <functional>
#include <string>
#include <vector>

namespace dtensor_runtime {

/// Parses `--name`, `--name=value` and `--name value`, with one dash or two.
/// The stand-alone programs share it with `dtensor-run`, as they have no LLVM.
class CommandLine {
public:
  /// `positional` receives the one argument that is no option, if given.
  explicit CommandLine(std::string overview, std::string *positional = nullptr)
      : overview(std::move(overview)), positional(positional) {}

  void add(std::string name, std::string help, bool &flag);
  void add(std::string name, std::string valueName, std::string help,
           std::string &text);
  /// The number must be finite and not negative.
  void add(std::string name, std::string valueName, std::string help,
           double &number);
  void add(std::string name, std::string valueName, std::string help,
           uint64_t &number);

  /// Returns false if it printed the help. Throws on a mistake.
  bool parse(int argc, char **argv) const;

private:
  struct Option {
    std::string name;
    /// Empty for a flag.
    std::string valueName;
    std::string help;
    /// Returns whether the value is well formed.
    std::function<bool(const std::string &)> set;
  };

  void printHelp(const char *program) const;

  std::string overview;
  std::string *positional;
  std::vector<Option> options;
};

/// Runs the body of a tool's `main`, and prints what it throws.
int runTool(const std::function<bool()> &body);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_COMMANDLINE_H
