/* Statuses, buffers, strings and tensors. */

#include "transcript.h"

static void ShowStatuses(void) {
  TF_SetStatus(status, TF_DATA_LOSS, "lost");
  printf("status %d '%s'\n", (int)TF_GetCode(status), TF_Message(status));
  TF_SetStatus(status, TF_OK, "ignored");
  printf("status %d '%s'\n", (int)TF_GetCode(status), TF_Message(status));
}

static void NoteFreedBuffer(void* data, size_t length) {
  printf("freed the buffer '%.*s'\n", (int)length, (const char*)data);
}

static void ShowBuffers(void) {
  TF_Buffer* buffer = TF_NewBufferFromString("abcd", 3);
  const TF_Buffer copy = TF_GetBuffer(buffer);
  printf("buffer '%.*s'\n", (int)copy.length, (const char*)copy.data);
  TF_DeleteBuffer(buffer);
  buffer = TF_NewBuffer();
  printf("new buffer %d %zu\n", buffer->data == NULL, buffer->length);
  *buffer = (TF_Buffer){"own", 3, NoteFreedBuffer};
  TF_DeleteBuffer(buffer);
  TF_DeleteBuffer(NULL);
}

static void PrintString(const TF_TString* text) {
  const char* data = TF_StringGetDataPointer(text);
  uintptr_t words[3];
  memcpy(words, text, sizeof(words));
  printf("string of type %d, capacity %zu, first byte %d: '%.*s'", (int)TF_StringGetType(text),
         TF_StringGetCapacity(text), (int)(words[0] & 255), (int)TF_StringGetSize(text), data);
  printf(", in place %d, pointer in word 1 %d, in word 2 %d, next byte %d\n",
         data == (const char*)text + 1, words[1] == (uintptr_t)data, words[2] == (uintptr_t)data,
         data[TF_StringGetSize(text)]);
}

static void ShowStrings(void) {
  const char* letters = "abcdefghijklmnopqrstuvwxyz0123456789";
  const size_t sizes[] = {0, 22, 23, 31, 32, 3};
  TF_TString text;
  printf("a string takes %zu bytes\n", sizeof(text));
  TF_StringInit(&text);
  for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); ++i) {
    TF_StringCopy(&text, letters, sizes[i]);
    PrintString(&text);
  }
  TF_StringAssignView(&text, letters, 5);
  PrintString(&text);
  TF_StringDealloc(&text);

  struct {
    TF_TString text;
    char bytes[4];
  } stored = {.bytes = "far"};
  memcpy(&stored.text, (uint32_t[]){3 * 4 + TF_TSTR_OFFSET, sizeof(text)}, 2 * sizeof(uint32_t));
  PrintString(&stored.text);
}

static void NoteFreedTensor(void* data, size_t length, void* name) {
  (void)data;
  printf("freed %zu bytes of %s\n", length, (const char*)name);
}

static void ShowTensors(void) {
  const TF_DataType types[] = {TF_FLOAT,  TF_DOUBLE, TF_INT32,      TF_UINT8,   TF_INT16,  TF_INT8,
                               TF_STRING, TF_INT64,  TF_COMPLEX64,  TF_BOOL,    TF_UINT16, TF_HALF,
                               TF_UINT32, TF_UINT64, TF_COMPLEX128, TF_BFLOAT16};
  for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); ++i)
    printf("%d:%zu ", (int)types[i], TF_DataTypeSize(types[i]));
  printf("aligned to %zu\n", TF_TensorDefaultAlignment());

  static _Alignas(64) float numbers[] = {1, 2, 3, 4, 5};
  const int64_t dims[] = {2, 2};
  for (int first = 0; first < 2; ++first) {
    TF_Tensor* tensor =
        TF_NewTensor(TF_FLOAT, dims, 2, numbers + first, 16, NoteFreedTensor, "the numbers");
    printf("shared %d, aligned %d\n", TF_TensorData(tensor) == numbers + first,
           TF_TensorIsAligned(tensor));
    PrintTensor("new", tensor);
  }
  printf("too short %d\n",
         TF_NewTensor(TF_FLOAT, dims, 2, numbers, 12, NoteFreedTensor, "the short one") == NULL);
  PrintTensor("empty", NewNumbers(TF_INT32, 2, (int64_t[]){0, 3}, NULL));

  TF_Tensor* from = NewNumbers(TF_FLOAT, 2, dims, numbers);
  TF_Tensor* to = NewNumbers(TF_INT32, 1, (int64_t[]){0}, NULL);
  TF_TensorBitcastFrom(from, TF_INT32, to, (int64_t[]){3}, 1, status);
  PrintCode("bitcast to too few");
  TF_TensorBitcastFrom(from, TF_INT32, to, (int64_t[]){4}, 1, status);
  TF_DeleteTensor(from);
  PrintTensor("bitcast", to);
  TF_DeleteTensor(NULL);
}

void ShowValues(void) {
  ShowStatuses();
  ShowBuffers();
  ShowStrings();
  ShowTensors();
}
