// The table that Layer::Summary gives, from the calls of layers that it sees.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/cc/variables/variable.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::nn::internal {

// It records this thread's calls for as long as it lives.
class CallRecording {
 public:
  CallRecording();
  ~CallRecording();
  CallRecording(const CallRecording&) = delete;
  CallRecording& operator=(const CallRecording&) = delete;

  // Null if there is none.
  static CallRecording* Current();

  // Makes the call. If it has no `name` and gets none, it is a "function".
  Output Record(const std::string& name, FunctionRef<Output()> call);
  // Gives the innermost call that is under way a name, if it has none.
  void Name(std::string_view name);

  // There must have been one outermost call.
  std::string Table() const;

 private:
  struct Call {
    size_t depth;
    std::string name;
    Shape shape = {};
    // The floating-point variables that it used, in inner calls too.
    std::vector<Variable> weights = {};
  };

  CallRecording* const enclosing_;
  // The places of the calls that are under way.
  std::vector<size_t> open_;
  // Each comes before those inside it.
  std::vector<Call> calls_;
};

}  // namespace runnel::nn::internal
