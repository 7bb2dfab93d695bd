// Records what a job was started with, so that it goes on only with the same.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/text/finetune/chats.h"
#include "runnel/text/finetune/lora_files.h"
#include "runnel/text/models/model_folder.h"

namespace runnel::text::internal {

// By names that a user knows, such as "learning rate".
using Settings = std::map<std::string, std::string>;

// Checksums, which stay the same when files move. That of a model reads all its weights.
std::string ChecksumOf(const std::vector<Example>& examples);
std::string ChecksumOf(const Lora& lora);
StatusOr<std::string> ChecksumOf(const ModelFolder& model);

Status WriteSettings(const std::string& logdir, const Settings& settings);

// FAILED_PRECONDITION names one that differs from those written.
Status CheckSettings(const std::string& logdir, const Settings& settings);

}  // namespace runnel::text::internal
