/* Runnel's plugin ABI. A plugin is a shared object that exports RunnelPluginEntry and links
 * nothing of Runnel's: all that it needs comes in the host's table of functions.
 *
 * The ABI only grows. A struct that begins with its size may get new members at its end, and the
 * others never change. No C++ type or exception may cross it. */

#ifndef RUNNEL_PLUGINS_API_PLUGIN_H_
#define RUNNEL_PLUGINS_API_PLUGIN_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised whenever the ABI grows. A host loads plugins of its own version or an older one. */
#define RUNNEL_ABI_VERSION 2

/* A canonical status code. These are the ones that plugins commonly need. */
typedef int32_t RunnelCode;
enum {
  RUNNEL_OK = 0,
  RUNNEL_INVALID_ARGUMENT = 3,
  RUNNEL_RESOURCE_EXHAUSTED = 8,
  RUNNEL_UNIMPLEMENTED = 12,
  RUNNEL_INTERNAL = 13
};

/* The numbers of TensorFlow's DataType. A plugin can read the elements of these types only. */
typedef int32_t RunnelDType;
enum {
  RUNNEL_FLOAT = 1,
  RUNNEL_DOUBLE = 2,
  RUNNEL_INT32 = 3,
  RUNNEL_UINT8 = 4,
  RUNNEL_INT16 = 5,
  RUNNEL_INT8 = 6,
  RUNNEL_INT64 = 9,
  RUNNEL_BOOL = 10,
  RUNNEL_BFLOAT16 = 14,
  RUNNEL_UINT16 = 17,
  RUNNEL_HALF = 19,
  RUNNEL_UINT32 = 22,
  RUNNEL_UINT64 = 23
};

enum { RUNNEL_DEVICE_CPU = 0 };

/* One call to a plugin about one node: to infer its shapes, to prepare it or to run it. The
 * context, and every pointer that the host gives out through it, is valid until that call returns.
 */
typedef struct RunnelContext RunnelContext;

typedef struct RunnelRegistrar RunnelRegistrar;

/* A dense, row-major tensor. Set struct_size, and the host fills in the rest. */
typedef struct RunnelTensor {
  size_t struct_size;
  RunnelDType dtype;
  int32_t device;
  /* In a shape function, the rank or a dimension may be -1, for unknown. */
  int32_t rank;
  const int64_t* dims;
  /* Set during a run; write only to outputs. Earlier it is NULL, except for a known constant. */
  void* data;
} RunnelTensor;

/* The op matters for more than its outputs, so it is never folded or dropped. */
#define RUNNEL_OP_HAS_SIDE_EFFECT 1u

typedef struct RunnelOpDef {
  size_t struct_size;
  const char* name;
  const char* doc;
  /* Lists that end with NULL, or NULL. The syntax is RUNNEL_OP's: "x: T", "T: {float, double}". */
  const char* const* inputs;
  const char* const* outputs;
  const char* const* attrs;
  uint32_t flags;
  /* Checks the inputs and calls set_output_shape. It also runs on real shapes before the kernel. */
  RunnelCode (*infer_shapes)(RunnelContext* context);
} RunnelOpDef;

typedef struct RunnelKernelDef {
  size_t struct_size;
  const char* op;
  /* Runs once for given input shapes, and may leave what it makes in *state. Returning
   * RUNNEL_UNIMPLEMENTED declines the node, which goes to another kernel. May be NULL. */
  RunnelCode (*prepare)(RunnelContext* context, void** state);
  /* Threads may call this at the same time with the same state. */
  RunnelCode (*run)(RunnelContext* context, const void* state);
  /* Frees the state of a prepare that succeeded. May be NULL. */
  void (*destroy)(void* state);
} RunnelKernelDef;

/* Since version 2, the host offers each fused matmul, convolution and attention to the providers.
 * Each states a cost or declines, and the cheapest runs it. */

/* Elements of one of the node's inputs. That in row i and column j is i * row_stride +
 * j * column_stride elements after what operand_data gives. So a number for each column has the
 * strides 0 and 1, and a single number 0 and 0. */
