// A tree of the bytes of some strings.
#pragma once

#include <vector>

#include "hash.h"

namespace tw::decoding {

inline constexpr uint32_t kNone = ~uint32_t{0};

class Trie {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t first_child = 0, children = 0;  // A node's children are consecutive, and come after it.
    uint32_t string = kNone;                 // The one that ends here. Among equal strings, that of the highest score.
    float best = 0;                          // The highest score of a string that ends here or below.
  };

  Trie(const std::vector<std::string_view>& strings, const std::vector<float>& scores);

  size_t size() const { return nodes_.size(); }
  const Node& operator[](uint32_t node) const { return nodes_[node]; }
  char byte(uint32_t node) const { return bytes_[node]; }

  // Or kNone. It compares 8 children at a time.
  uint32_t child(uint32_t node, char byte) const {
    const uint32_t first = nodes_[node].first_child, end = first + nodes_[node].children;
    for (uint32_t at = first; at < end; at += 8) {
      const uint64_t differences = load<uint64_t>(&bytes_[at]) ^ kEachByte * static_cast<unsigned char>(byte);
      if (const uint64_t equal = (differences - kEachByte) & ~differences & kEachByte * 0x80) {
        const uint32_t found = at + __builtin_ctzll(equal) / 8;
        return found < end ? found : kNone;
      }
    }
    return kNone;
  }

 private:
  std::vector<Node> nodes_;
  std::vector<char> bytes_;
};

}  // namespace tw::decoding
