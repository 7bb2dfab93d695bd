// TensorFlow Serving's PredictionService, and its ModelService's GetModelStatus.

#pragma once

#include "runnel/adapters/grpc/unary.h"
#include "runnel/serving/protocols/call.h"

namespace runnel::serving::internal {

void ServeGrpc(Service& service, grpc_plugin::UnaryCall unary);

}  // namespace runnel::serving::internal
