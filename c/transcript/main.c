#include "transcript.h"

TF_Status* status;

void Require(void) {
  if (TF_GetCode(status) == TF_OK) return;
  printf("error %d: %s\n", (int)TF_GetCode(status), TF_Message(status));
  exit(1);
}

void PrintCode(const char* label) {
  printf("%s: code %d\n", label, (int)TF_GetCode(status));
  /* Some of TensorFlow's functions do nothing if the status already holds an error. */
  TF_SetStatus(status, TF_OK, "");
}

void PrintDims(const int64_t* dims, int num_dims) {
  printf(num_dims < 0 ? "[unknown" : "[");
  for (int i = 0; i < num_dims; ++i) printf(i == 0 ? "%lld" : ",%lld", (long long)dims[i]);
  printf("]");
}

void PrintTensor(const char* label, TF_Tensor* tensor) {
  Require();
  int64_t dims[8];
  for (int i = 0; i < TF_NumDims(tensor); ++i) dims[i] = TF_Dim(tensor, i);
  const TF_DataType type = TF_TensorType(tensor);
  printf("%s: type %d ", label, (int)type);
  PrintDims(dims, TF_NumDims(tensor));
  printf(" in %zu bytes:", TF_TensorByteSize(tensor));
  const void* data = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); ++i) {
    if (type == TF_FLOAT) printf(" %g", ((const float*)data)[i]);
    if (type == TF_INT32) printf(" %d", ((const int32_t*)data)[i]);
    if (type == TF_INT64) printf(" %lld", (long long)((const int64_t*)data)[i]);
    if (type != TF_STRING) continue;
    const TF_TString* text = (const TF_TString*)data + i;
    printf(" '%.*s'", (int)STRING_SIZE(text), STRING_DATA(text));
  }
  printf("\n");
  TF_DeleteTensor(tensor);
}

TF_Tensor* NewNumbers(TF_DataType type, int num_dims, const int64_t* dims, const void* values) {
  size_t length = TF_DataTypeSize(type);
  for (int i = 0; i < num_dims; ++i) length *= dims[i];
  TF_Tensor* tensor = TF_AllocateTensor(type, dims, num_dims, length);
  if (length > 0) memcpy(TF_TensorData(tensor), values, length);
  return tensor;
}

TF_Tensor* NewWords(void) {
  const char* words[] = {"a", "more than twenty-two bytes"};
  TF_Tensor* tensor = TF_AllocateTensor(TF_STRING, (int64_t[]){2}, 1, 2 * sizeof(TF_TString));
  TF_TString* texts = TF_TensorData(tensor);
  for (int i = 0; i < 2; ++i) {
    TF_StringInit(&texts[i]);
    STRING_COPY(&texts[i], words[i], strlen(words[i]));
  }
  return tensor;
}

void DeleteWords(TF_Tensor* words) {
  TF_StringDealloc((TF_TString*)TF_TensorData(words) + 1);
  TF_DeleteTensor(words);
}

TF_Buffer* ReadGraphDef(void) {
  static char bytes[1 << 16];
  FILE* file = fopen("c/testdata/graph.pb", "rb");
  if (file == NULL) exit(1);
  const size_t length = fread(bytes, 1, sizeof(bytes), file);
  fclose(file);
  return TF_NewBufferFromString(bytes, length);
}

TF_Graph* NewGraph(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* graph_def = ReadGraphDef();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, graph_def, options, status);
  Require();
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(graph_def);
  return graph;
}

TF_Output OutputOf(TF_Graph* graph, const char* name, int index) {
  return (TF_Output){TF_GraphOperationByName(graph, name), index};
}

int main(void) {
  status = TF_NewStatus();
  printf("version %.4s\n", TF_Version());
  ShowValues();
  ShowGraphs();
  ShowSessions();
  ShowEagerOps();
  TF_DeleteStatus(status);
  return 0;
}
