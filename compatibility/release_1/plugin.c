/* A plugin on version 1 of the ABI, which calls each function of the host.
 * y[i] = x + slope * i + base + the sum of offsets. */

#include "plugin.h"

#include <stdlib.h>
#include <string.h>

static const RunnelHost* the_host;

typedef struct Ramp {
  float start;
  float slope;
} Ramp;

typedef struct Job {
  Ramp ramp;
  float* values;
} Job;

static RunnelCode InferShapes(RunnelContext* context) {
  RunnelTensor count = {.struct_size = sizeof count};
  if (the_host->num_inputs(context) != 2 || !the_host->constant_input(context, 1, &count))
    return RUNNEL_INTERNAL;
  const int64_t size = count.data == NULL ? -1 : *(const int32_t*)count.data;
  return the_host->set_output_shape(context, 0, 1, &size) ? RUNNEL_OK : RUNNEL_INTERNAL;
}

static RunnelCode Prepare(RunnelContext* context, void** state) {
  const char* mode = NULL;
  int64_t base = 0;
  float slope = 0;
  const int64_t* offsets = NULL;
  size_t offset_count = 0;
  RunnelTensor y = {.struct_size = sizeof y};
  if (!the_host->attr_string(context, "mode", &mode) ||
      !the_host->attr_int(context, "base", &base) ||
      !the_host->attr_float(context, "slope", &slope) ||
      !the_host->attr_ints(context, "offsets", &offsets, &offset_count) ||
      !the_host->output(context, 0, &y) || y.dtype != RUNNEL_FLOAT ||
      y.device != RUNNEL_DEVICE_CPU || y.rank != 1 ||
      !the_host->request_scratch(context, y.dims[0] * sizeof(float)) ||
      the_host->thread_limit(context) < 1)
    return RUNNEL_INTERNAL;
  if (strcmp(mode, "up") != 0)
    return the_host->fail(context, RUNNEL_INVALID_ARGUMENT, "it only goes up");

  for (size_t i = 0; i < offset_count; ++i) base += offsets[i];
  Ramp* ramp = malloc(sizeof *ramp);
  if (ramp == NULL) return RUNNEL_RESOURCE_EXHAUSTED;
  *ramp = (Ramp){(float)base, slope};
  *state = ramp;
  return RUNNEL_OK;
}

static void FillOne(void* argument, int32_t index) {
  const Job* job = argument;
  job->values[index] = job->ramp.start + job->ramp.slope * (float)index;
}

static RunnelCode Run(RunnelContext* context, const void* state) {
  RunnelTensor x = {.struct_size = sizeof x};
  RunnelTensor y = {.struct_size = sizeof y};
  if (!the_host->input(context, 0, &x) || !the_host->output(context, 0, &y)) return RUNNEL_INTERNAL;
  Job job = {*(const Ramp*)state, the_host->scratch(context)};
  the_host->run_tasks(context, (int32_t)y.dims[0], FillOne, &job);
  for (int64_t i = 0; i < y.dims[0]; ++i)
    ((float*)y.data)[i] = *(const float*)x.data + job.values[i];
  return the_host->check_interrupted(context);
}

static void Initialize(RunnelRegistrar* registrar) {
  const RunnelOpDef op = {
      .struct_size = sizeof op,
      .name = "FirstAbiRamp",
      .doc = "Evenly spaced values.",
      .inputs = (const char*[]){"x: float", "count: int32", NULL},
      .outputs = (const char*[]){"y: float", NULL},
      .attrs = (const char*[]){"slope: float", "mode: string", "base: int = 20",
                               "offsets: list(int) = [100, 200]", NULL},
      .flags = RUNNEL_OP_HAS_SIDE_EFFECT,
      .infer_shapes = InferShapes,
  };
  the_host->register_op(registrar, &op);
  const RunnelKernelDef kernel = {sizeof kernel, "FirstAbiRamp", Prepare, Run, free};
  the_host->register_kernel(registrar, &kernel);
}

static const RunnelPlugin kPlugin = {sizeof kPlugin, RUNNEL_ABI_VERSION, "first", Initialize};

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  the_host = host;
  return &kPlugin;
}
