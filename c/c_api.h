/* The part of TensorFlow's C API that Runnel implements, with the same names, numbers and layouts.
 *
 * A function that takes a TF_Status sets it, to TF_OK too. What a TF_New or TFE_New function
 * returns is the caller's, to pass to the matching Delete function, which also takes null. Graphs,
 * sessions and contexts are thread-safe, but a graph's operations must not be inspected during an
 * import into it. */

#ifndef RUNNEL_C_C_API_H_
#define RUNNEL_C_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): the names are TensorFlow's. */

/* The release of TensorFlow that is followed, and then "-runnel". */
const char* TF_Version(void);

/* Statuses */

typedef enum TF_Code {
  TF_OK = 0,
  TF_CANCELLED = 1,
  TF_UNKNOWN = 2,
  TF_INVALID_ARGUMENT = 3,
  TF_DEADLINE_EXCEEDED = 4,
  TF_NOT_FOUND = 5,
  TF_ALREADY_EXISTS = 6,
  TF_PERMISSION_DENIED = 7,
  TF_RESOURCE_EXHAUSTED = 8,
  TF_FAILED_PRECONDITION = 9,
  TF_ABORTED = 10,
  TF_OUT_OF_RANGE = 11,
  TF_UNIMPLEMENTED = 12,
  TF_INTERNAL = 13,
  TF_UNAVAILABLE = 14,
  TF_DATA_LOSS = 15,
  TF_UNAUTHENTICATED = 16
} TF_Code;

typedef struct TF_Status TF_Status;

TF_Status* TF_NewStatus(void);
void TF_DeleteStatus(TF_Status* status);
void TF_SetStatus(TF_Status* status, TF_Code code, const char* message);
TF_Code TF_GetCode(const TF_Status* status);
/* It lasts until the status is set again. */
const char* TF_Message(const TF_Status* status);

/* Buffers, which hold serialized protobuf messages. One that is to be filled must be empty. */

typedef struct TF_Buffer {
  const void* data;
  size_t length;
  /* If it is not null, TF_DeleteBuffer calls it. */
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;

TF_Buffer* TF_NewBuffer(void);
/* With a copy of the bytes. */
TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length);
void TF_DeleteBuffer(TF_Buffer* buffer);
TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

/* Strings, which are the elements of a TF_STRING tensor */

typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,
  TF_TSTR_LARGE = 1,
  TF_TSTR_OFFSET = 2,
  TF_TSTR_VIEW = 3
} TF_TString_Type;

/* Each form begins with a tag: the size times 4, plus the type. All zeros is an empty string. */
typedef struct TF_TString {
  union {
    /* Up to 22 bytes, and a NUL. */
    struct {
      uint8_t tag;
      char bytes[23];
    } in_place;
    /* From malloc, with a NUL past the capacity. */
    struct {
      size_t tag;
      size_t capacity;
      char* bytes;
    } on_heap;
    struct {
      size_t tag;
      const char* bytes;
    } view;
    /* The bytes lie this far after the start of the TF_TString. */
    struct {
      uint32_t tag;
      uint32_t distance;
    } offset;
  } form;
} TF_TString;

void TF_StringInit(TF_TString* text);
/* These two replace what an initialized string holds. */
void TF_StringCopy(TF_TString* text, const char* bytes, size_t size);
void TF_StringAssignView(TF_TString* text, const char* bytes, size_t size);
void TF_StringDealloc(TF_TString* text);
const char* TF_StringGetDataPointer(const TF_TString* text);
size_t TF_StringGetSize(const TF_TString* text);
size_t TF_StringGetCapacity(const TF_TString* text);
TF_TString_Type TF_StringGetType(const TF_TString* text);

/* Tensors */

typedef enum TF_DataType {
  TF_FLOAT = 1,
  TF_DOUBLE = 2,
  TF_INT32 = 3,
  TF_UINT8 = 4,
  TF_INT16 = 5,
  TF_INT8 = 6,
  TF_STRING = 7,
  TF_COMPLEX64 = 8,
  TF_COMPLEX = TF_COMPLEX64,
  TF_INT64 = 9,
  TF_BOOL = 10,
  TF_BFLOAT16 = 14,
  TF_UINT16 = 17,
  TF_COMPLEX128 = 18,
  TF_HALF = 19,
  TF_RESOURCE = 20,
  TF_VARIANT = 21,
  TF_UINT32 = 22,
  TF_UINT64 = 23
} TF_DataType;

/* 0 for strings, resources and variants, and for a type that Runnel lacks. */
size_t TF_DataTypeSize(TF_DataType type);

typedef struct TF_Tensor TF_Tensor;

