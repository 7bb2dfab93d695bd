/* A program that goes through the C API, and prints what it gets. expected.txt is what it
 * prints when it is linked to TensorFlow; tools/oracle/check_c_api.sh records that. */

#ifndef RUNNEL_C_TRANSCRIPT_TRANSCRIPT_H_
#define RUNNEL_C_TRANSCRIPT_TRANSCRIPT_H_

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_TENSORFLOWS_HEADERS
#include <tensorflow/c/eager/c_api.h>
/* Its inline functions then write the strings that the library reads, and read those it writes. */
#define STRING_COPY TF_TString_Copy
#define STRING_DATA TF_TString_GetDataPointer
#define STRING_SIZE TF_TString_GetSize
#else
#include "runnel/c/c_api.h"
#define STRING_COPY TF_StringCopy
#define STRING_DATA TF_StringGetDataPointer
#define STRING_SIZE TF_StringGetSize
#endif

extern TF_Status* status;

/* Ends the program unless the status is TF_OK. */
void Require(void);
/* Messages differ between the libraries, so only the code is printed. */
void PrintCode(const char* label);
void PrintDims(const int64_t* dims, int num_dims);
/* Also deletes it. */
void PrintTensor(const char* label, TF_Tensor* tensor);

TF_Tensor* NewNumbers(TF_DataType type, int num_dims, const int64_t* dims, const void* values);
/* A vector of two, of which one is too long to lie in place. */
TF_Tensor* NewWords(void);
void DeleteWords(TF_Tensor* words);

TF_Buffer* ReadGraphDef(void);
/* That of ReadGraphDef. */
TF_Graph* NewGraph(void);
TF_Output OutputOf(TF_Graph* graph, const char* name, int index);

void ShowValues(void);
void ShowGraphs(void);
void ShowSessions(void);
void ShowEagerOps(void);

#endif /* RUNNEL_C_TRANSCRIPT_TRANSCRIPT_H_ */
