/* Running graphs and SavedModels. */

#include "transcript.h"

static TF_Session* session;
static TF_Graph* graph;

/* A null name is none. The result is null after an error. */
static TF_Tensor* Run(const char* input, TF_Tensor* value, const char* output, const char* target) {
  const TF_Output feed = OutputOf(graph, input == NULL ? "" : input, 0);
  const TF_Output fetch = OutputOf(graph, output == NULL ? "" : output, 0);
  const TF_Operation* oper = TF_GraphOperationByName(graph, target == NULL ? "" : target);
  TF_Tensor* result = NULL;
  TF_SessionRun(session, NULL, &feed, &value, input != NULL, &fetch, &result, output != NULL, &oper,
                target != NULL, NULL, status);
  return result;
}

static void DeleteSession(void) {
  TF_DeleteGraph(graph);
  TF_CloseSession(session, status);
  TF_DeleteSession(session, status);
  Require();
}

static void ShowFrozenGraph(TF_SessionOptions* options) {
  graph = NewGraph();
  session = TF_NewSession(graph, options, status);
  Require();
  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  printf("%d device: %s, %s\n", TF_DeviceListCount(devices), TF_DeviceListName(devices, 0, status),
         TF_DeviceListType(devices, 0, status));
  TF_DeleteDeviceList(devices);

  TF_Tensor* x = NewNumbers(TF_FLOAT, 2, (int64_t[]){2, 2}, (float[]){1, 1, -1, 0});
  PrintTensor("y", Run("x", x, "y", NULL));
  ((float*)TF_TensorData(x))[0] = 2;
  PrintTensor("y again", Run("x", x, "y", "first"));
  PrintTensor("pooled", Run("x", x, "pooled", NULL));
  PrintTensor("y from h", Run("h", x, "y", NULL));
  const TF_Output feed = OutputOf(graph, "x", 0);
  const TF_Output parts[] = {OutputOf(graph, "parts", 2), OutputOf(graph, "parts", 0),
                             OutputOf(graph, "parts", 2)};
  TF_Tensor* results[3];
  TF_SessionRun(session, NULL, &feed, &x, 1, parts, results, 3, NULL, 0, NULL, status);
  for (int i = 0; i < 3; ++i) PrintTensor("a part", results[i]);

  TF_Tensor* rows = NewNumbers(TF_INT32, 1, (int64_t[]){2}, (int32_t[]){511, 3});
  PrintTensor("picked", Run("rows", rows, "picked", NULL));
  TF_Tensor* three = NewNumbers(TF_INT32, 0, NULL, (int32_t[]){3});
  PrintTensor("picked by another shape", Run("rows", three, "picked", NULL));
  PrintTensor("doubled", Run("start", three, "doubled", NULL));
  TF_Tensor* words = NewWords();
  PrintTensor("shouted", Run("text", words, "shouted", NULL));

  printf("no result %d, ", Run(NULL, NULL, "y", NULL) == NULL);
  PrintCode("no feed");
  Run("x", rows, "y", NULL);
  PrintCode("a feed of another type");
  ((int32_t*)TF_TensorData(rows))[0] = 512;
  Run("rows", rows, "picked", NULL);
  PrintCode("a row out of range");
  Run(NULL, NULL, NULL, NULL);
  PrintCode("nothing to do");

  TF_Buffer* graph_def = ReadGraphDef();
  TF_ImportGraphDefOptions* import = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(import, "later");
  TF_GraphImportGraphDef(graph, graph_def, import, status);
  PrintTensor("imported later", Run("later/start", three, "later/doubled", NULL));
  TF_DeleteImportGraphDefOptions(import);
  TF_DeleteBuffer(graph_def);

  TF_CloseSession(session, status);
  Run("x", x, "y", NULL);
  PrintCode("closed");
  DeleteSession();
  DeleteWords(words);
  TF_DeleteTensor(three);
  TF_DeleteTensor(rows);
  TF_DeleteTensor(x);
}

static int Holds(const TF_Buffer* buffer, const char* text) {
  for (size_t i = 0; i + strlen(text) <= buffer->length; ++i) {
    if (memcmp((const char*)buffer->data + i, text, strlen(text)) == 0) return 1;
  }
  return 0;
}