/* Both give null if the shape is not valid or `length` is too small for it, or without memory.
 * TF_NewTensor takes `data` over, even then. Numbers that are not aligned to
 * TF_TensorDefaultAlignment are copied, and deallocated at once. The strings that a caller puts in
 * a tensor stay the caller's to deallocate. */
TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims, void* data,
                        size_t length, void (*deallocator)(void* data, size_t length, void* arg),
                        void* deallocator_arg);
TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length);
void TF_DeleteTensor(TF_Tensor* tensor);
TF_DataType TF_TensorType(const TF_Tensor* tensor);
int TF_NumDims(const TF_Tensor* tensor);
int64_t TF_Dim(const TF_Tensor* tensor, int axis);
int64_t TF_TensorElementCount(const TF_Tensor* tensor);
size_t TF_TensorByteSize(const TF_Tensor* tensor);
void* TF_TensorData(const TF_Tensor* tensor);
size_t TF_TensorDefaultAlignment(void);
bool TF_TensorIsAligned(const TF_Tensor* tensor);
/* `to` comes to share the bytes of `from`. */
void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                          const int64_t* dims, int num_dims, TF_Status* status);

/* Graphs. Operations last as long as their graph, or any session on it. */

typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation;

typedef struct TF_Input {
  TF_Operation* oper;
  int index;
} TF_Input;

typedef struct TF_Output {
  TF_Operation* oper;
  int index;
} TF_Output;

TF_Graph* TF_NewGraph(void);
void TF_DeleteGraph(TF_Graph* graph);
/* Null if there is none. */
TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name);
/* Start with `*position` at 0. Null after the last. */
TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position);
/* -1 stands for a rank or a size that is not known before a run. */
int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status);
void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims,
                            TF_Status* status);
void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status);
void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status);
int TF_GraphNumFunctions(TF_Graph* graph);

/* Importing a binary GraphDef. If that fails, the graph stays as it was. */

typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions(void);
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options);
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options, const char* prefix);
/* The names are those of the GraphDef, without the prefix. */
void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options, const char* name,
                                             int index);
void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options,
                                                const char* name);
int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options);
int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options);

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status);
void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options,
                                             TF_Output* outputs, int num_outputs,
                                             TF_Status* status);
TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph,
                                                            const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status);
/* The arrays belong to `results`. */
void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* num_outputs,
                                           TF_Output** outputs);
void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* num_opers,
                                              TF_Operation*** opers);
void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results);

/* Operations. A function that fills an array writes at most `most` items, and returns how many
 * there are. */

const char* TF_OperationName(TF_Operation* oper);
const char* TF_OperationOpType(TF_Operation* oper);
const char* TF_OperationDevice(TF_Operation* oper);
int TF_OperationNumInputs(TF_Operation* oper);
int TF_OperationNumOutputs(TF_Operation* oper);
TF_DataType TF_OperationInputType(TF_Input input);
TF_DataType TF_OperationOutputType(TF_Output output);
int TF_OperationInputListLength(TF_Operation* oper, const char* name, TF_Status* status);
int TF_OperationOutputListLength(TF_Operation* oper, const char* name, TF_Status* status);
TF_Output TF_OperationInput(TF_Input input);
void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int most);
int TF_OperationOutputNumConsumers(TF_Output output);
int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int most);
int TF_OperationNumControlInputs(TF_Operation* oper);
int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** opers, int most);
int TF_OperationNumControlOutputs(TF_Operation* oper);
int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** opers, int most);
void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* node_def, TF_Status* status);

/* The attributes of an operation */

typedef enum TF_AttrType {
  TF_ATTR_STRING = 0,
  TF_ATTR_INT = 1,
  TF_ATTR_FLOAT = 2,
  TF_ATTR_BOOL = 3,
  TF_ATTR_TYPE = 4,
  TF_ATTR_SHAPE = 5,
  TF_ATTR_TENSOR = 6,
  TF_ATTR_PLACEHOLDER = 7,
  TF_ATTR_FUNC = 8
} TF_AttrType;

typedef struct TF_AttrMetadata {
  unsigned char is_list;
  /* -1 unless it is a list. */
  int64_t list_size;
  TF_AttrType type;
  /* The bytes of all its strings, or the dimensions of all its shapes. Otherwise -1. */
  int64_t total_size;
} TF_AttrMetadata;

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* name,
                                            TF_Status* status);
/* No NUL is added. */
void TF_OperationGetAttrString(TF_Operation* oper, const char* name, void* value, size_t most,
                               TF_Status* status);
void TF_OperationGetAttrInt(TF_Operation* oper, const char* name, int64_t* value,
                            TF_Status* status);