typedef struct RunnelOperand {
  /* The input's index, or -1 if there is no such operand. */
  int32_t input;
  RunnelDType dtype;
  /* operand_data adds this. */
  int64_t offset;
  int64_t row_stride;
  int64_t column_stride;
} RunnelOperand;

/* Strides are in elements, and 0 for an operand that is the same along the axis. */
typedef struct RunnelBatchAxis {
  int64_t size;
  int64_t a_stride;
  int64_t b_stride;
  int64_t c_stride;
} RunnelBatchAxis;

/* A batch of c[m, n] = a[m, k] * b[k, n]. No size is 0. The columns of c are adjacent. */
typedef struct RunnelMatMul {
  size_t struct_size;
  int64_t m;
  int64_t n;
  int64_t k;
  RunnelOperand a;
  RunnelOperand b;
  int64_t c_row_stride;
  /* Innermost first, which is also how the matmuls are numbered. None for a single matmul. */
  int32_t num_batch_axes;
  const RunnelBatchAxis* batch_axes;
} RunnelMatMul;

/* Tap t at output position p reads the input at p * stride - pad_before + t * dilation. What lies
 * outside the input is 0, or for integers the zero point. */
typedef struct RunnelWindowAxis {
  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
} RunnelWindowAxis;

/* The forward convolution, also in the offer of a gradient. Its tensors are dense: the images are
 * [batch, height, width, channels], and the filter is [height, width, in_channels / groups,
 * out_channels]. A depthwise convolution has a group for each input channel. */
typedef struct RunnelConvolution {
  size_t struct_size;
  int64_t batch;
  RunnelWindowAxis height;
  RunnelWindowAxis width;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
  /* What these are depends on the kind of offer. Their columns are their last dimension. */
  RunnelOperand a;
  RunnelOperand b;
} RunnelConvolution;

/* Decline any kind that you do not know. The result is output 0. For a convolution, its columns
 * are its last dimension and its rows all the others. */
typedef int32_t RunnelOfferKind;
enum {
  RUNNEL_OFFER_MATMUL = 0,
  /* a is the input, and b the filter. */
  RUNNEL_OFFER_CONVOLUTION = 1,
  /* a is the gradient of the convolution's output, and b the filter. */
  RUNNEL_OFFER_INPUT_GRADIENT = 2,
  /* a is the convolution's input, and b the gradient of its output. */
  RUNNEL_OFFER_FILTER_GRADIENT = 3,
  /* `matmul` gives the scores, which only the provider stores. The post-ops and finish apply to
   * them, and the result is `weighted_sum`, whose a they then are. */
  RUNNEL_OFFER_ATTENTION = 4
};

/* The least precise way in which float factors may be multiplied. They are floats in memory, and
 * sums are floats. A provider may always be more precise. */
typedef int32_t RunnelPrecision;
enum {
  RUNNEL_PRECISION_F32 = 0,
  /* With h(x) for x rounded to bfloat16 and l(x) for h(x - h(x)), a product is h(a) * h(b) +
   * h(a) * l(b) + l(a) * h(b). Where the sum of the first terms is not finite, it stands alone. */
  RUNNEL_PRECISION_BF16X3 = 1,
  /* h(a) * h(b). */
  RUNNEL_PRECISION_BF16 = 2
};

/* Sums of 8-bit factors are int32, and stay so while int32 is added. Any other post-op converts
 * them to float first. Take none from the first whose kind you do not know. */
typedef int32_t RunnelPostOpKind;
enum {
  /* x + operand, which is one number or has one for each column. */
  RUNNEL_POST_OP_ADD = 0,
  /* x * operand, likewise. */
  RUNNEL_POST_OP_MULTIPLY = 1,
  /* x + operand, which is laid out as c is, batch too, and is never c's own memory. An operand of
   * 8 bits stands for (operand - zero_point) * scale. */
  RUNNEL_POST_OP_ADD_RESIDUAL = 2,
  /* min(max(x, low), high). NaN stays NaN. */
  RUNNEL_POST_OP_CLAMP = 3,
  /* x / scale, rounded half to even, plus zero_point, saturated to `dtype`. It is always the last.
   * One may multiply by the scale's reciprocal instead. NaN becomes the least number. */
  RUNNEL_POST_OP_QUANTIZE = 4,
  /* The same, and then back to float: (that - zero_point) * scale. */
  RUNNEL_POST_OP_ROUND_TRIP = 5
};

