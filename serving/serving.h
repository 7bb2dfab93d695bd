// The model server of `runnel serve`, to run inside a program. What this header declares, outside
// namespaces named `internal`, is public.

#pragma once

#include "runnel/serving/model_server.h"
#include "runnel/text/text.h"
