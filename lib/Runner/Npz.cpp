//===- Npz.cpp - Files of arrays ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Npy.h"
#include "dtensor/Runtime/Error.h"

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

/// Runs `action`, and names the file in what it throws.
template <typename Action>
static auto blameFile(const std::string &path, Action action) {
  try {
    return action();
  } catch (const Error &error) {
    throw Error("cannot read " + path + ": " + error.what());
  }
}

static ArrayStream openMember(const std::shared_ptr<zip_t> &archive,
                              const zip_stat_t &member) {
  zip_file_t *opened = zip_fopen_index(archive.get(), member.index, 0);
  if (!opened)
    throw Error(zip_strerror(archive.get()));
  std::shared_ptr<zip_file_t> file(
      opened, [archive](zip_file_t *owned) { zip_fclose(owned); });
  auto remaining = std::make_shared<size_t>(member.size);
  auto read = [file, remaining](void *data, size_t size) {
    zip_int64_t count = zip_fread(file.get(), data, size);
    // Reading past the end is what makes libzip compare the checksum.
    char extra = 0;
    if (count < 0 ||
        ((*remaining -= size) == 0 && zip_fread(file.get(), &extra, 1) < 0))
      throw Error(zip_file_strerror(file.get()));
    if (static_cast<size_t>(count) != size)
      throw Error("an array is cut short");
  };
  return openNpy(read, member.size);
}

/// Copies `file` to one that has a size, unless it is such already.
static std::shared_ptr<FILE> makeSeekable(std::shared_ptr<FILE> file) {
  if (std::ftell(file.get()) >= 0)
    return file;
  FILE *copy = std::tmpfile();
  if (!copy)
    throw Error(std::strerror(errno));
  char chunk[1 << 16];
  while (size_t size = std::fread(chunk, 1, sizeof chunk, file.get()))
    std::fwrite(chunk, 1, size, copy);
  return {copy, std::fclose};
}

static ArrayStream openPlainFile(const std::shared_ptr<FILE> &file) {
  std::fseek(file.get(), 0, SEEK_END);
  auto size = static_cast<size_t>(std::ftell(file.get()));
  std::fseek(file.get(), 0, SEEK_SET);
  auto read = [file](void *data, size_t count) {
    if (std::fread(data, 1, count, file.get()) != count)
      throw Error(std::ferror(file.get()) ? std::strerror(errno)
                                          : "the file is cut short");
  };
  return openNpy(read, size);
}

static std::vector<std::pair<std::string, ArrayStream>>
open(const std::string &path) {
  FILE *opened = std::fopen(path.c_str(), "rb");
  if (!opened)
    throw Error(std::strerror(errno));
  std::shared_ptr<FILE> file(opened, std::fclose);
  if (std::ungetc(std::fgetc(opened), opened) != 'P')
    return {{"arr_0", openPlainFile(makeSeekable(file))}};

  std::shared_ptr<zip_t> archive = openArchive(path, ZIP_RDONLY);
  std::vector<std::pair<std::string, ArrayStream>> arrays;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0);
       ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, 0, &member) != 0)
      throw Error(zip_strerror(archive.get()));
    std::string name = member.name;
    arrays.emplace_back(name.substr(0, name.rfind(".npy")),
                        openMember(archive, member));
  }
  return arrays;
}

std::vector<std::pair<std::string, ArrayStream>>
openArrays(const std::string &path) {
  auto arrays = blameFile(path, [&] { return open(path); });
  for (auto &[name, stream] : arrays)
    stream.read = [path, read = std::move(stream.read)](std::byte *data,
                                                        size_t size) {
      blameFile(path, [&] { read(data, size); });
    };
  return arrays;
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
