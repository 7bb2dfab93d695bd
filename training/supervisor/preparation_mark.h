// Keeps workers waiting while the chief restores or initializes the model.

#pragma once

#include <string>

#include "runnel/cc/session/session.h"

namespace runnel::training {

// How a chief tells workers that the variables, even if initialized, are not yet what they will
// be. It is a counter on the server, odd while a chief prepares. A chief that fails or dies leaves
// it odd until another finishes. Being an ordinary variable, it works on any kind of target.
class PreparationMark {
 public:
  // In a cluster, it lies with the first of the model's variables that asks for a task.
  static StatusOr<PreparationMark> Connect(const Scope& scope, const SessionOptions& options);

  Status Begin() const { return Advance(/*to_odd=*/true); }
  Status End() const { return Advance(/*to_odd=*/false); }

  // What was seen between two reads that give the same even number was not being prepared.
  StatusOr<int64_t> Read() const;

 private:
  PreparationMark(const Session& session, const Output& exists, const Output& value,
                  const Output& new_value, const Operation& assign)
      : session_(session), exists_(exists), value_(value), new_value_(new_value), assign_(assign) {}

  Status Advance(bool to_odd) const;

  Session session_;
  Output exists_;
  Output value_;
  Output new_value_;
  Operation assign_;
};

}  // namespace runnel::training