typedef struct RunnelPostOp {
  RunnelPostOpKind kind;
  RunnelDType dtype;
  RunnelOperand operand;
  /* Single numbers: a float, and an 8-bit integer that is 0 if it is missing. */
  RunnelOperand scale;
  RunnelOperand zero_point;
  float low;
  float high;
} RunnelPostOp;

typedef struct RunnelOffer {
  size_t struct_size;
  RunnelOfferKind kind;
  RunnelPrecision precision;
  /* Those that the kind has. The others are NULL. */
  const RunnelMatMul* matmul;
  const RunnelMatMul* weighted_sum;
  const RunnelConvolution* convolution;
  /* a and b are both float, or are each uint8 or int8. Then the sums are those of (a -
   * a_zero_point)
   * * (b - b_zero_point), exactly, modulo 2^32. Only b's may have a number for each column. */
  RunnelOperand a_zero_point;
  RunnelOperand b_zero_point;
  RunnelDType result_dtype;
  /* In the order in which they apply to the sums. */
  int32_t num_post_ops;
  const RunnelPostOp* post_ops;
  /* Whether more follows them that only finish can do, such as GELU, a softmax or a layer norm. */
  bool has_epilogue;
  /* Whether each block that is given to finish must have all the columns. */
  bool needs_whole_rows;
  /* Whether b keeps its value from run to run, and is one matrix for the batch, so can be packed.
   */
  bool b_is_constant;
  /* What Runnel's own kernel takes. Costs are cycles of one core, summed over the threads. */
  double builtin_cost;
} RunnelOffer;

/* A provider's answer. The host sets struct_size, and all else to 0. */
typedef struct RunnelClaim {
  size_t struct_size;
  /* Of a run. Take it from a table, never from a timing, so that results repeat. */
  double cost;
  /* What prepare takes for sizes that the process has not met yet. */
  double preparation_cost;
  /* How many of the offer's post-ops, from the first, the provider applies itself. */
  int32_t num_post_ops;
} RunnelClaim;

/* A block of c, or of attention's scores, to which the claimed post-ops have been applied. */
typedef struct RunnelBlock {
  size_t struct_size;
  /* Which matmul of the batch. 0 for a convolution. */
  int64_t matmul;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
  /* Floats, or int32 if no claimed post-op has converted them. They may lie in their own place in
   * the result, or in scratch, where they may be overwritten. */
  void* values;
  int64_t row_stride;
} RunnelBlock;

/* From prepare on, the offer is the same one, and lasts as long as the state. */
typedef struct RunnelProviderDef {
  size_t struct_size;
  /* Fills in the claim, or returns false to decline. It is called often, from any thread, also with
   * sizes that will never run, so it should only do arithmetic. */
  bool (*claim)(const RunnelOffer* offer, RunnelClaim* claim);
  /* Only for the best claim. With RUNNEL_UNIMPLEMENTED the next best has its turn. May be NULL. */
  RunnelCode (*prepare)(RunnelContext* context, const RunnelOffer* offer, void** state);
  /* Threads may call this at the same time with the same state. */
  RunnelCode (*run)(RunnelContext* context, const RunnelOffer* offer, const void* state);
  /* After request_packing, once for each value of b, which begins at `b`. `packed` is aligned to 64
   * bytes. It may use run_tasks, but has no scratch and no operands. May be NULL. */
  RunnelCode (*pack)(RunnelContext* context, const RunnelOffer* offer, const void* state,
                     const void* b, void* packed);
  /* Writes b back, bit for bit, for a layout that is reversible. May be NULL. */
  void (*unpack)(const RunnelOffer* offer, const void* state, const void* packed, void* b);
  /* Frees the state of a prepare that succeeded. May be NULL. */
  void (*destroy)(void* state);
} RunnelProviderDef;

/* A function that returns bool gives false for an index or a name that does not exist, for an
 * attribute of another kind, and in a phase that it is not meant for. */
