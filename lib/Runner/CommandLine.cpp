//===- CommandLine.cpp - Options without LLVM -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/CommandLine.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <iomanip>
#include <iostream>
#include <utility>

using namespace dtensor_runtime;

template <typename T>
static bool parseNumber(const std::string &text, T &number) {
  const char *end = text.data() + text.size();
  std::from_chars_result result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

void CommandLine::add(std::string name, std::string help, bool &flag) {
  auto set = [&flag](const std::string &value) {
    flag = value == "true" || value == "1";
    return flag || value == "false" || value == "0";
  };
  options.push_back({std::move(name), "", std::move(help), set});
}

void CommandLine::add(std::string name, std::string valueName, std::string help,
                      std::string &text) {
  auto set = [&text](const std::string &value) {
    text = value;
    return true;
  };
  options.push_back(
      {std::move(name), std::move(valueName), std::move(help), set});
}

void CommandLine::add(std::string name, std::string valueName, std::string help,
                      double &number) {
  auto set = [&number](const std::string &value) {
    return parseNumber(value, number) && std::isfinite(number) && number >= 0;
  };
  options.push_back(
      {std::move(name), std::move(valueName), std::move(help), set});
}

void CommandLine::add(std::string name, std::string valueName, std::string help,
                      uint64_t &number) {
  auto set = [&number](const std::string &value) {
    return parseNumber(value, number);
  };
  options.push_back(
      {std::move(name), std::move(valueName), std::move(help), set});
}

void CommandLine::printHelp(const char *program) const {
  std::cout << overview << "\n\nusage: " << program << " [options]"
            << (positional ? " FILE" : "") << "\n\n";
  for (const Option &option : options)
    std::cout << "  --" << std::left << std::setw(26)
              << option.name + " " + option.valueName << option.help << "\n";
}

bool CommandLine::parse(int argc, char **argv) const {
  bool hasPositional = !positional;
  for (int index = 1; index < argc; ++index) {
    std::string word = argv[index];
    if (word.size() < 2 || word[0] != '-') {
      if (std::exchange(hasPositional, true))
        throw Error("unexpected argument '" + word + "'; try --help");
      *positional = word;
      continue;
    }
    size_t begin = word[1] == '-' ? 2 : 1, equals = word.find('=');
    std::string name = word.substr(begin, equals - begin);
    if (name == "help" || name == "h") {
      printHelp(argv[0]);
      return false;
    }
    auto option = std::find_if(options.begin(), options.end(),
                               [&](const Option &x) { return x.name == name; });
    if (option == options.end())
      throw Error("unknown option '" + word + "'; try --help");

    std::string value = "true";
    if (equals != std::string::npos)
      value = word.substr(equals + 1);
    else if (!option->valueName.empty() && ++index == argc)
      throw Error("'" + word + "' needs a value");
    else if (!option->valueName.empty())
      value = argv[index];
    if (!option->set(value))
      throw Error(("--" + name).append(" cannot be '").append(value) + "'");
  }
  return true;
}

int dtensor_runtime::runTool(const std::function<bool()> &body) {
  // A file that grows too large then fails like any other write.
  std::signal(SIGXFSZ, SIG_IGN);
  std::string message;
  try {
    bool succeeds = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      throw Error("cannot write to standard output");
    return succeeds ? 0 : 1;
  } catch (const std::bad_alloc &) {
    message = "error: out of memory";
  } catch (const Diagnostics &diagnostics) {
    message = diagnostics.what();
  } catch (const std::exception &error) {
    message = std::string("error: ") + error.what();
  }
  // One write, so that the messages of several ranks do not mix.
  std::cerr << message + "\n";
  return 1;
}
