//===- Npz.cpp - Files of arrays ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/Npy.h"

#include <cerrno>
#include <cstdio>
#include <zip.h>

namespace dtensor_runtime {

namespace {
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
} // namespace

static Archive openArchive(const std::string &path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive)
    return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error(cause);
}

/// Collects what `read(buffer, size)` gives until it gives nothing.
template <typename Read>
static std::string readAll(Read read) {
  std::string bytes;
  char chunk[1 << 16];
  while (size_t size = read(chunk, sizeof chunk))
    bytes.append(chunk, size);
  return bytes;
}

static std::string readMember(zip_t *archive, int64_t index) {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file)
    throw Error(zip_strerror(archive));
  return readAll([&](char *buffer, size_t size) {
    zip_int64_t count = zip_fread(file.get(), buffer, size);
    if (count < 0)
      throw Error(zip_file_strerror(file.get()));
    return static_cast<size_t>(count);
  });
}

static std::vector<std::pair<std::string, HostArray>>
load(const std::string &path) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rb"),
                                              std::fclose);
  if (!file)
    throw Error(std::strerror(errno));
  std::vector<std::pair<std::string, HostArray>> arrays;
  if (std::ungetc(std::fgetc(file.get()), file.get()) != 'P') {
    arrays.emplace_back("arr_0",
                        parseNpy(readAll([&](char *buffer, size_t size) {
                          return std::fread(buffer, 1, size, file.get());
                        })));
    return arrays;
  }

  Archive archive = openArchive(path, ZIP_RDONLY);
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0);
       ++index) {
    const char *member = zip_get_name(archive.get(), index, 0);
    if (!member)
      throw Error(zip_strerror(archive.get()));
    std::string name = member;
    arrays.emplace_back(name.substr(0, name.rfind(".npy")),
                        parseNpy(readMember(archive.get(), index)));
  }
  return arrays;
}

std::vector<std::pair<std::string, HostArray>>
loadArrays(const std::string &path) {
  try {
    return load(path);
  } catch (const Error &error) {
    throw Error("cannot read " + path + ": " + error.what());
  }
}

/// libzip writes a temporary file, and renames it once it is complete.
static void save(const std::string &path,
                 const std::vector<HostArray> &arrays) {
  // libzip would delete the file in place of writing an empty archive.
  if (arrays.empty())
    throw Error("there are no arrays to save");
  std::vector<std::string> members(arrays.size());
  Archive archive = openArchive(path, ZIP_CREATE | ZIP_TRUNCATE);
  for (size_t index = 0; index < arrays.size(); ++index) {
    const std::string &bytes = members[index] = formatNpy(arrays[index]);
    std::string name = "arr_" + std::to_string(index) + ".npy";
    zip_source_t *source =
        zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    if (!source || zip_file_add(archive.get(), name.c_str(), source, 0) < 0) {
      zip_source_free(source);
      throw Error(zip_strerror(archive.get()));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    throw Error(zip_strerror(archive.get()));
  // Closing has freed it.
  (void)archive.release();
}

void saveArrays(const std::string &path, const std::vector<HostArray> &arrays) {
  try {
    save(path, arrays);
  } catch (const Error &error) {
    throw Error("cannot write " + path + ": " + error.what());
  }
}

} // namespace dtensor_runtime
