/* Times a warm TF_SessionRun of a tiny graph. It links to libtensorflow too.
 * Usage: c_api c/testdata/graph.pb */

#include "runnel/c/c_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kRounds = 21, kRunsPerRound = 2000 };

static double Microseconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int Compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void Require(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "error: %s\n", TF_Message(status));
  exit(1);
}

/* The median of the rounds' means. */
static double TimeRuns(TF_Graph* graph, const char* config, size_t length, TF_Status* status) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, config, length, status);
  TF_Session* session = TF_NewSession(graph, options, status);
  Require(status);
  const TF_Output feed = {TF_GraphOperationByName(graph, "x"), 0};
  const TF_Output fetch = {TF_GraphOperationByName(graph, "y"), 0};
  TF_Tensor* x = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 2}, 2, 2 * sizeof(float));
  for (int i = 0; i < 2; ++i) ((float*)TF_TensorData(x))[i] = 1;
  double times[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    const double start = Microseconds();
    for (int run = 0; run < kRunsPerRound; ++run) {
      TF_Tensor* y = NULL;
      TF_SessionRun(session, NULL, &feed, &x, 1, &fetch, &y, 1, NULL, 0, NULL, status);
      Require(status);
      TF_DeleteTensor(y);
    }
    times[round] = (Microseconds() - start) / kRunsPerRound;
  }
  TF_DeleteTensor(x);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  qsort(times, kRounds, sizeof(times[0]), Compare);
  return times[kRounds / 2];
}

int main(int argc, char** argv) {
  static char bytes[1 << 16];
  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) {
    fprintf(stderr, "usage: c_api c/testdata/graph.pb\n");
    return 2;
  }
  const TF_Buffer graph_def = {bytes, fread(bytes, 1, sizeof(bytes), file), NULL};
  fclose(file);
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, options, status);
  Require(status);
  printf("%s\n", TF_Version());
  printf("by default: %.2f us\n", TimeRuns(graph, "", 0, status));
  /* inter_op_parallelism_threads is -1. */
  const char on_caller[] = "\x28\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01";
  printf("on the calling thread: %.2f us\n",
         TimeRuns(graph, on_caller, sizeof(on_caller) - 1, status));
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
