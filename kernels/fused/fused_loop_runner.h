// The interpreter of fused loops. It cuts a region into tiles and runs every instruction on one
// tile before it goes to the next. An instruction is a call of a precompiled vector loop, so the
// cost of interpreting is paid for each tile, not for each element, and no code is generated.
//
// Inputs and outputs are used where they lie. Any other value lives in a register, which here is a
// buffer of one tile in the thread's workspace.

#pragma once

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/fused_loop_steps.h"

namespace runnel::fused {

// A FusedLoop made ready to run. Thread-safe.
class FusedLoopRunner {
 public:
  struct Region {
    IndexRange rows;
    IndexRange columns;
    // The in-place operand's first element in the region, and the elements between its rows.
    void* in_place_operand = nullptr;
    int64_t in_place_stride = 0;
    // What sums across rows are added to.
    double* sums = nullptr;
  };

  // The fused loop must outlive it.
  explicit FusedLoopRunner(const FusedLoop& fused_loop);

  // About how many float additions an element costs.
  int64_t cost() const { return cost_; }
  // A multiple of 64.
  int64_t workspace_bytes() const;
  int64_t num_sums() const { return num_sums_; }

  // Each thread calls this once in a run, with a workspace of its own, and then Run on its regions.
  void Begin(const KernelContext& ctx, void* workspace, int first_input = 0) const;
  void Run(const Region& region, void* workspace) const;
  // Writes the outputs that are sums across rows.
  void StoreSums(const KernelContext& ctx, const double* sums) const;

 private:
  using Step = FusedLoopStep;
  using Tile = simd::Tile;

  // Where a value is kept.
  struct Location {
    enum Kind { kRegister, kInput, kOutput, kInPlaceOperand, kSums } kind = kRegister;
    bool per_row = false;
    int64_t element_bytes = 0;
    // The number of the register, the input or the output, or where the sums begin.
    int64_t index = 0;
    // Of the first element, in an input or among the registers.
    int64_t offset_bytes = 0;
    // Between rows. Inputs whose rows have several axes go by their Access.
    int64_t row_bytes = 0;
    const Access* access = nullptr;
  };

  void AssignRegisters();
  void ShareLocations();
  Tile* TilesIn(void* workspace) const;
  char** BasesIn(void* workspace) const;
  int64_t Locate(const Region& region, int64_t row, IndexRange columns, void* workspace) const;
  void RunLoop(const Step& step, const Tile* tiles, int64_t rows, int64_t columns) const;
  void RunStep(const Step& step, const Tile* tiles, int64_t rows, int64_t columns) const;

  const FusedLoop& fused_loop_;
  const simd::Chains& chains_ = simd::GetChains();
  // Once the runner is made, the operands of the steps are indices into these.
  std::vector<Location> locations_;
  std::vector<Step> steps_;
  int64_t registers_ = 0;
  int64_t register_bytes_ = 0;
  int64_t tile_elements_ = 0;
  int64_t num_sums_ = 0;
  int64_t cost_ = 0;
  bool needs_whole_rows_;
};

}  // namespace runnel::fused
