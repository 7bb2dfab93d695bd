/* A whole plugin in plain C: one op, its shape function and its kernel.
 *
 *   cc -shared -fPIC -I FOLDER_THAT_HOLDS_runnel clip.c -o libclip.so
 */

#include <stdlib.h>

#include "runnel/plugins/api/plugin.h"

static const RunnelHost* runnel;

/* What prepare works out, for every run with these shapes. */
typedef struct Clip {
  float limit;
  int64_t count;
  int32_t tasks;
} Clip;

/* One run. */
typedef struct Job {
  const Clip* clip;
  const float* x;
  float* y;
} Job;

static RunnelCode InferShapes(RunnelContext* context) {
  float limit = 0;
  runnel->attr_float(context, "limit", &limit);
  if (!(limit >= 0))
    return runnel->fail(context, RUNNEL_INVALID_ARGUMENT, "limit must not be negative");
  RunnelTensor x = {.struct_size = sizeof x};
  runnel->input(context, 0, &x);
  runnel->set_output_shape(context, 0, x.rank, x.dims);
  return RUNNEL_OK;
}

static RunnelCode Prepare(RunnelContext* context, void** state) {
  RunnelTensor x = {.struct_size = sizeof x};
  runnel->input(context, 0, &x);
  if (x.dtype != RUNNEL_FLOAT)
    return runnel->fail(context, RUNNEL_UNIMPLEMENTED, "only float is supported");

  Clip* clip = malloc(sizeof *clip);
  if (clip == NULL) return runnel->fail(context, RUNNEL_RESOURCE_EXHAUSTED, "out of memory");
  runnel->attr_float(context, "limit", &clip->limit);
  clip->count = 1;
  for (int32_t axis = 0; axis < x.rank; ++axis) clip->count *= x.dims[axis];
  clip->tasks = clip->count < 65536 ? 1 : runnel->thread_limit(context);
  *state = clip;
  return RUNNEL_OK;
}

static void ClipPart(void* argument, int32_t task) {
  const Job* job = argument;
  const Clip* clip = job->clip;
  const int64_t end = clip->count * (task + 1) / clip->tasks;
  for (int64_t i = clip->count * task / clip->tasks; i < end; ++i) {
    const float x = job->x[i];
    job->y[i] = x > clip->limit ? clip->limit : x < -clip->limit ? -clip->limit : x;
  }
}

static RunnelCode Run(RunnelContext* context, const void* state) {
  RunnelTensor x = {.struct_size = sizeof x};
  RunnelTensor y = {.struct_size = sizeof y};
  runnel->input(context, 0, &x);
  runnel->output(context, 0, &y);
  Job job = {.clip = state, .x = x.data, .y = y.data};
  runnel->run_tasks(context, job.clip->tasks, ClipPart, &job);
  return RUNNEL_OK;
}

static void Initialize(RunnelRegistrar* registrar) {
  const RunnelOpDef op = {
      .struct_size = sizeof op,
      .name = "ExampleClip",
      .doc = "Limits each element to [-limit, limit].",
      .inputs = (const char*[]){"x: T", NULL},
      .outputs = (const char*[]){"y: T", NULL},
      .attrs = (const char*[]){"T: {float, double}", "limit: float = 1", NULL},
      .infer_shapes = InferShapes,
  };
  runnel->register_op(registrar, &op);

  const RunnelKernelDef kernel = {
      .struct_size = sizeof kernel,
      .op = "ExampleClip",
      .prepare = Prepare,
      .run = Run,
      .destroy = free,
  };
  runnel->register_kernel(registrar, &kernel);
}

static const RunnelPlugin kPlugin = {sizeof(RunnelPlugin), RUNNEL_ABI_VERSION, "example",
                                     Initialize};

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  runnel = host;
  return &kPlugin;
}
