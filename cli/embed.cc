#include "cli/command.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/text/embedding/embedder.h"

namespace runnel::cli {

Status Embed(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> texts, ReadTexts(command.text.texts_file));
  const Stopwatch loading;
  RUNNEL_ASSIGN_OR_RETURN(
      const auto embedder,
      text::Embedder::Load(command.text.path, {.threads = command.threads,
                                               .readable_folders = command.readable_folders}));
  const double load_ms = loading.Milliseconds();
  const Stopwatch embedding;
  RUNNEL_ASSIGN_OR_RETURN(const Tensor vectors, embedder.Embed(texts));
  const double embed_ms = embedding.Milliseconds();
  RUNNEL_RETURN_IF_ERROR(WriteNpy(command.out_file, vectors));
  if (command.json) {
    PrintJson({{"rows", texts.size()},
               {"width", embedder.width()},
               {"load_ms", load_ms},
               {"embed_ms", embed_ms},
               {"peak_rss_mb", PeakMegabytes()}});
  }
  return OkStatus();
}

}  // namespace runnel::cli
