/* Eager ops, called as cppflow calls them. */

#include "transcript.h"

static TFE_Context* context;

/* Also deletes the tensor. */
static TFE_TensorHandle* HandleOf(TF_Tensor* tensor) {
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  Require();
  TF_DeleteTensor(tensor);
  return handle;
}

/* Either input may be null, for none. */
static TFE_Op* NewOp(const char* type, TFE_TensorHandle* first, TFE_TensorHandle* second) {
  TFE_Op* op = TFE_NewOp(context, type, status);
  Require();
  if (first != NULL) TFE_OpAddInput(op, first, status);
  if (second != NULL) TFE_OpAddInput(op, second, status);
  return op;
}

/* Also deletes the op. Null if there is no result. */
static TFE_TensorHandle* Execute(TFE_Op* op) {
  TFE_TensorHandle* result = NULL;
  int count = 1;
  TFE_Execute(op, &result, &count, status);
  TFE_DeleteOp(op);
  return result;
}

/* Also deletes it. */
static void PrintHandle(const char* label, TFE_TensorHandle* handle) {
  Require();
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  TFE_DeleteTensorHandle(handle);
  PrintTensor(label, tensor);
}

static void ShowAttributes(TFE_TensorHandle* x) {
  TFE_Op* op = NewOp("MatMul", x, x);
  TFE_OpSetAttrBool(op, "transpose_b", 1);
  TFE_OpSetAttrBool(op, "grad_a", 0);
  TFE_OpSetDevice(op, "CPU:0", status);
  PrintHandle("MatMul", Execute(op));
  op = NewOp("LeakyRelu", x, NULL);
  TFE_OpSetAttrFloat(op, "alpha", 0.5F);
  PrintHandle("LeakyRelu", Execute(op));
  op = NewOp("Cast", x, NULL);
  TFE_OpSetAttrType(op, "DstT", TF_INT64);
  TFE_OpSetAttrBool(op, "Truncate", 0);
  PrintHandle("Cast", Execute(op));
  op = NewOp("Bucketize", x, NULL);
  TFE_OpSetAttrFloatList(op, "boundaries", (float[]){0, 3.5F}, 2);
  PrintHandle("Bucketize", Execute(op));

  TF_Tensor* value = NewNumbers(TF_INT32, 3, (int64_t[]){1, 2, 1}, (int32_t[]){7, 8});
  op = NewOp("Const", NULL, NULL);
  TFE_OpSetAttrTensor(op, "value", value, status);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  TF_DeleteTensor(value);
  TFE_TensorHandle* constant = Execute(op);
  op = NewOp("Squeeze", constant, NULL);
  TFE_OpSetAttrIntList(op, "squeeze_dims", (int64_t[]){2}, 1);
  PrintHandle("Squeeze", Execute(op));
  TFE_DeleteTensorHandle(constant);

  /* A tf.Example in which the feature "n" is the integer 5. */
  TF_Tensor* example = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(example));
  STRING_COPY(TF_TensorData(example), "\n\x0C\n\n\n\x01n\x12\x05\x1A\x03\n\x01\x05", 14);
  TFE_TensorHandle* inputs[] = {HandleOf(example),
                                HandleOf(NewNumbers(TF_INT64, 1, (int64_t[]){0}, NULL))};
  op = NewOp("ParseSingleExample", inputs[0], NULL);
  TFE_OpAddInputList(op, &inputs[1], 1, status);
  TFE_OpSetAttrInt(op, "num_sparse", 0);
  TFE_OpSetAttrStringList(op, "sparse_keys", NULL, NULL, 0);
  TFE_OpSetAttrTypeList(op, "sparse_types", NULL, 0);
  TFE_OpSetAttrStringList(op, "dense_keys", (const void*[]){"no"}, (size_t[]){1}, 1);
  TFE_OpSetAttrShapeList(op, "dense_shapes", (const int64_t*[]){(int64_t[]){1, 1}}, (int[]){2}, 1,
                         status);
  PrintHandle("ParseSingleExample", Execute(op));
  TFE_DeleteTensorHandle(inputs[0]);
  TFE_DeleteTensorHandle(inputs[1]);
}