static void ShowModule(TF_SessionOptions* options) {
  const char* folder = "c/testdata/module";
  const char* tags[] = {"serve", "absent"};
  graph = TF_NewGraph();
  TF_LoadSessionFromSavedModel(options, NULL, "c/absent", tags, 1, graph, NULL, status);
  PrintCode("an absent folder");
  TF_LoadSessionFromSavedModel(options, NULL, folder, tags, 2, graph, NULL, status);
  PrintCode("absent tags");
  TF_Buffer* run_options = TF_NewBufferFromString("", 0);
  TF_Buffer* meta_graph = TF_NewBuffer();
  session = TF_LoadSessionFromSavedModel(options, run_options, folder, tags, 1, graph, meta_graph,
                                         status);
  Require();
  printf("its MetaGraphDef has %zu bytes, with the signature %d and the method %d\n",
         meta_graph->length, Holds(meta_graph, "serving_default_words:0"),
         Holds(meta_graph, "tensorflow/serving/predict"));
  TF_DeleteBuffer(meta_graph);
  TF_LoadSessionFromSavedModel(options, NULL, folder, tags, 1, graph, NULL, status);
  PrintCode("a graph that is not empty");

  const TF_Output feeds[] = {OutputOf(graph, "serving_default_words", 0),
                             OutputOf(graph, "serving_default_x", 0)};
  const TF_Output fetches[] = {OutputOf(graph, "StatefulPartitionedCall", 0),
                               OutputOf(graph, "StatefulPartitionedCall", 1)};
  TF_DataType types[2] = {TF_BOOL, TF_BOOL};
  TF_OperationGetAttrTypeList(fetches[0].oper, "Tout", types, 2, status);
  printf("the call gives the types %d and %d\n", (int)types[0], (int)types[1]);
  TF_Tensor* values[] = {NewWords(), NewNumbers(TF_FLOAT, 1, (int64_t[]){2}, (float[]){1, 2})};
  for (int call = 0; call < 2; ++call) {
    TF_Tensor* results[2];
    TF_SessionRun(session, run_options, feeds, values, 2, fetches, results, 2, NULL, 0, NULL,
                  status);
    PrintTensor("ids", results[0]);
    PrintTensor("y", results[1]);
  }
  PrintTensor("calls", Run(NULL, NULL, "calls/Read/ReadVariableOp", NULL));
  DeleteWords(values[0]);
  TF_DeleteTensor(values[1]);
  TF_DeleteBuffer(run_options);
  DeleteSession();
}

static void ShowModelWithoutSignatures(TF_SessionOptions* options) {
  graph = TF_NewGraph();
  session = TF_LoadSessionFromSavedModel(options, NULL, "c/testdata/without_signatures",
                                         (const char*[]){"cpu", "train"}, 2, graph, NULL, status);
  Require();
  char storage[16];
  void* place = NULL;
  size_t length = 0;
  TF_Operation* read = TF_GraphOperationByName(graph, "total/read");
  TF_OperationGetAttrStringList(read, "_class", &place, &length, 1, storage, 2, status);
  PrintCode("too little storage");
  TF_OperationGetAttrStringList(read, "_class", &place, &length, 1, storage, 16, status);
  printf("placed with %.*s\n", (int)length, (const char*)place);

  TF_Tensor* x = NewNumbers(TF_FLOAT, 1, (int64_t[]){2}, (float[]){1, 2});
  PrintTensor("restored", Run("x", x, "y", NULL));
  Run("x", x, NULL, "add");
  PrintTensor("added", Run(NULL, NULL, "total/read", NULL));
  TF_CloseSession(session, status);
  TF_DeleteSession(session, status);

  session = TF_NewSession(graph, options, status);
  Run("x", x, "y", NULL);
  PrintCode("uninitialized in a new session");
  Run(NULL, NULL, NULL, "reset");
  PrintTensor("initialized", Run("x", x, "y", NULL));
  TF_DeleteTensor(x);
  DeleteSession();
}

void ShowSessions(void) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetTarget(options, "");
  TF_SetConfig(options, "\xFF", 1, status);
  PrintCode("no ConfigProto");
  /* One thread within an op, and one between ops. */
  TF_SetConfig(options, "\x10\x01\x28\x01", 4, status);
  Require();
  ShowFrozenGraph(options);
  ShowModule(options);
  ShowModelWithoutSignatures(options);
  TF_DeleteSessionOptions(options);
}
