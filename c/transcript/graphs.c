/* Importing and inspecting a graph. */

#include "transcript.h"

static void PrintOperation(TF_Graph* graph, TF_Operation* oper) {
  printf("%s = %s '%s' (", TF_OperationName(oper), TF_OperationOpType(oper),
         TF_OperationDevice(oper));
  TF_Output inputs[8];
  TF_OperationAllInputs(oper, inputs, TF_OperationNumInputs(oper));
  for (int i = 0; i < TF_OperationNumInputs(oper); ++i) {
    const TF_Input input = {oper, i};
    printf(" %s:%d/%d", TF_OperationName(inputs[i].oper), TF_OperationInput(input).index,
           (int)TF_OperationInputType(input));
  }
  TF_Operation* others[8];
  TF_OperationGetControlInputs(oper, others, 8);
  for (int i = 0; i < TF_OperationNumControlInputs(oper); ++i)
    printf(" ^%s", TF_OperationName(others[i]));
  printf(" ) before %d ->", TF_OperationNumControlOutputs(oper));
  for (int i = 0; i < TF_OperationNumOutputs(oper); ++i) {
    const TF_Output output = {oper, i};
    printf(" %d", (int)TF_OperationOutputType(output));
    /* Runnel knows no shapes inside a loop of this kind, and TensorFlow none after it. */
    if (strncmp(TF_OperationName(oper), "loop/", 5) != 0 &&
        strcmp(TF_OperationName(oper), "doubled") != 0) {
      int64_t dims[8];
      const int rank = TF_GraphGetTensorNumDims(graph, output, status);
      TF_GraphGetTensorShape(graph, output, dims, rank, status);
      Require();
      PrintDims(dims, rank);
    }
    printf(" used %d", TF_OperationOutputNumConsumers(output));
  }
  printf("\n");
}

static void PrintMetadata(TF_Operation* oper, const char* name) {
  const TF_AttrMetadata about = TF_OperationGetAttrMetadata(oper, name, status);
  Require();
  printf("%s: list %d of %lld, type %d, size %lld\n", name, about.is_list,
         (long long)about.list_size, (int)about.type, (long long)about.total_size);
}

static void ShowAttributes(TF_Graph* graph) {
  const char* attrs[][2] = {{"x", "dtype"},        {"x", "shape"},
                            {"text", "shape"},     {"w", "value"},
                            {"h", "transpose_a"},  {"y", "alpha"},
                            {"pooled", "ksize"},   {"parts", "num_split"},
                            {"pooled", "padding"}, {"pooled", "explicit_paddings"}};
  for (size_t i = 0; i < sizeof(attrs) / sizeof(attrs[0]); ++i)
    PrintMetadata(TF_GraphOperationByName(graph, attrs[i][0]), attrs[i][1]);

  TF_Operation* x = TF_GraphOperationByName(graph, "x");
  TF_Operation* pooled = TF_GraphOperationByName(graph, "pooled");
  TF_DataType type = TF_BOOL;
  int64_t count = 0;
  int64_t numbers[4] = {0};
  float alpha = 0;
  unsigned char flag = 9;
  char text[8] = "";
  TF_OperationGetAttrType(x, "dtype", &type, status);
  TF_OperationGetAttrInt(TF_GraphOperationByName(graph, "parts"), "num_split", &count, status);
  TF_OperationGetAttrFloat(TF_GraphOperationByName(graph, "y"), "alpha", &alpha, status);
  TF_OperationGetAttrBool(TF_GraphOperationByName(graph, "h"), "transpose_a", &flag, status);
  TF_OperationGetAttrString(pooled, "padding", text, 3, status);
  printf("%d %lld %g %d %s ", (int)type, (long long)count, alpha, flag, text);
  TF_OperationGetAttrShape(x, "shape", numbers, 2, status);
  PrintDims(numbers, 2);
  TF_OperationGetAttrIntList(pooled, "ksize", numbers, 3, status);
  PrintDims(numbers, 4);
  TF_Tensor* value = NULL;
  TF_OperationGetAttrTensor(TF_GraphOperationByName(graph, "w"), "value", &value, status);
  PrintTensor(" w", value);
  TF_OperationGetAttrInt(x, "dtype", &count, status);
  PrintCode("an attribute of another type");
  TF_OperationGetAttrMetadata(x, "absent", status);
  PrintCode("an absent attribute");

  TF_Buffer* buffer = TF_NewBuffer();
  TF_OperationGetAttrValueProto(pooled, "padding", buffer, status);
  printf("padding's message ends in %.*s\n", (int)buffer->length - 2,
         (const char*)buffer->data + 2);
  TF_OperationToNodeDef(x, buffer, status);
  PrintCode("filling a full buffer");
  TF_DeleteBuffer(buffer);
  buffer = TF_NewBuffer();
  TF_OperationToNodeDef(TF_GraphOperationByName(graph, "first"), buffer, status);
  printf("first's message has %zu bytes\n", buffer->length);
  TF_DeleteBuffer(buffer);
}

