/* Plugins for the loader's tests. Each build defines one of FUTURE, MISTAKEN, NO_ENTRY or none. */

#include "runnel/plugins/api/plugin.h"

static const RunnelHost* runnel;

/* Pretends not to know odd lengths, so that the kernel must allocate those. */
static RunnelCode InferIota(RunnelContext* context) {
  RunnelTensor count = {.struct_size = sizeof count};
  runnel->constant_input(context, 0, &count);
  const int64_t length =
      count.data != NULL && *(int32_t*)count.data % 2 == 0 ? *(int32_t*)count.data : -1;
  runnel->set_output_shape(context, 0, 1, &length);
  return RUNNEL_OK;
}

static RunnelCode RunIota(RunnelContext* context, const void* state) {
  (void)state;
  RunnelTensor tensor = {.struct_size = sizeof tensor};
  if (runnel->input(context, 7, &tensor) || runnel->request_scratch(context, 1))
    return RUNNEL_INTERNAL;
  runnel->input(context, 0, &tensor);
  const int64_t length = *(int32_t*)tensor.data;
  if (!runnel->set_output_shape(context, 0, 1, &length)) return RUNNEL_INVALID_ARGUMENT;
  runnel->output(context, 0, &tensor);
  for (int32_t i = 0; i < length; ++i) ((int32_t*)tensor.data)[i] = i;
  return runnel->check_interrupted(context);
}

/* Takes only products of one element, and answers 42. */
static RunnelCode PrepareMatMul(RunnelContext* context, void** state) {
  (void)state;
  RunnelTensor product = {.struct_size = sizeof product};
  runnel->output(context, 0, &product);
  return product.dims[0] * product.dims[1] == 1 ? RUNNEL_OK : RUNNEL_UNIMPLEMENTED;
}

static RunnelCode RunMatMul(RunnelContext* context, const void* state) {
  (void)state;
  RunnelTensor product = {.struct_size = sizeof product};
  runnel->output(context, 0, &product);
  *(float*)product.data = 42;
  return RUNNEL_OK;
}

static void Initialize(RunnelRegistrar* registrar) {
  RunnelOpDef op = {.struct_size = sizeof op,
                    .name = "TestIota",
                    .inputs = (const char*[]){"count: int32", NULL},
                    .outputs = (const char*[]){"numbers: int32", NULL},
                    .infer_shapes = InferIota};
  runnel->register_op(registrar, &op);
#ifdef MISTAKEN
  op.name = "MatMul";
  runnel->register_op(registrar, &op);
#endif
  runnel->register_kernel(
      registrar, &(RunnelKernelDef){sizeof(RunnelKernelDef), "TestIota", NULL, RunIota, NULL});
  runnel->register_kernel(registrar, &(RunnelKernelDef){sizeof(RunnelKernelDef), "MatMul",
                                                        PrepareMatMul, RunMatMul, NULL});
}

#ifdef FUTURE
#define VERSION (RUNNEL_ABI_VERSION + 1)
#else
#define VERSION RUNNEL_ABI_VERSION
#endif

#ifdef NO_ENTRY
#define ENTRY MisnamedEntry
#else
#define ENTRY RunnelPluginEntry
#endif

const RunnelPlugin* ENTRY(const RunnelHost* host) {
  static const RunnelPlugin kPlugin = {sizeof(RunnelPlugin), VERSION, "test", Initialize};
  runnel = host;
  return &kPlugin;
}
