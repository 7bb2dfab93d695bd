// The loop that trains the classifier, and what is done with it afterwards.

#pragma once

#include <string>

#include "examples/classifier.h"
#include "examples/clothes.h"
#include "examples/flags.h"
#include "runnel/runnel.h"

namespace examples {

// Only the chief of a job reports on it.
runnel::training::SupervisorOptions JobOptions(const runnel::Scope& s, const Classifier& model,
                                               const Clothes& clothes, const Flags& flags,
                                               bool is_chief = true);

runnel::Status TrainAndTest(const runnel::Scope& s, const Classifier& model, const Clothes& clothes,
                            const Flags& flags, const runnel::training::SupervisorOptions& options,
                            const std::string& master = "");

// Prints the error, if it is one.
int ExitCode(const runnel::Status& status);

}  // namespace examples