static void ShowEdges(TF_Graph* graph) {
  TF_Operation* parts = TF_GraphOperationByName(graph, "parts");
  printf("lists of %d and %d\n", TF_OperationInputListLength(parts, "value", status),
         TF_OperationOutputListLength(parts, "output", status));
  TF_OperationOutputListLength(parts, "absent", status);
  PrintCode("an absent list");
  TF_Input consumer;
  TF_Operation* next = NULL;
  TF_OperationOutputConsumers(OutputOf(graph, "w", 0), &consumer, 1);
  TF_OperationGetControlOutputs(TF_GraphOperationByName(graph, "first"), &next, 1);
  printf("w is input %d of %s, first precedes %s, absent %d\n", consumer.index,
         TF_OperationName(consumer.oper), TF_OperationName(next),
         TF_GraphOperationByName(graph, "absent") == NULL);
  int64_t dims[3];
  TF_GraphGetTensorShape(graph, OutputOf(graph, "x", 0), dims, 3, status);
  PrintCode("a wrong rank");
}

/* The graph is written, and imported into itself. */
static void ShowImports(TF_Graph* graph) {
  TF_Buffer* written = TF_NewBuffer();
  TF_GraphToGraphDef(graph, written, status);
  Require();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, written, options, status);
  PrintCode("the same names again");
  TF_GraphImportGraphDef(graph, &(TF_Buffer){"no graph", 8, NULL}, options, status);
  PrintCode("no GraphDef");

  TF_ImportGraphDefOptionsSetPrefix(options, "second");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "parts", 2);
  TF_Output output;
  TF_GraphImportGraphDefWithReturnOutputs(graph, written, options, &output, 1, status);
  Require();
  printf("returned %s:%d\n", TF_OperationName(output.oper), output.index);
  PrintOperation(graph, TF_GraphOperationByName(graph, "second/y"));

  TF_ImportGraphDefOptionsSetPrefix(options, "third/");
  TF_ImportGraphDefOptionsAddReturnOperation(options, "first");
  TF_ImportGraphDefResults* results =
      TF_GraphImportGraphDefWithResults(graph, written, options, status);
  Require();
  int counts[2];
  TF_Output* outputs = NULL;
  TF_Operation** opers = NULL;
  TF_ImportGraphDefResultsReturnOutputs(results, &counts[0], &outputs);
  TF_ImportGraphDefResultsReturnOperations(results, &counts[1], &opers);
  printf("%d of %d: %s, %d of %d: %s\n", counts[0],
         TF_ImportGraphDefOptionsNumReturnOutputs(options), TF_OperationName(outputs[0].oper),
         counts[1], TF_ImportGraphDefOptionsNumReturnOperations(options),
         TF_OperationName(opers[0]));
  TF_DeleteImportGraphDefResults(results);

  TF_ImportGraphDefOptionsSetPrefix(options, "fourth");
  TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
  printf("no results %d, ",
         TF_GraphImportGraphDefWithResults(graph, written, options, status) == NULL);
  printf("no nodes %d, ", TF_GraphOperationByName(graph, "fourth/x") == NULL);
  PrintCode("returning an absent node");
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(written);

  TF_Buffer* versions = TF_NewBuffer();
  TF_GraphVersions(graph, versions, status);
  printf("versions in %zu bytes, %d functions\n", versions->length, TF_GraphNumFunctions(graph));
  TF_DeleteBuffer(versions);
}

void ShowGraphs(void) {
  TF_Graph* graph = NewGraph();
  size_t position = 0;
  for (TF_Operation* oper; (oper = TF_GraphNextOperation(graph, &position)) != NULL;)
    PrintOperation(graph, oper);
  ShowAttributes(graph);
  ShowEdges(graph);
  ShowImports(graph);
  TF_DeleteGraph(graph);
}