static void ShowLists(TFE_TensorHandle* x) {
  TFE_Op* op = NewOp("Shape", x, NULL);
  TFE_OpSetAttrType(op, "out_type", TF_INT64);
  TFE_TensorHandle* shape = Execute(op);
  const char* format = "shape=%s, data=\n%s";
  op = NewOp("StringFormat", NULL, NULL);
  TFE_OpAddInputList(op, (TFE_TensorHandle*[]){shape, x}, 2, status);
  TFE_OpSetAttrString(op, "template", format, strlen(format));
  PrintHandle("StringFormat", Execute(op));
  TFE_DeleteTensorHandle(shape);

  op = NewOp("AddN", NULL, NULL);
  TFE_OpAddInputList(op, (TFE_TensorHandle*[]){x, x, x}, 3, status);
  TFE_OpSetAttrInt(op, "N", 3);
  PrintHandle("AddN", Execute(op));

  op = NewOp("IdentityN", x, x);
  TFE_OpSetAttrTypeList(op, "T", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  TFE_TensorHandle* results[3];
  int count = 3;
  TFE_Execute(op, results, &count, status);
  for (int i = 0; i < count; ++i) PrintHandle("IdentityN", results[i]);
  TFE_DeleteOp(op);
}

static void ShowVariable(TFE_TensorHandle* x) {
  TFE_Op* op = NewOp("VarHandleOp", NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", (int64_t[]){2, -1}, 2, status);
  TFE_OpSetAttrString(op, "shared_name", "v", 1);
  TFE_TensorHandle* variable = Execute(op);
  Require();
  printf("a variable is of type %d\n", (int)TFE_TensorHandleDataType(variable));
  Execute(NewOp("AssignVariableOp", variable, x));
  Execute(NewOp("AssignAddVariableOp", variable, x));
  op = NewOp("ReadVariableOp", variable, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  PrintHandle("the variable", Execute(op));
  TFE_DeleteTensorHandle(variable);
}

/* Also deletes the inputs. */
static TFE_Op* NewOpTaking(const char* type, TFE_TensorHandle* first, TFE_TensorHandle* second) {
  TFE_Op* op = NewOp(type, first, second);
  TFE_DeleteTensorHandle(first);
  TFE_DeleteTensorHandle(second);
  return op;
}

static TFE_TensorHandle* ReadFile(const char* path) {
  TF_Tensor* name = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(name));
  TF_StringAssignView(TF_TensorData(name), path, strlen(path));
  return Execute(NewOpTaking("ReadFile", HandleOf(name), NULL));
}

static TFE_TensorHandle* Axis(int32_t axis) {
  return HandleOf(NewNumbers(TF_INT32, 0, NULL, &axis));
}

/* From a file to a model's input, as in cppflow's first example. */
static void ShowPhoto(void) {
  TFE_Op* op = NewOpTaking("DecodeJpeg", ReadFile("c/testdata/photo.jpg"), NULL);
  TFE_OpSetAttrString(op, "dct_method", "", 0);
  TFE_OpSetAttrFloat(op, "acceptable_fraction", 1);
  op = NewOpTaking("Cast", Execute(op), NULL);
  TFE_OpSetAttrType(op, "SrcT", TF_UINT8);
  TFE_OpSetAttrType(op, "DstT", TF_FLOAT);
  op = NewOpTaking("Div", Execute(op), HandleOf(NewNumbers(TF_FLOAT, 0, NULL, (float[]){4})));
  op = NewOpTaking("ExpandDims", Execute(op), Axis(0));
  TFE_OpSetAttrType(op, "Tdim", TF_INT32);
  TFE_TensorHandle* batch = Execute(op);
  PrintHandle("the photo", TFE_TensorHandleCopySharingTensor(batch, status));
  op = NewOpTaking("ArgMax", batch, Axis(3));
  TFE_OpSetAttrType(op, "Tidx", TF_INT32);
  TFE_OpSetAttrType(op, "output_type", TF_INT64);
  PrintHandle("its brightest channels", Execute(op));
  ReadFile("c/testdata/absent.jpg");
  PrintCode("an absent file");
}

static void ShowErrors(TFE_TensorHandle* x) {
  printf("no op %d, ", TFE_NewOp(context, "Absent", status) == NULL);
  PrintCode("an absent op");
  TFE_TensorHandle* three = HandleOf(NewNumbers(TF_FLOAT, 1, (int64_t[]){3}, (float[]){1, 2, 3}));
  Execute(NewOp("AddV2", x, three));
  PrintCode("shapes that do not match");
  Execute(NewOp("AddV2", x, NULL));
  PrintCode("too few inputs");
  TFE_Op* op = NewOp("Unpack", x, NULL);
  TFE_OpSetAttrInt(op, "num", 2);
  Execute(op);
  PrintCode("too little room");
  TFE_TensorHandleNumDims(NULL, status);
  PrintCode("a null handle");
  PrintHandle("after the errors", Execute(NewOp("Neg", three, NULL)));
  TFE_DeleteTensorHandle(three);
}

void ShowEagerOps(void) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, "\x10\x01", 2, status);
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  Require();
  TF_DeviceList* devices = TFE_ContextListDevices(context, status);
  printf("%d device\n", TF_DeviceListCount(devices));
  TF_DeleteDeviceList(devices);

  TFE_TensorHandle* x =
      HandleOf(NewNumbers(TF_FLOAT, 2, (int64_t[]){2, 2}, (float[]){1, -2, 3, 4}));
  printf("type %d, rank %d, last size %lld, %lld elements, on %s and %s\n",
         (int)TFE_TensorHandleDataType(x), TFE_TensorHandleNumDims(x, status),
         (long long)TFE_TensorHandleDim(x, 1, status),
         (long long)TFE_TensorHandleNumElements(x, status), TFE_TensorHandleDeviceName(x, status),
         TFE_TensorHandleBackingDeviceName(x, status));
  ShowAttributes(x);
  ShowLists(x);
  ShowVariable(x);
  ShowPhoto();
  ShowErrors(x);
  PrintHandle("still", TFE_TensorHandleCopySharingTensor(x, status));
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}
