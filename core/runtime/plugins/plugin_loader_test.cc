#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_join.h>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

std::string Built(const std::string& kind) {
  return "core/runtime/plugins/libtest_" + kind + ".so";
}

// Plugins are never unloaded, so what must come before the sound one is in the same test.
TEST(PluginLoader, RefusesFaultyPluginsWholeAndLoadsASoundOne) {
  const Scope s = Scope::NewRootScope();
  EXPECT_ERROR(kFailedPrecondition,
               "built for version 3 of the plugin ABI, and this Runnel has version 2",
               LoadPlugin(Built("future")));
  EXPECT_ERROR(kInvalidArgument, "does not export RunnelPluginEntry",
               LoadPlugin(Built("no_entry")));
  EXPECT_ERROR(kAlreadyExists, "already an op named MatMul", LoadPlugin(Built("mistaken")));
  EXPECT_ERROR(kNotFound, "TestIota", Scope::NewRootScope().Call("TestIota", {1}));
  EXPECT_TRUE(LoadedPlugins().empty());
  ASSERT_OK(Session::Create(s, {.use_plugins = false}));
  ASSERT_OK(Session::Create(s, {.compiler = {.kernels = "builtin"}}));
  EXPECT_TRUE(LoadedPlugins().empty());

  ASSERT_OK(LoadPlugin(Built("sound")));
  const Session session = test::NewSession(s);
  EXPECT_EQ(LoadedPlugins(), (std::vector<std::string>{"onednn", "test"}));
  EXPECT_ERROR(kAlreadyExists, "another plugin named 'test'", LoadPlugin(Built("mistaken")));

  const Output count = ops::Placeholder(s, DType::kInt32);
  const Output numbers = s.Call("TestIota", {count}).output(0);
  EXPECT_EQ(s.Call("TestIota", {4}).output(0).shape(), Shape({4}));
  EXPECT_TRUE(Holds(session.Fetch(numbers, {{count, 2}}), {0, 1}));
  EXPECT_TRUE(Holds(session.Fetch(numbers, {{count, 3}}), {0, 1, 2}));
  EXPECT_ERROR(kInvalidArgument, "negative size", session.Fetch(numbers, {{count, -3}}));

  // A user's kernel gets the nodes that it accepts, and those that it declines still fuse.
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::Relu(s, ops::MatMul(s, x, x, {.transpose_b = true}));
  const auto providers = [&](int64_t rows, const SessionOptions& options) {
    std::vector<KernelUse> uses;
    EXPECT_OK(test::NewSession(s, options)
                  .Run({.feeds = {{x, Tensor::Zeros(DType::kFloat, {rows, 64})}},
                        .fetches = {y},
                        .kernels_used = &uses}));
    std::vector<std::string> names(uses.size());
    std::ranges::transform(uses, names.begin(), &KernelUse::provider);
    return absl::StrJoin(names, " ");
  };
  EXPECT_EQ(providers(1, {}), "test portable");
  EXPECT_EQ(providers(1, {.compiler = {.kernels = "builtin"}}), "portable");
  EXPECT_EQ(providers(64, {.compiler = {.kernels = "test"}}), "portable");
  EXPECT_EQ(providers(64, {.compiler = {.kernels = "onednn"}}), "onednn");
  EXPECT_EQ(providers(1, {.optimize = false}), "test portable");
  EXPECT_EQ(providers(64, {.optimize = false}), "onednn portable");
  EXPECT_EQ(providers(64, {.optimize = false, .compiler = {.kernels = "builtin"}}),
            "portable portable");
}

TEST(PluginLoader, NamesAMissingOrDamagedFile) {
  const std::string folder = test::NewFolder();
  EXPECT_ERROR(kNotFound, "cannot load the plugin " + folder + "/absent.so",
               LoadPlugin(folder + "/absent.so"));
  EXPECT_ERROR(kFailedPrecondition, "not a regular file", LoadPlugin(folder));

  const std::string path = folder + "/damaged.so";
  test::WriteBytes(path, std::string(500, 'x'));
  EXPECT_ERROR(kDataLoss, "not a 64-bit shared object", LoadPlugin(path));
  const std::string whole = test::ReadBytes(Built("future"));
  for (size_t size = 0; size < whole.size(); size += 97) {
    test::WriteBytes(path, whole.substr(0, size));
    EXPECT_ERROR(kDataLoss, path, LoadPlugin(path)) << size;
  }
}

TEST(PluginLoader, ASessionReportsAWrongPluginPath) {
  setenv("RUNNEL_PLUGIN_PATH", "absent.so", 1);
  EXPECT_ERROR(kNotFound, "RUNNEL_PLUGIN_PATH: cannot load the plugin absent.so",
               Session::Create(Scope::NewRootScope()));
  unsetenv("RUNNEL_PLUGIN_PATH");
}

}  // namespace
}  // namespace runnel
