// A GraphDef is imported and run. A Placeholder's attribute "value" is fed to it, and the inputs of
// the node "fetches" are fetched.

#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/proto/graph.pb.h"
#include "runnel/fuzz/target.h"
#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/op_cases.h"

namespace runnel::fuzz {
namespace {

std::string SeedOf(const test::OpCase& each) {
  proto::GraphDef graph;
  if (!graph.ParseFromString(each.graph_def)) throw std::runtime_error(each.name + " is corrupt");
  for (proto::NodeDef& node : *graph.mutable_node()) {
    for (const auto& [name, value] : each.feeds) {
      if (name.substr(0, name.find(':')) != node.name()) continue;
      proto::NodeDef::Attr& attr = *node.add_attr();
      attr.set_key("value");
      TensorToProto(value, *attr.mutable_value()->mutable_tensor()).IgnoreError();
    }
  }
  proto::NodeDef& fetches = *graph.add_node();
  fetches.set_name("fetches");
  for (const test::OpCase::Fetch& fetch : each.fetches) fetches.add_input(fetch.name);
  for (const std::string& target : each.targets) fetches.add_input("^" + target);
  return graph.SerializeAsString();
}

// The first and the last good case of each op, and all of fusion.
std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const std::string& file : test::FilesIn("kernels/testdata")) {
    std::vector<test::OpCase> cases = test::ReadOpCases("kernels/testdata/" + file);
    std::erase_if(cases, [](const test::OpCase& each) { return !each.error_code.empty(); });
    for (size_t i = 0; i < cases.size(); ++i) {
      if (i == 0 || i + 1 == cases.size() || file == "fusion.cases")
        seeds.push_back(SeedOf(cases[i]));
    }
  }
  return seeds;
}

bool Run(std::string_view input) {
  const Scope s = Scope::NewRootScope();
  proto::GraphDef graph;
  if (!graph.ParseFromString(input)) return ImportGraphDef(s, input).ok();

  ImportOptions names;
  std::vector<Tensor> values;
  int64_t spare_bytes = 1 << 20;
  for (proto::NodeDef& node : *graph.mutable_node()) {
    if (node.name() == "fetches") {
      for (const std::string& name : node.input()) {
        if (name.starts_with('^')) {
          names.targets.push_back(name.substr(1));
        } else {
          names.outputs.push_back(name);
        }
      }
      node.clear_input();
    }
    if (node.op() == "Const" || node.attr().empty() || node.attr().rbegin()->key() != "value")
      continue;
    const StatusOr<Tensor> value =
        TensorFromProto(node.attr().rbegin()->value().tensor(), spare_bytes);
    if (!value.ok()) return false;
    node.mutable_attr()->RemoveLast();
    names.inputs.push_back(node.name());
    values.push_back(*value);
  }
  const StatusOr<ImportedGraph> imported = ImportGraphDef(s, graph.SerializeAsString(), names);
  if (!imported.ok()) return false;

  RunRequest request = {.fetches = {imported->outputs.begin(), imported->outputs.end()},
                        .targets = {imported->targets.begin(), imported->targets.end()},
                        .timeout = Duration::Seconds(1)};
  for (size_t i = 0; i < values.size(); ++i)
    request.feeds.push_back({imported->inputs[i], values[i]});
  const StatusOr<Session> session = Session::Create(
      s, {.threads = 1, .use_plugins = input.size() % 2 == 0, .optimize = input.size() % 3 != 0});
  return session.ok() && session->Run(request).ok();
}

}  // namespace

Target Graphs() { return {"graphs", Run, Seeds, &proto::GraphDef::default_instance()}; }

}  // namespace runnel::fuzz
