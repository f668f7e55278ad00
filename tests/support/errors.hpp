#pragma once

#include <gmock/gmock.h>

namespace tenon::test {

/// The message of the Error that `action` throws.
template <class Error, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace tenon::test

/// Expects an error of this type whose message holds this text.
#define EXPECT_ERROR(statement, Type, text) \
  EXPECT_THAT(::tenon::test::message_of<Type>([&] { (void)(statement); }), testing::HasSubstr(text))
