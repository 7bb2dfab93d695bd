#include "runnel/testing/status.h"

namespace runnel::test {

testing::AssertionResult IsOk(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

testing::AssertionResult IsError(const Status& status, StatusCode code, std::string_view text) {
  if (status.code() == code && status.message().find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "expected " << StatusCodeName(code) << " with \"" << text << "\", but got " << status;
}

}  // namespace runnel::test
