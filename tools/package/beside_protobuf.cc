// A program with a protobuf and an Abseil of its own, which also uses each part of Runnel that has
// others: the library, oneDNN, gRPC and Arrow.

#include <cstdio>
#include <fstream>

#include <absl/strings/str_cat.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wrappers.pb.h>

#include "runnel/runnel.h"
#include "runnel/training/tables/read_table.h"

int main() {
  google::protobuf::FloatValue own;
  if (!google::protobuf::TextFormat::ParseFromString("value: 2", &own)) return 1;

  std::ofstream("table.csv") << "a,b\n1,3\n";
  const float three = runnel::trees::ReadTable("table.csv")->columns.at(1).values.at(0);

  const runnel::Scope s = runnel::Scope::NewRootScope();
  const runnel::ImportedGraph graph = *runnel::ImportGraphDef(
      s, R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } })",
      {.inputs = {"x"}, .outputs = {"x"}});
  const runnel::Server server = *runnel::Server::Start();
  const runnel::Tensor product = *runnel::Session::Create(s, {.target = server.target()})
                                      ->Fetch(graph.outputs[0] * three, {{"x", own.value()}});
  std::puts(absl::StrCat("protobuf ", GOOGLE_PROTOBUF_VERSION, ", Abseil ",
                         ABSL_LTS_RELEASE_VERSION, ": ", *product.scalar<float>())
                .c_str());
}
