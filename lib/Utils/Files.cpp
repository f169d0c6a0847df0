//===- Files.cpp - Writing files ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// `llvm::writeToOutput` will not do: when the disk is full it renames the short
// file into place, and then aborts.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

using Write = function_ref<llvm::Error(raw_ostream &)>;

/// A stream aborts when it is destroyed, unless its error has been cleared.
static llvm::Error writeAndFlush(StringRef path, llvm::raw_fd_ostream &os,
                                 Write write) {
  llvm::Error error = write(os);
  os.flush();
  if (!os.has_error())
    return error;
  std::error_code code = os.error();
  os.clear_error();
  return llvm::joinErrors(std::move(error), llvm::createFileError(path, code));
}

/// A link stays a link, and a file keeps its permissions.
static llvm::Error replaceFile(StringRef path, Write write) {
  SmallString<128> target;
  if (fs::real_path(path, target))
    target = path;
  llvm::Expected<fs::TempFile> file =
      fs::TempFile::create(target + ".temp-%%%%%%");
  if (!file)
    return llvm::createFileError(path, file.takeError());
  llvm::raw_fd_ostream os(file->FD, /*shouldClose=*/false);
  llvm::Error error = writeAndFlush(path, os, write);
  if (auto permissions = fs::getPermissions(target); permissions && !error)
    error = llvm::errorCodeToError(fs::setPermissions(file->FD, *permissions));
  if (error)
    return llvm::joinErrors(std::move(error), file->discard());
  return file->keep(target);
}

llvm::Error dtensor::writeWhole(StringRef path, Write write) {
  if (path == "-")
    return writeAndFlush("<stdout>", llvm::outs(), write);
  if (!fs::exists(path) || fs::is_regular_file(path))
    return replaceFile(path, write);
  std::error_code code;
  llvm::raw_fd_ostream device(path, code);
  return code ? llvm::createFileError(path, code)
              : writeAndFlush(path, device, write);
}

llvm::Error dtensor::writeWhole(StringRef path, StringRef contents) {
  return writeWhole(path, [&](raw_ostream &os) {
    os << contents;
    return llvm::Error::success();
  });
}
