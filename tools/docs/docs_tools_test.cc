// The tools that check the docs pass what is right, and name the line of what is wrong.

#include <string>

#include <gtest/gtest.h>

#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace runnel::test {
namespace {

struct Case {
  std::string page;
  int status;
  std::string output;
};

// Runs a command of the shell, in which $1 is the page's file.
Process RunOnPage(const std::string& command, const std::string& page) {
  const std::string path = NewFolder() + "/page.md";
  WriteBytes(path, page);
  return {"/bin/sh", {"-c", "export PATH=/bin:/usr/bin; " + command, "sh", path}};
}

constexpr const char* kExtract = "awk -f tools/docs/extract_code.awk \"$1\"";

TEST(DocsTools, ExtractsEachCppBlockOrFails) {
  const Case cases[] = {
      {"Text\n\n```cpp\nint x;\n```\n", 0, "#line 4 "},
      {"1. Item\n\n   ```cpp\n   int x;\n   ```\n", 0, "int x;"},
      {"<!-- given: Scope s -->\n```cpp\nint x;\n```\n", 0, "Status Run(Scope s) {"},
      {"```cpp\n#include <set>\nint x;\n```\n", 0, "#include <set>\n#line 1 "},
      {"<!-- file scope -->\n```cpp\nint x;\n```\n", 0, "using namespace runnel; \n"},
      {"<!-- not compiled: why -->\n```cpp\n```\n```cpp\nint x;\n```\n", 0, "int x;"},
      {"<!-- not compiled: -->\n```cpp\nint x;\n```\n", 0, "int x;"},
      {"<!-- not compiled: why -->\nText\n```cpp\nint x;\n```\n", 1, "page.md:1: error"},
      {"\n```\nint x;\n```\n", 1, "page.md:2: error"},
      {"```c++\nint x;\n```\n", 1, "page.md:1: error"},
      {"~~~cpp\nint x;\n~~~\n", 1, "page.md:1: error"},
      {"```cpp\nint x;\n", 1, "never closed"},
  };
  for (const auto& [page, status, output] : cases)
    EXPECT_TRUE(RunOnPage(kExtract, page).Ends(status, output)) << page;
}

TEST(DocsTools, LeavesOutOtherCode) {
  const Process process =
      RunOnPage(kExtract, "```sh\nls\n```\n<!-- not compiled: why -->\n```cpp\nint x;\n```\n");
  EXPECT_EQ(process.Wait(), 0);
  EXPECT_EQ(process.output().find("namespace"), std::string::npos) << process.output();
}

TEST(DocsTools, FindsPathsThatDoNotExist) {
  const Case cases[] = {
      {"`tools/docs/` and `tools/docs/*.awk` and `tools/docs/check_paths.sh PAGE`", 0, ""},
      {"`dense/kernel` and `tools/NAME.sh` and `runnel/tools/docs/check_paths.sh`", 0, ""},
      {"`tools/docs`\n`tools/gone`", 1, "page.md:2: there is no tools/gone"},
      {"`gone/`", 1, "there is no gone/"},
      {"`gone/file.cc --flag`", 1, "there is no gone/file.cc"},
  };
  for (const auto& [page, status, output] : cases)
    EXPECT_TRUE(RunOnPage("tools/docs/check_paths.sh \"$1\"", page).Ends(status, output)) << page;
}

}  // namespace
}  // namespace runnel::test
