/* A provider in plain C. It claims single matmuls of floats by weights, and packs those by columns.
 * The host applies the bias, the activation and whatever else is fused with the matmul.
 *
 *   cc -shared -fPIC -I FOLDER_THAT_HOLDS_runnel matmul.c -o libmatmul.so
 */

#include "runnel/plugins/api/plugin.h"

static const RunnelHost* runnel;

static bool Claim(const RunnelOffer* offer, RunnelClaim* claim) {
  if (offer->kind != RUNNEL_OFFER_MATMUL || !offer->b_is_constant) return false;
  const RunnelMatMul* matmul = offer->matmul;
  /* These loops take two cycles for each product, so they run only if they are chosen by name. */
  claim->cost = 2.0 * (double)matmul->m * (double)matmul->n * (double)matmul->k;
  return matmul->a.dtype == RUNNEL_FLOAT && matmul->num_batch_axes == 0;
}

static RunnelCode Prepare(RunnelContext* context, const RunnelOffer* offer, void** state) {
  (void)state;
  const size_t bytes = offer->matmul->k * offer->matmul->n * sizeof(float);
  const bool packs = runnel->request_packing(context, "columns", bytes, /*is_reversible=*/false);
  return packs ? RUNNEL_OK : RUNNEL_UNIMPLEMENTED;
}

static RunnelCode Pack(RunnelContext* context, const RunnelOffer* offer, const void* state,
                       const void* b, void* packed) {
  (void)context, (void)state;
  const RunnelMatMul* matmul = offer->matmul;
  float* next = packed;
  for (int64_t j = 0; j < matmul->n; ++j) {
    for (int64_t p = 0; p < matmul->k; ++p)
      *next++ = ((const float*)b)[p * matmul->b.row_stride + j * matmul->b.column_stride];
  }
  return RUNNEL_OK;
}

static RunnelCode Run(RunnelContext* context, const RunnelOffer* offer, const void* state) {
  (void)state;
  const RunnelMatMul* matmul = offer->matmul;
  const float* a = runnel->operand_data(context, &matmul->a);
  const float* columns = runnel->operand_data(context, &matmul->b);
  RunnelTensor result = {.struct_size = sizeof result};
  runnel->output(context, 0, &result);
  for (int64_t i = 0; i < matmul->m; ++i) {
    float* row = (float*)result.data + i * matmul->c_row_stride;
    for (int64_t j = 0; j < matmul->n; ++j) {
      row[j] = 0;
      for (int64_t p = 0; p < matmul->k; ++p)
        row[j] +=
            a[i * matmul->a.row_stride + p * matmul->a.column_stride] * columns[j * matmul->k + p];
    }
    const RunnelBlock block = {.struct_size = sizeof block,
                               .first_row = i,
                               .rows = 1,
                               .columns = matmul->n,
                               .values = row,
                               .row_stride = matmul->n};
    runnel->finish(context, /*worker=*/0, &block);
  }
  return RUNNEL_OK;
}

static void Initialize(RunnelRegistrar* registrar) {
  const RunnelProviderDef provider = {
      .struct_size = sizeof provider,
      .claim = Claim,
      .prepare = Prepare,
      .run = Run,
      .pack = Pack,
  };
  runnel->register_provider(registrar, &provider);
}

static const RunnelPlugin kPlugin = {sizeof(RunnelPlugin), RUNNEL_ABI_VERSION, "example_matmul",
                                     Initialize};

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  runnel = host;
  return &kPlugin;
}
