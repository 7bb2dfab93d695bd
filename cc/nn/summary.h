// The table that Layer::Summary gives, from the calls of layers that it sees.

#pragma once

#include <string>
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

  // Makes the call. Without a `name`, it is named after the op that gives its result.
  Output Record(const std::string& name, FunctionRef<Output()> call);

  // There must have been one outermost call.
  std::string Table() const;

 private:
  struct Call {
    int depth;
    std::string name;
    Shape shape = {};
    // The floating-point variables that it used, in inner calls too.
    std::vector<Variable> weights = {};
  };

  CallRecording* const enclosing_;
  int depth_ = 0;
  // Each comes before those inside it.
  std::vector<Call> calls_;
};

}  // namespace runnel::nn::internal
