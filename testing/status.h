// Assertions about a Status or a StatusOr.

#pragma once

#include <string_view>

#include <gtest/gtest.h>

#include "runnel/core/base/status.h"

namespace runnel::test {

inline Status StatusOf(const Status& status) { return status; }
template <typename HasStatus>
Status StatusOf(const HasStatus& value) {
  return value.status();
}

testing::AssertionResult IsOk(const Status& status);
testing::AssertionResult IsError(const Status& status, StatusCode code, std::string_view text);

}  // namespace runnel::test

#define EXPECT_OK(...) EXPECT_TRUE(::runnel::test::IsOk(::runnel::test::StatusOf(__VA_ARGS__)))
#define ASSERT_OK(...) ASSERT_TRUE(::runnel::test::IsOk(::runnel::test::StatusOf(__VA_ARGS__)))

// EXPECT_ERROR(kNotFound, "part of the message", expression)
#define EXPECT_ERROR(code, text, ...)                                        \
  EXPECT_TRUE(::runnel::test::IsError(::runnel::test::StatusOf(__VA_ARGS__), \
                                      ::runnel::StatusCode::code, text))
