#pragma once

#include <string>

namespace runnel::test {

// "127.0.0.1:PORT", on which nothing listens. The port is reserved until the process ends, for
// servers that set SO_REUSEADDR, as gRPC does. So tests that run side by side never meet.
std::string ReservedAddress();

}  // namespace runnel::test
