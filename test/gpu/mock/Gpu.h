//===- Gpu.h - The memory and the streams of a mock GPU -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TEST_GPU_MOCK_GPU_H
#define DTENSOR_TEST_GPU_MOCK_GPU_H

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <sys/mman.h>

namespace mock {

/// Ends the process if the caller has broken a rule of the real library.
inline void require(bool holds, const char *rule) {
  if (holds)
    return;
  std::fprintf(stderr, "mock CUDA: %s\n", rule);
  std::_Exit(70);
}

inline std::string getText(const char *name) {
  const char *text = std::getenv(name);
  return text ? text : "";
}

inline int64_t getNumber(const char *name, int64_t fallback) {
  std::string text = getText(name);
  return text.empty() ? fallback : std::stoll(text);
}

/// Memory that faults when it is touched outside `access`. No address is used
/// twice.
class Memory {
public:
  static Memory &get() {
    static auto *memory = new Memory;
    return *memory;
  }

  /// Null if there is too little. Floats in fresh memory are NaN.
  std::byte *allocate(size_t size) {
    if (used + size > capacity)
      return nullptr;
    std::byte *block = base + top;
    top += getExtent(size);
    used += size;
    require(top <= kAddressBytes, "out of addresses");
    blocks[block] = size;
    access([&] { std::fill_n(block, getExtent(size), kPoison); });
    return block;
  }

  void free(std::byte *block) {
    require(blocks.count(block), "freed what is not allocated");
    size_t size = blocks.extract(block).mapped();
    access([&] {
      require(std::all_of(block + size, block + getExtent(size),
                          [](std::byte byte) { return byte == kPoison; }),
              "wrote past the end of an allocation");
    });
    madvise(block, getExtent(size), MADV_DONTNEED);
    used -= size;
  }

  bool isOnDevice(const void *pointer) const {
    return pointer >= base && pointer < base + kAddressBytes;
  }

  void requireAllocated(const void *pointer, size_t size) const {
    const auto *begin = static_cast<const std::byte *>(pointer);
    auto block = blocks.lower_bound(begin);
    require(size == 0 || (block != blocks.end() && isOnDevice(pointer) &&
                          begin + size <= block->first + block->second),
            "a buffer does not lie within one allocation of the device");
  }

  void access(const std::function<void()> &work) {
    mprotect(base, top, PROT_READ | PROT_WRITE);
    work();
    mprotect(base, top, PROT_NONE);
  }

private:
  static constexpr size_t kAddressBytes = size_t(1) << 35, kPageBytes = 4096;
  static constexpr std::byte kPoison{0xff};

  Memory() { require(base != MAP_FAILED, "cannot reserve addresses"); }

  /// Leaves at least one byte after the block, to show an overrun.
  static size_t getExtent(size_t size) {
    return (size / kPageBytes + 1) * kPageBytes;
  }

  std::byte *base = static_cast<std::byte *>(
      mmap(nullptr, kAddressBytes, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t top = 0, used = 0;
  size_t capacity = getNumber("MOCK_CUDA_MEMORY", int64_t(1) << 32);
  std::map<const std::byte *, size_t, std::greater<>> blocks;
};

/// A queue that does its work as late as it may, so that a missing wait shows.
/// One thread at a time gives it work; any thread may call `hasReached`.
class Stream {
public:
  /// Like a real stream, this one blocks its caller once it is full.
  void push(std::function<void()> work) {
    if (queue.size() >= depth)
      runTo(numDone + 1);
    queue.push_back(std::move(work));
  }

  size_t getEnd() const { return numDone + queue.size(); }
  bool hasReached(size_t position) const { return numDone >= position; }

  void runTo(size_t position) {
    for (; numDone < position; ++numDone) {
      queue.front()();
      queue.pop_front();
    }
  }
  void drain() { runTo(getEnd()); }

  /// Runs a kernel now, since the size of its arguments is not known.
  void compute(const std::function<void()> &kernel) {
    drain();
    Memory::get().access(kernel);
    kernelsSeen = ++numKernels;
  }

  /// How many kernels the process has run, and how many of them this stream's
  /// next work would be sure to follow on a real GPU.
  static inline size_t numKernels = 0;
  size_t kernelsSeen = 0;

private:
  size_t depth = getNumber("MOCK_CUDA_QUEUE", 1024);
  std::deque<std::function<void()>> queue;
  std::atomic<size_t> numDone = 0;
};

} // namespace mock

#endif // DTENSOR_TEST_GPU_MOCK_GPU_H
