// The keys of words and n-grams. Saved models hold them, so they never change. ngrams/twin.py has the same.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace tw::decoding {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

inline constexpr uint64_t kGolden = 0x9E3779B97F4A7C15, kEachByte = 0x0101010101010101;

template <typename Value>
Value load(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Value>
void put(char* bytes, Value value) {
  std::memcpy(bytes, &value, sizeof value);
}

inline uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
  return x ^ (x >> 32);
}

// The key of an n-gram, from those of its context and its last word.
inline uint64_t joined(uint64_t context, uint64_t word) { return mix(context * kGolden + word); }

// `word` must not be empty, and 7 bytes after it must be readable.
inline uint64_t padded_word_key(std::string_view word) {
  if (word == "<UNK>") word = {"<unk>\0\0\0", 5};
  uint64_t key = word.size();
  size_t at = 0;
  for (; at + 8 < word.size(); at += 8) key = joined(key, load<uint64_t>(word.data() + at));
  return joined(key, load<uint64_t>(word.data() + at) & (~uint64_t{0} >> 8 * (at + 8 - word.size())));
}

}  // namespace tw::decoding