void TF_OperationGetAttrFloat(TF_Operation* oper, const char* name, float* value,
                              TF_Status* status);
void TF_OperationGetAttrBool(TF_Operation* oper, const char* name, unsigned char* value,
                             TF_Status* status);
void TF_OperationGetAttrType(TF_Operation* oper, const char* name, TF_DataType* value,
                             TF_Status* status);
void TF_OperationGetAttrShape(TF_Operation* oper, const char* name, int64_t* dims, int most,
                              TF_Status* status);
/* The tensor is the caller's. */
void TF_OperationGetAttrTensor(TF_Operation* oper, const char* name, TF_Tensor** value,
                               TF_Status* status);
void TF_OperationGetAttrIntList(TF_Operation* oper, const char* name, int64_t* values, int most,
                                TF_Status* status);
void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* name, float* values, int most,
                                  TF_Status* status);
void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* name, TF_DataType* values,
                                 int most, TF_Status* status);
/* These two point the items into `storage`. */
void TF_OperationGetAttrStringList(TF_Operation* oper, const char* name, void** values,
                                   size_t* lengths, int most, void* storage, size_t storage_size,
                                   TF_Status* status);
void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* name, int64_t** dims,
                                  int* num_dims, int most, int64_t* storage, int storage_size,
                                  TF_Status* status);
void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* name, TF_Buffer* attr_value,
                                   TF_Status* status);

/* Sessions */

typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;
typedef struct TF_DeviceList TF_DeviceList;

TF_SessionOptions* TF_NewSessionOptions(void);
void TF_DeleteSessionOptions(TF_SessionOptions* options);
/* Only the empty target, which is this process, makes a session. */
void TF_SetTarget(TF_SessionOptions* options, const char* target);
/* Of a ConfigProto, intra_op_parallelism_threads and operation_timeout_in_ms count. */
void TF_SetConfig(TF_SessionOptions* options, const void* config, size_t length, TF_Status* status);

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status);
/* `graph` must be empty, and gets the model's. `run_options` and `meta_graph_def` may be null. */
TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
                                         const TF_Buffer* run_options, const char* folder,
                                         const char* const* tags, int num_tags, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status);
/* Later runs fail. */
void TF_CloseSession(TF_Session* session, TF_Status* status);
void TF_DeleteSession(TF_Session* session, TF_Status* status);
/* The inputs stay the caller's, and the results become so; after an error, they are null. Of
 * `run_options`, timeout_in_ms counts. `run_metadata` is left empty. Both may be null. */
void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int num_inputs, const TF_Output* outputs,
                   TF_Tensor** output_values, int num_outputs, const TF_Operation* const* targets,
                   int num_targets, TF_Buffer* run_metadata, TF_Status* status);

/* The list has the CPU alone. */
TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status);
void TF_DeleteDeviceList(TF_DeviceList* list);
int TF_DeviceListCount(const TF_DeviceList* list);
const char* TF_DeviceListName(const TF_DeviceList* list, int index, TF_Status* status);
const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status);

/* Eager ops */

typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_Op TFE_Op;

TFE_ContextOptions* TFE_NewContextOptions(void);
void TFE_DeleteContextOptions(TFE_ContextOptions* options);
/* Of a ConfigProto, intra_op_parallelism_threads counts. */
void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* config, size_t length,
                                 TF_Status* status);
TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status);
void TFE_DeleteContext(TFE_Context* context);
TF_DeviceList* TFE_ContextListDevices(TFE_Context* context, TF_Status* status);

/* A handle and a tensor that are made from each other share their numbers. */
TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status);
TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status);
TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status);
void TFE_DeleteTensorHandle(TFE_TensorHandle* handle);
TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle);
int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status);
int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status);
int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status);
const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status);
const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status);

TFE_Op* TFE_NewOp(TFE_Context* context, const char* type, TF_Status* status);
void TFE_DeleteOp(TFE_Op* op);
/* It must be empty, or name a CPU. */
void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status);
void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status);
void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count, TF_Status* status);

/* TFE_Execute reports an attribute that does not suit the op. A rank of -1 is an unknown one. */
void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value, size_t length);
void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value);
void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value);
void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value);
void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value);
void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims, int num_dims,
                        TF_Status* status);
void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status);
void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values,
                             const size_t* lengths, int count);
void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values, int count);
void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values, int count);
void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values, int count);
void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims, const int* num_dims,
                            int count, TF_Status* status);

/* `*num_results` is the room in `results`, and becomes their number. They are the caller's. */
void TFE_Execute(TFE_Op* op, TFE_TensorHandle** results, int* num_results, TF_Status* status);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif /* RUNNEL_C_C_API_H_ */
