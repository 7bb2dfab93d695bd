/* A plugin on version 2 of the ABI, which uses each function that the version added. It claims a
 * dense matmul by weights with its bias, and packs the weights backwards. */

#include "plugin.h"

#include <stdlib.h>

static const RunnelHost* the_host;

static bool Claim(const RunnelOffer* offer, RunnelClaim* claim) {
  const RunnelMatMul* matmul = offer->matmul;
  claim->cost = 100 * offer->builtin_cost;
  claim->preparation_cost = 1;
  claim->num_post_ops = 1;
  return offer->kind == RUNNEL_OFFER_MATMUL && offer->precision == RUNNEL_PRECISION_F32 &&
         offer->result_dtype == RUNNEL_FLOAT && offer->a_zero_point.input == -1 &&
         offer->b_is_constant && offer->has_epilogue && !offer->needs_whole_rows &&
         offer->num_post_ops == 2 && offer->post_ops[0].kind == RUNNEL_POST_OP_ADD &&
         offer->post_ops[1].kind == RUNNEL_POST_OP_CLAMP && offer->post_ops[1].low == 0 &&
         matmul->num_batch_axes == 0 && matmul->b.row_stride == matmul->n;
}

static RunnelCode Prepare(RunnelContext* context, const RunnelOffer* offer, void** state) {
  const int64_t elements = offer->matmul->k * offer->matmul->n;
  if (!the_host->request_packing(context, "backwards", elements * sizeof(float), true) ||
      !the_host->request_scratch(context, offer->matmul->n * sizeof(float)))
    return RUNNEL_INTERNAL;
  int64_t* last = malloc(sizeof *last);
  if (last == NULL) return RUNNEL_RESOURCE_EXHAUSTED;
  *last = elements - 1;
  *state = last;
  return RUNNEL_OK;
}

static void Reverse(const RunnelOffer* offer, const void* state, const void* from, void* to) {
  (void)offer;
  const int64_t last = *(const int64_t*)state;
  for (int64_t i = 0; i <= last; ++i) ((float*)to)[last - i] = ((const float*)from)[i];
}

static RunnelCode Pack(RunnelContext* context, const RunnelOffer* offer, const void* state,
                       const void* b, void* packed) {
  (void)context;
  Reverse(offer, state, b, packed);
  return RUNNEL_OK;
}

static RunnelCode Run(RunnelContext* context, const RunnelOffer* offer, const void* state) {
  const RunnelMatMul* matmul = offer->matmul;
  const RunnelOperand* bias = &offer->post_ops[0].operand;
  const float* a = the_host->operand_data(context, &matmul->a);
  const float* b =
      (const float*)the_host->operand_data(context, &matmul->b) + *(const int64_t*)state;
  const float* biases = the_host->operand_data(context, bias);
  float* sums = the_host->scratch(context);
  for (int64_t i = 0; i < matmul->m; ++i) {
    for (int64_t j = 0; j < matmul->n; ++j) {
      sums[j] = biases[j * bias->column_stride];
      for (int64_t p = 0; p < matmul->k; ++p)
        sums[j] +=
            a[i * matmul->a.row_stride + p * matmul->a.column_stride] * b[-(p * matmul->n + j)];
    }
    const RunnelBlock block = {sizeof block, 0, i, 1, 0, matmul->n, sums, matmul->n};
    the_host->finish(context, 0, &block);
  }
  return RUNNEL_OK;
}

static void Initialize(RunnelRegistrar* registrar) {
  const RunnelProviderDef provider = {sizeof provider, Claim, Prepare, Run, Pack, Reverse, free};
  the_host->register_provider(registrar, &provider);
}

static const RunnelPlugin kPlugin = {sizeof kPlugin, RUNNEL_ABI_VERSION, "second", Initialize};

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  the_host = host;
  return &kPlugin;
}
