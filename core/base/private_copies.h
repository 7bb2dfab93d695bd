#pragma once

#include <utility>

namespace runnel {

// While one lives, each MappedFile that this thread opens is of a nameless copy in the temporary
// folder. So the file itself may then be written in place.
class PrivateCopies {
 public:
  PrivateCopies() : were_wanted_(std::exchange(Wanted(), true)) {}
  PrivateCopies(const PrivateCopies&) = delete;
  PrivateCopies& operator=(const PrivateCopies&) = delete;
  ~PrivateCopies() { Wanted() = were_wanted_; }

  static bool are_wanted() { return Wanted(); }

 private:
  static bool& Wanted() {
    thread_local bool wanted = false;
    return wanted;
  }

  const bool were_wanted_;
};

}  // namespace runnel
