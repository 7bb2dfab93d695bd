// A program with its own protobuf, Abseil and gRPC, and so OpenSSL, which also uses each part of
// Runnel that has others: the library, oneDNN, gRPC and Arrow.

#include <grpcpp/grpcpp.h>

#include <chrono>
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
  // Under another name than its own, the server is reached over the network.
  const std::string address = "localhost" + server.target().substr(server.target().rfind(':'));
  const auto own_channel = grpc::CreateChannel(address, grpc::InsecureChannelCredentials());
  if (!own_channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::minutes(1)))
    return 1;
  const runnel::Tensor product = *runnel::Session::Create(s, {.target = "grpc://" + address})
                                      ->Fetch(graph.outputs[0] * three, {{"x", own.value()}});
  std::puts(absl::StrCat("protobuf ", GOOGLE_PROTOBUF_VERSION, ", Abseil ",
                         ABSL_LTS_RELEASE_VERSION, ", gRPC ", grpc::Version(), ": ",
                         *product.scalar<float>())
                .c_str());
}
