// Serves a model from inside a program, until its standard input ends.
// Usage: embedded_server MODEL

#include <iostream>
#include <limits>

#include "runnel/serving/serving.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: embedded_server MODEL\n";
    return 2;
  }
  const auto server = runnel::serving::ModelServer::Start(
      {.models = {{"model", argv[1]}}, .http_port = 0, .log = [](const auto& line) {
         std::cout << line << '\n';
       }});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "http://localhost:" << server->http_port() << "/\n" << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  return 0;
}
