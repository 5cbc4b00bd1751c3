#include "runtime/scratch.hpp"

#include <array>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace jlsketch {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kLargestKept = 8 << 20;

std::align_val_t alignment(size_t size) {
  return std::align_val_t{size >= kHugePage ? kHugePage : 64};
}

// Scratch arrays nest like scopes, so one kept buffer for each depth serves every call.
struct Shelf {
  std::array<Buffer, 16> buffers;
  size_t depth = 0;
};
thread_local Shelf shelf;

}  // namespace

Buffer::Buffer(size_t size)
    : bytes_(static_cast<std::byte*>(::operator new(size, alignment(size))), Free{size}) {
#ifdef __linux__
  // Faulting in a table page by page would cost more than generating it.
  if (size >= kHugePage) madvise(bytes_.get(), size, MADV_HUGEPAGE);
#endif
}

void Buffer::Free::operator()(std::byte* bytes) const { ::operator delete(bytes, alignment(size)); }

Buffer borrow_buffer(size_t size) {
  Shelf& mine = shelf;
  const bool kept = mine.depth < mine.buffers.size() && mine.buffers[mine.depth].size() >= size;
  Buffer buffer = kept ? std::move(mine.buffers[mine.depth]) : Buffer(size);
  ++mine.depth;
  return buffer;
}

void return_buffer(Buffer buffer) noexcept {
  Shelf& mine = shelf;
  if (--mine.depth < mine.buffers.size() && buffer.size() <= kLargestKept) {
    mine.buffers[mine.depth] = std::move(buffer);
  }
}

}  // namespace jlsketch
