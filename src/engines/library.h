#pragma once

#include <functional>

#include "core/error.h"
#include "core/shared_library.h"
#include "records/device_record.h"

namespace flatout::engines {

// An engine or a device that this machine lacks.
class Unavailable : public Error {
 public:
  Unavailable(std::string reason, std::string remedy)
      : Error("{}; {}", reason, remedy), reason_(std::move(reason)), remedy_(std::move(remedy)) {}

  const std::string& reason() const { return reason_; }
  const std::string& remedy() const { return remedy_; }

 private:
  std::string reason_;
  std::string remedy_;
};

// Where an engine's library is looked for, in this order.
struct LibraryHome {
  const char* title;
  const char* variable;     // Names its path.
  const char* wheel;        // Holds it, among the wheels that lib/wheels leads to,
  const char* folder;       // in this folder,
  const char* name;         // under this name, perhaps with a version after it.
  const char* system_name;  // As SharedLibrary finds it.

  std::string locate() const;
  // Throws Unavailable.
  SharedLibrary open() const;
  // For a library that loaded, and won't do.
  Unavailable unfit(std::string_view why) const;
};

// An engine's message on one line, without the places in its source code that it cites.
std::string without_source_places(std::string_view message);

// Lets `find` fill in the device, and records why it can't if it throws.
records::Device probe(std::string target, records::DeviceKind kind,
                      const std::function<void(records::Device&)>& find);

}  // namespace flatout::engines