typedef struct RunnelHost {
  size_t struct_size;
  uint32_t abi_version;

  /* While loading. The host copies the definitions, and reports any mistake in them. */
  void (*register_op)(RunnelRegistrar* registrar, const RunnelOpDef* op);
  void (*register_kernel)(RunnelRegistrar* registrar, const RunnelKernelDef* kernel);

  /* In every phase. */
  /* Records the message and returns the code: `return host->fail(context, code, "why");`. */
  RunnelCode (*fail)(RunnelContext* context, RunnelCode code, const char* message);
  int32_t (*num_inputs)(RunnelContext* context);
  bool (*input)(RunnelContext* context, int32_t index, RunnelTensor* tensor);
  /* Also reads attributes of kind bool and type. */
  bool (*attr_int)(RunnelContext* context, const char* name, int64_t* value);
  bool (*attr_float)(RunnelContext* context, const char* name, float* value);
  bool (*attr_string)(RunnelContext* context, const char* name, const char** value);
  bool (*attr_ints)(RunnelContext* context, const char* name, const int64_t** values,
                    size_t* count);

  /* In a shape function. */
  /* Like input, and sets data if the value is known. The shapes then depend on that value. */
  bool (*constant_input)(RunnelContext* context, int32_t index, RunnelTensor* tensor);
  /* Also in a run, where it allocates an output whose shape the shape function left open. */
  bool (*set_output_shape)(RunnelContext* context, int32_t index, int32_t rank,
                           const int64_t* dims);

  /* In prepare and run. */
  bool (*output)(RunnelContext* context, int32_t index, RunnelTensor* tensor);
  /* Split work by this, never by the number of CPUs, so that results repeat. */
  int32_t (*thread_limit)(RunnelContext* context);

  /* In prepare. */
  bool (*request_scratch)(RunnelContext* context, size_t bytes);

  /* In run. */
  /* Aligned to 64 bytes, and private to this run. */
  void* (*scratch)(RunnelContext* context);
  /* Calls task(argument, i) for each i in [0, count) on the host's threads, and waits. Tasks must
   * not wait for each other, nor use the context. */
  void (*run_tasks)(RunnelContext* context, int32_t count,
                    void (*task)(void* argument, int32_t index), void* argument);
  /* Not RUNNEL_OK once the run is cancelled or past its deadline. Return that code. */
  RunnelCode (*check_interrupted)(RunnelContext* context);

  /* Since version 2. */
  /* While loading, at most once. */
  void (*register_provider)(RunnelRegistrar* registrar, const RunnelProviderDef* provider);
  /* In a provider's prepare, if b is constant. Runs then read the packed bytes in place of b. All
   * the nodes that ask for the same layout of the same b share them, so `layout` must name all
   * that pack's result depends on besides b's elements, sizes and strides. Keep it the same for
   * any number of rows. If it is reversible, and b is a whole tensor, the host may free b. */
  bool (*request_packing)(RunnelContext* context, const char* layout, size_t bytes,
                          bool is_reversible);
  /* In any run, and tasks may call it. NULL for an operand that is missing. In prepare, NULL too
   * unless the elements are known and will never change. */
  const void* (*operand_data)(RunnelContext* context, const RunnelOperand* operand);
  /* In a provider's run, and tasks may call it. Applies to a block the post-ops that were not
   * claimed and the epilogue, and stores it in the result; attention's scores stay where they are.
   * Every element must pass through it once, best while in cache, unless there is nothing left to
   * apply. Calls that overlap in time need different workers, each less than thread_limit. */
  void (*finish)(RunnelContext* context, int32_t worker, const RunnelBlock* block);
} RunnelHost;

typedef struct RunnelPlugin {
  size_t struct_size;
  /* RUNNEL_ABI_VERSION. */
  uint32_t abi_version;
  /* What reports call the plugin's kernels. */
  const char* name;
  /* Called once, after the host has accepted the version. */
  void (*initialize)(RunnelRegistrar* registrar);
} RunnelPlugin;

/* The one symbol that a plugin exports. It keeps `host`, which lasts as long as the process, and
 * describes the plugin. It must not call the host, whose table may be older than it expects. */
__attribute__((visibility("default"))) const RunnelPlugin* RunnelPluginEntry(
    const RunnelHost* host);

#ifdef __cplusplus
}
#endif

#endif /* RUNNEL_PLUGINS_API_PLUGIN_H_ */
