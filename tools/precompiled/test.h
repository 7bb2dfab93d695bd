// What most tests include.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>
#include <source_location>
#include <span>
#include <stop_token>
#include <thread>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
