#include <iconv.h>

#include "runnel/adapters/arrow/formats.h"

namespace runnel::arrow_plugin {
namespace {

std::string ToUtf8(const std::string& encoding, std::string_view bytes, std::string& text) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return "there is no encoding '" + encoding + "'";
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  text.resize(3 * bytes.size());
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &left, &to, &room);
  text.resize(text.size() - room);
  return left == 0 ? "" : "byte " + std::to_string(bytes.size() - left) + " is not " + encoding;
}

}  // namespace
}  // namespace runnel::arrow_plugin

const runnel::arrow_plugin::Readers* RunnelArrowReaders() {
  namespace plugin = runnel::arrow_plugin;
  static constexpr plugin::Readers kReaders = {plugin::ParseCsv, plugin::ListParquet,
                                               plugin::ReadParquet, plugin::ToUtf8};
  return &kReaders;
}
