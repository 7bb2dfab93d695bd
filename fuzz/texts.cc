// The input is a CSV file, an op's input and attribute, a TF_CONFIG, a device and an address.

#include "runnel/cc/session/cluster.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/framework/op_spec.h"
#include "runnel/core/graph/task_name.h"
#include "runnel/fuzz/target.h"
#include "runnel/training/tables/read_table.h"

namespace runnel::fuzz {
namespace {

std::vector<std::string> Seeds() {
  return {"a,b,c\n1,x,2020-01-31\n2.5e3,\"y, \"\"z\"\"\",2021-12-01 10:30:00\nNA,,\n",
          "Sales\r\n\r\nwhen;sum;share\r\n31.01.2020;1.234,5;12%\r\n1.2.2020;(3,5);7 %\r\n",
          "\xEF\xBB\xBFsep=|\nday|ok\n3 Jan 2020|true\nMarch 4, 2021|FALSE\n",
          std::string("\xFF\xFEx\0\t\0y\0\n\0001\0\t\0002\0\n\0", 18),
          ",t,t\n0,9:05,59:30\n,,\n1,2:30 PM,1:02:03\n",
          "wait,month\n1 days 02:00:00,2002 Jan\nPT1M,2002 Q2\n",
          "values: N * T",
          "T: {float, int32} = DT_FLOAT",
          "strides: list(int) >= 2 = [1, 1]",
          "padding: {'SAME', 'VALID'} = 'SAME'",
          R"({"cluster": {"ps": ["a:1"], "worker": ["b:2"]}, "task": {"type": "ps", "index": 0}})",
          "/job:ps/replica:0/task:1/device:CPU:0",
          "[::1]:2222"};
}

bool Run(std::string_view input) {
  bool is_read = trees::ReadTable(ScratchFile("table.csv", input)).ok();
  is_read |= ParseArgSpec(input).ok();
  is_read |= ParseAttrSpec(input).ok();
  is_read |= ClusterTask::FromJson(input).ok();
  is_read |= TaskName::Parse(input).ok();
  is_read |= cluster::Address::Parse(input).ok();
  return is_read;
}

}  // namespace

Target Texts() { return {"texts", Run, Seeds}; }

}  // namespace runnel::fuzz
