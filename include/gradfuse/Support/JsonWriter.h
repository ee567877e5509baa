#pragma once

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/TextStream.h"

namespace gradfuse {

/// Prints all the JSON that gradfuse writes. It prints as it goes, so no tree has to be built
/// first. For people and for `diff`, each entry of the outer two levels gets a line of its own.
///
///   JsonWriter json(sink);
///   json.object([&] { json.key("shape").list(shape); });
class JsonWriter {
public:
  using Entries = llvm::function_ref<void()>;

  explicit JsonWriter(TextSink sink) : out_(sink) {}
  /// Returns what `write` prints, on one line and without spaces.
  static std::string compact(llvm::function_ref<void(JsonWriter &)> write);

  /// Closing the outermost object or array ends the document.
  void object(Entries entries) { enclose('{', entries, '}'); }
  void array(Entries entries) { enclose('[', entries, ']'); }
  /// Starts a member of an object. The value that is written next is that member's.
  JsonWriter &key(std::string_view name);

  /// Bytes that are not UTF-8 become U+FFFD.
  void value(std::string_view text);
  void value(std::int64_t number);
  void boolean(bool truth);
  void null() { verbatim("null"); }
  void document(const Json &json);
  /// Takes text that is JSON already: one value, or members of the current object.
  void verbatim(std::string_view json);

  template <class Range> void list(const Range &values) {
    arrayOf(values, [&](const auto &each) { value(each); });
  }
  template <class Range, class Write> void arrayOf(const Range &items, Write write) {
    array([&] {
      for (const auto &item : items)
        write(item);
    });
  }

private:
  void beginEntry();
  void newLine(int depth);
  void enclose(char open, Entries entries, char close);

  TextStream out_;
  int levelsWithLines_ = 2, depth_ = 0;
  bool hasEntry_ = false, afterKey_ = false;
};

} // namespace gradfuse
