#pragma once

#include <functional>
#include <string>
#include <utility>

namespace gradfuse {

enum class Severity { Note, Warning };

/// Where messages that do not stop the work go. By default they are dropped.
class Diagnostics {
public:
  using Handler = std::function<void(Severity, const std::string &)>;

  Diagnostics() = default;
  explicit Diagnostics(Handler handler) : handler_(std::move(handler)) {}

  void note(const std::string &message) const { report(Severity::Note, message); }
  void warn(const std::string &message) const { report(Severity::Warning, message); }

private:
  void report(Severity severity, const std::string &message) const {
    if (handler_)
      handler_(severity, message);
  }

  Handler handler_;
};

} // namespace gradfuse
