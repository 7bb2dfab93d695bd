// TensorFlow's headers also read, grow and free a TF_TString inline, so its layout and its use of
// malloc are part of the interface.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "runnel/c/c_api.h"

namespace {

static_assert(sizeof(TF_TString) == 24 && std::endian::native == std::endian::little);

constexpr int kTypeBits = 2;
constexpr size_t kInPlaceCapacity = sizeof(TF_TString{}.form.in_place.bytes) - 1;

size_t TagOf(size_t size, TF_TString_Type type) { return size << kTypeBits | type; }

}  // namespace

void TF_StringInit(TF_TString* text) { std::memset(text, 0, sizeof(*text)); }

void TF_StringCopy(TF_TString* text, const char* bytes, size_t size) {
  // The bytes may be the string's own.
  TF_TString copy;
  TF_StringInit(&copy);
  char* target = copy.form.in_place.bytes;
  if (size <= kInPlaceCapacity) {
    copy.form.in_place.tag = TagOf(size, TF_TSTR_SMALL);
  } else {
    const size_t capacity = size | 15;
    target = static_cast<char*>(std::malloc(capacity + 1));
    // The function has no way to fail, and a shorter string would be a wrong answer.
    if (target == nullptr) std::abort();
    copy.form.on_heap = {TagOf(size, TF_TSTR_LARGE), capacity, target};
  }
  *std::copy_n(bytes, size, target) = '\0';
  TF_StringDealloc(text);
  *text = copy;
}

void TF_StringAssignView(TF_TString* text, const char* bytes, size_t size) {
  TF_StringDealloc(text);
  text->form.view = {TagOf(size, TF_TSTR_VIEW), bytes};
}

void TF_StringDealloc(TF_TString* text) {
  if (TF_StringGetType(text) != TF_TSTR_LARGE) return;
  std::free(text->form.on_heap.bytes);
  TF_StringInit(text);
}

const char* TF_StringGetDataPointer(const TF_TString* text) {
  switch (TF_StringGetType(text)) {
    case TF_TSTR_SMALL:
      return text->form.in_place.bytes;
    case TF_TSTR_LARGE:
      return text->form.on_heap.bytes;
    case TF_TSTR_OFFSET:
      return reinterpret_cast<const char*>(text) + text->form.offset.distance;
    default:
      return text->form.view.bytes;
  }
}

size_t TF_StringGetSize(const TF_TString* text) {
  const TF_TString_Type type = TF_StringGetType(text);
  const size_t tag = type == TF_TSTR_SMALL    ? text->form.in_place.tag
                     : type == TF_TSTR_OFFSET ? text->form.offset.tag
                                              : text->form.view.tag;
  return tag >> kTypeBits;
}

size_t TF_StringGetCapacity(const TF_TString* text) {
  const TF_TString_Type type = TF_StringGetType(text);
  if (type == TF_TSTR_LARGE) return text->form.on_heap.capacity;
  return type == TF_TSTR_SMALL ? kInPlaceCapacity : 0;
}

TF_TString_Type TF_StringGetType(const TF_TString* text) {
  return static_cast<TF_TString_Type>(text->form.in_place.tag & ((1 << kTypeBits) - 1));
}
