#include "runnel/core/runtime/local_session.h"

#include "runnel/core/runtime/compiled_function.h"

namespace runnel {
namespace {

class LocalSession final : public SessionBackend {
 public:
  LocalSession(std::shared_ptr<const Graph> graph, HostOptions options)
      : SessionBackend(std::move(graph)), host_(std::move(options)) {}
  ~LocalSession() override { ForgetSignatures(); }

  StatusOr<std::shared_ptr<const Runnable>> CompileFunction(FunctionBody function) override {
    return LowerAndCompile(std::move(function), host_.view());
  }

 private:
  const Host host_;
};

}  // namespace

std::unique_ptr<SessionBackend> NewLocalSession(std::shared_ptr<const Graph> graph,
                                                HostOptions options) {
  return std::make_unique<LocalSession>(std::move(graph), std::move(options));
}

}  // namespace runnel
