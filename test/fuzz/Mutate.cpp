// mutate-inputs READER FOLDER COUNT
//
// Gives a reader each file of the folder, and then COUNT damaged copies, which are the same on
// every run. After a fault, the input that caused it is in READER.last-input.
#include "Readers.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

using namespace gradfuse;

namespace {

/// Sizes and numbers at the edges, as text and as protobuf varints, and openers of nested parts.
constexpr std::array edgeCases{"0",
                               "-1",
                               "4294967296",
                               "9223372036854775807",
                               "1e999",
                               "\xff\xff\xff\xff\x0f",
                               "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
                               "[",
                               "{",
                               "\""};

class Mutator {
public:
  std::string damaged(std::string bytes) {
    for (std::size_t edits = 1 + below(3); edits > 0 && !bytes.empty(); --edits)
      edit(bytes);
    return bytes;
  }

private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Most edits keep the length, since a binary file's lengths must add up to get past its framing.
  void edit(std::string &bytes) {
    const std::size_t at = below(bytes.size()), length = 1 + below(8);
    const std::string borrowed = bytes.substr(below(bytes.size()), length);
    const std::size_t digit = bytes.find_first_of("0123456789", at);
    switch (below(8)) {
    case 0:
      bytes.erase(at, below(2) == 0 ? length : std::string::npos);
      break;
    case 1:
      bytes.insert(at, borrowed);
      break;
    case 2:
      bytes.replace(at, borrowed.size(), borrowed);
      break;
    case 3:
      bytes.replace(digit == std::string::npos ? at : digit, 1, edgeCases[below(edgeCases.size())]);
      break;
    case 4:
      bytes[at] = static_cast<char>(below(256));
      break;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
    }
  }

  std::mt19937_64 random_{1};
};

std::vector<std::string> filesIn(const std::string &folder) {
  std::vector<std::string> contents;
  for (const auto &entry : std::filesystem::directory_iterator(folder))
    contents.emplace_back(mapFile(entry.path().string()).view());
  std::sort(contents.begin(), contents.end());
  return contents;
}

} // namespace

int main(int argc, char **argv) {
  ensure(argc == 4, "the arguments are a reader, a folder and a count");
  const std::string reader = argv[1], lastInput = reader + ".last-input";
  const auto accepts = [&](const std::string &bytes) {
    // Some file systems flush a file that is overwritten, but not a new one.
    std::filesystem::remove(lastInput);
    std::ofstream(lastInput, std::ios::binary) << bytes;
    return test::readerAccepts(reader, bytes);
  };
  std::vector<std::string> seeds = filesIn(argv[2]);
  std::erase_if(seeds, [&](const std::string &seed) { return !accepts(seed); });
  ensure(!seeds.empty(), "the reader accepts some seed");

  Mutator mutator;
  const std::size_t count = std::stoul(argv[3]);
  std::size_t refused = 0;
  for (std::size_t round = 0; round < count; ++round)
    refused += accepts(mutator.damaged(seeds[round % seeds.size()])) ? 0 : 1;
  fmt::print("{}: {} seeds, {} of {} damaged copies refused\n", reader, seeds.size(), refused,
             count);
  return refused > 0 ? 0 : 1;
}
