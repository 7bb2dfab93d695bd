/* Runnel's plugin ABI. A plugin is a shared object that exports RunnelPluginEntry and links
 * nothing of Runnel's: all that it needs comes in the host's table of functions.
 *
 * The ABI only grows. Each struct begins with its size, and new members go at the end. No C++ type
 * or exception may cross it. */

#ifndef RUNNEL_PLUGINS_API_PLUGIN_H_
#define RUNNEL_PLUGINS_API_PLUGIN_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised whenever the ABI grows. A host loads plugins of its own version or an older one. */
#define RUNNEL_ABI_VERSION 1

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
