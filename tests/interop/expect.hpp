// For the drivers beside it. scripts/interop compiles each after the example in docs/exchange.md that it calls.
#pragma once

#include <stdexcept>

#define EXPECT(condition) ((condition) ? void() : throw std::logic_error("expected " #condition))
