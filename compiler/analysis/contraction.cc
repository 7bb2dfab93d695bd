#include "runnel/compiler/analysis/contraction.h"

#include <algorithm>
#include <map>

#include "runnel/core/base/dcheck.h"

namespace runnel::passes {
namespace {

using Axis = fused::Contraction::BatchAxis;

// Innermost first by `order`, with those that follow on each other in all three tensors as one.
std::vector<Axis> Merged(std::vector<Axis> axes, int64_t Axis::* order) {
  std::ranges::sort(axes, {}, order);
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    Axis* const last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && axis.a_stride == last->a_stride * last->size &&
        axis.b_stride == last->b_stride * last->size &&
        axis.c_stride == last->c_stride * last->size) {
      last->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

struct Roles {
  std::vector<Axis> rows;
  std::vector<Axis> columns;
  std::vector<Axis> depths;
  std::vector<Axis> batch;
};

// None if a label is summed over in one operand alone.
std::optional<Roles> RolesOf(const Labels& labels, const StridedView& a, const StridedView& b,
                             const Shape& result) {
  enum Term { kA = 1, kB = 2, kC = 4 };
  // By label, its axis and the terms that it stands in.
  std::map<char, std::pair<Axis, int>> axes;
  const auto note = [&](char label, int64_t size, int64_t stride, int64_t Axis::* member,
                        Term term) {
    if (size == 1) return;
    auto& [axis, terms] = axes[label];
    axis.size = size;
    axis.*member = stride;
    terms |= term;
  };
  for (int i = 0; i < a.shape.rank(); ++i)
    note(labels.a[i], a.shape.dim(i), a.strides[i], &Axis::a_stride, kA);
  for (int i = 0; i < b.shape.rank(); ++i)
    note(labels.b[i], b.shape.dim(i), b.strides[i], &Axis::b_stride, kB);
  for (int64_t i = result.rank() - 1, stride = 1; i >= 0; stride *= result.dims()[i--])
    note(labels.c[i], result.dims()[i], stride, &Axis::c_stride, kC);
  Roles roles;
  for (const auto& [label, entry] : axes) {
    const auto& [axis, terms] = entry;
    if (terms == kA || terms == kB) return std::nullopt;
    if (terms == (kA | kC)) {
      roles.rows.push_back(axis);
    } else if (terms == (kB | kC)) {
      roles.columns.push_back(axis);
    } else if (terms == (kA | kB)) {
      roles.depths.push_back(axis);
    } else {
      roles.batch.push_back(axis);
    }
  }
  return Roles{Merged(roles.rows, &Axis::c_stride), Merged(roles.columns, &Axis::c_stride),
               Merged(roles.depths, &Axis::a_stride), roles.batch};
}

}  // namespace

std::optional<StridedMatMul> Contract(const Labels& labels, const StridedView& a,
                                      const StridedView& b, const Shape& result) {
  std::optional<Roles> roles = RolesOf(labels, a, b, result);
  if (!roles || roles->depths.size() > 1) return std::nullopt;
  auto& [rows, columns, depths, batch] = *roles;
  // The kernels write adjacent columns. If the rows are adjacent instead, the operands swap roles.
  if (!columns.empty() && columns[0].c_stride != 1) {
    if (rows.empty() || rows[0].c_stride != 1) return std::nullopt;
    return Contract({labels.b, labels.a, labels.c}, b, a, result);
  }
  // The chosen axis, or one of size 1. The others join the batch.
  const auto take = [&](std::vector<Axis>& axes, std::vector<Axis>::iterator chosen) {
    if (axes.empty()) return Axis{1, 1, 1, 1};
    const Axis axis = *chosen;
    axes.erase(chosen);
    batch.insert(batch.end(), axes.begin(), axes.end());
    return axis;
  };
  const Axis m = take(rows, std::ranges::max_element(rows, {}, &Axis::size));
  const Axis n = take(columns, columns.begin());
  const Axis k = take(depths, depths.begin());
  RUNNEL_DCHECK(n.c_stride == 1);
  if ((m.a_stride != 1 && k.a_stride != 1) || (k.b_stride != 1 && n.b_stride != 1))
    return std::nullopt;
  std::ranges::sort(batch, {}, &Axis::c_stride);
  return StridedMatMul{{.m = m.size,
                        .n = n.size,
                        .k = k.size,
                        .a = {a.offset, m.a_stride, k.a_stride},
                        .b = {b.offset, k.b_stride, n.b_stride},
                        .c_row_stride = m.size > 1 ? m.c_stride : n.size,
                        .batch = batch},
                       a.base,
                       b.base};
}

bool IsScattered(const fused::Contraction& matmul) {
  constexpr int64_t kEnoughRows = 24;
  return matmul.m < kEnoughRows && std::ranges::count(matmul.batch, 0, &Axis::b_stride) > 0;
}

bool SharesB(const fused::Contraction& matmul) {
  return std::ranges::count(matmul.batch, 0, &Axis::b_stride) == std::ssize(matmul.batch);
}

}  // namespace runnel::passes
