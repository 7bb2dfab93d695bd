// Hash tables. Keys and values are kept as their bytes, so one table serves all types.

#include <cstring>
#include <mutex>
#include <shared_mutex>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/handles.h"

namespace runnel {
namespace {

constexpr int64_t kMaxVocabularyBytes = int64_t{2} << 30;
constexpr int64_t kWholeLine = -2;
constexpr int64_t kLineNumber = -1;

using Entries = absl::flat_hash_map<std::string, std::string>;

// The `index`th run of `size` elements. A run of strings is one string.
std::string_view BytesOf(const Tensor& tensor, int64_t index, int64_t size = 1) {
  const void* first = ElementAt(tensor, index * size);
  if (tensor.dtype() == DType::kString) return *static_cast<const std::string*>(first);
  return {static_cast<const char*>(first), static_cast<size_t>(size * SizeOf(tensor.dtype()))};
}

void StoreBytes(const KernelContext& ctx, int output, int64_t position, std::string_view bytes) {
  if (ctx.output(output).dtype() == DType::kString) {
    *static_cast<std::string*>(OutputAt(ctx, output, position)) = bytes;
  } else {
    std::ranges::copy(bytes, static_cast<char*>(OutputAt(ctx, output, position)));
  }
}

struct Table : Resource {
  Status CheckTypes(DType keys, DType values) const {
    if (keys == key_dtype && values == value_dtype) return OkStatus();
    return InvalidArgument("table '", name, "' maps ", key_dtype, " to ", value_dtype, ", not ",
                           keys, " to ", values);
  }

  Status CheckEntries(const Tensor& keys, const Tensor& values) const {
    const Shape expected = ConcatShapes(keys.shape(), value_shape);
    if (values.shape() == expected) return CheckTypes(keys.dtype(), values.dtype());
    return InvalidArgument("the values must have shape ", expected, ", but have shape ",
                           values.shape());
  }

  Status CheckNoneIsReserved(const Tensor& keys) const {
    for (const std::string& reserved : reserved_keys) {
      for (int64_t i = 0; i < keys.num_elements(); ++i) {
        if (BytesOf(keys, i) == reserved)
          return InvalidArgument("table '", name, "' is given its empty_key or its deleted_key");
      }
    }
    return OkStatus();
  }

  Status Add(Entries& to, std::string_view key, std::string_view value) const {
    const auto [entry, is_new] = to.try_emplace(key, value);
    if (!is_mutable && entry->second != value)
      return FailedPrecondition("table '", name, "' is given two values for one key");
    if (!is_new) entry->second = value;
    return OkStatus();
  }

  Status Replace(Entries contents) {
    if (!is_mutable && is_filled && contents != entries)
      return FailedPrecondition("table '", name, "' is already filled, with other entries");
    entries = std::move(contents);
    is_filled = true;
    return OkStatus();
  }

  std::string name;
  DType key_dtype;
  DType value_dtype;
  Shape value_shape;
  bool is_mutable;
  // Those that mark the unused buckets of a dense table.
  std::vector<std::string> reserved_keys;

  std::shared_mutex mutex;
  bool is_filled = false;
  Entries entries;
};

StatusOr<std::vector<std::string>> ReservedKeys(const Attrs& attrs) {
  std::vector<std::string> keys;
  if (attrs.Find("empty_key") == nullptr) return keys;
  for (const char* name : {"empty_key", "deleted_key"}) {
    const Tensor& key = attrs.Get<Tensor>(name);
    if (key.dtype() != attrs.Get<DType>("key_dtype") || key.shape().rank() != 0)
      return InvalidArgument(name, " must be a scalar of the keys' type");
    keys.emplace_back(BytesOf(key, 0));
  }
  if (keys[0] == keys[1]) return InvalidArgument("empty_key and deleted_key must differ");
  return keys;
}

StatusOr<Kernel> PrepareTable(PrepareContext& ctx) {
  const HandleType& values = ctx.call().outputs[0].handle;
  if (values.dtype == DType::kString && values.shape.num_elements() != 1)
    return Unimplemented("a table's value cannot be several strings");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> reserved, ReservedKeys(ctx.attrs()));
  return HandleKernel(ctx, [&](const std::string& name) {
    auto table = std::make_shared<Table>();
    table->name = name;
    table->key_dtype = ctx.attrs().Get<DType>("key_dtype");
    table->value_dtype = values.dtype;
    table->value_shape = values.shape;
    table->is_mutable = ctx.call().node.op->name != "HashTableV2";
    table->reserved_keys = reserved;
    return table;
  });
}
RUNNEL_KERNEL("HashTableV2", PrepareTable);
RUNNEL_KERNEL("MutableHashTableV2", PrepareTable);
RUNNEL_KERNEL("MutableHashTableOfTensorsV2", PrepareTable);
RUNNEL_KERNEL("_DenseHashTable", PrepareTable);

template <template <typename> typename Lock, Status (*Use)(const KernelContext&, Table&)>
Status WithTable(KernelContext& ctx) {
  const std::span<const ResourceHandle> handles = ctx.input<ResourceHandle>(0);
  auto* table = handles.size() == 1 ? dynamic_cast<Table*>(handles[0].resource.get()) : nullptr;
  if (table == nullptr) return InvalidArgument("the handle does not refer to one table");
  const Lock<std::shared_mutex> lock(table->mutex);
  return Use(ctx, *table);
}

Status AddAll(const Table& table, const Tensor& keys, const Tensor& values, Entries& to) {
  RUNNEL_RETURN_IF_ERROR(table.CheckEntries(keys, values));
  for (int64_t i = 0; i < keys.num_elements(); ++i) {
    RUNNEL_RETURN_IF_ERROR(
        table.Add(to, BytesOf(keys, i), BytesOf(values, i, table.value_shape.num_elements())));
  }
  return OkStatus();
}

Status Import(const KernelContext& ctx, Table& table) {
  Tensor keys = ctx.input(1);
  // A dense table's buckets are two matrices, with a row for each.
  if (!table.reserved_keys.empty() && table.value_shape.rank() == 1)
    keys = Reshaped(keys, {keys.num_elements()});
  Entries entries;
  RUNNEL_RETURN_IF_ERROR(AddAll(table, keys, ctx.input(2), entries));
  for (const std::string& key : table.reserved_keys) entries.erase(key);
  return table.Replace(std::move(entries));
}
RUNNEL_KERNEL("LookupTableImportV2", WithTable<std::unique_lock, Import>);
RUNNEL_KERNEL("InitializeTableV2", WithTable<std::unique_lock, Import>);

Status CheckMutable(const Table& table) {
  return table.is_mutable ? OkStatus()
                          : InvalidArgument("table '", table.name, "' cannot be changed");
}

Status Insert(const KernelContext& ctx, Table& table) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable(table));
  RUNNEL_RETURN_IF_ERROR(table.CheckNoneIsReserved(ctx.input(1)));
  return AddAll(table, ctx.input(1), ctx.input(2), table.entries);
}
RUNNEL_KERNEL("LookupTableInsertV2", WithTable<std::unique_lock, Insert>);

Status Remove(const KernelContext& ctx, Table& table) {
  RUNNEL_RETURN_IF_ERROR(CheckMutable(table));
  RUNNEL_RETURN_IF_ERROR(table.CheckTypes(ctx.input(1).dtype(), table.value_dtype));
  RUNNEL_RETURN_IF_ERROR(table.CheckNoneIsReserved(ctx.input(1)));
  for (int64_t i = 0; i < ctx.input(1).num_elements(); ++i)
    table.entries.erase(BytesOf(ctx.input(1), i));
  return OkStatus();
}
RUNNEL_KERNEL("LookupTableRemoveV2", WithTable<std::unique_lock, Remove>);

StatusOr<std::string> ParseField(std::string_view text, DType dtype) {
  if (dtype == DType::kString) return std::string(text);
  std::optional<std::string> bytes;
  VisitDType(NumberTypes(), dtype, [&]<typename T> {
    T number = 0;
    bool parsed = false;
    if constexpr (std::is_integral_v<T>) parsed = absl::SimpleAtoi(text, &number);
    if constexpr (std::is_same_v<T, float>) parsed = absl::SimpleAtof(text, &number);
    if constexpr (std::is_same_v<T, double>) parsed = absl::SimpleAtod(text, &number);
    if (parsed) bytes.emplace(reinterpret_cast<const char*>(&number), sizeof(number));
  });
  if (!bytes) return InvalidArgument("'", text.substr(0, 80), "' is not a number of type ", dtype);
  return *bytes;
}

Status AddLine(const Attrs& attrs, const Table& table, std::string_view line, int64_t number,
               Entries& entries) {
  if (line.empty()) return InvalidArgument("it is empty");
  const auto field = [&](const char* attr, DType dtype) -> StatusOr<std::string> {
    const int64_t index = attrs.Get<int64_t>(attr);
    if (index == kWholeLine) return ParseField(line, dtype);
    if (index == kLineNumber)
      return ParseField(absl::StrCat(number + attrs.Get<int64_t>("offset")), dtype);
    const std::vector<std::string_view> columns =
        absl::StrSplit(line, attrs.Get<std::string>("delimiter"));
    if (index < std::ssize(columns)) return ParseField(columns[index], dtype);
    return InvalidArgument("it has no column ", index);
  };
  RUNNEL_ASSIGN_OR_RETURN(const std::string key, field("key_index", table.key_dtype));
  RUNNEL_ASSIGN_OR_RETURN(const std::string value, field("value_index", table.value_dtype));
  return table.Add(entries, key, value);
}

Status ImportFile(const KernelContext& ctx, Table& table) {
  const std::string& path = ctx.input<std::string>(1)[0];
  if (table.value_shape.rank() != 0)
    return InvalidArgument("a line of a file cannot fill a value of shape ", table.value_shape);
  RUNNEL_RETURN_IF_ERROR(CheckReadable(path, ctx.call().host.readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(std::string text, ReadFile(path, kMaxVocabularyBytes));
  std::erase(text, '\r');
  const int64_t wanted = ctx.attrs().Get<int64_t>("vocab_size");
  Entries entries;
  int64_t lines = 0;
  for (std::string_view rest = text; !rest.empty() && lines != wanted; ++lines) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const Status added = AddLine(ctx.attrs(), table, line, lines, entries);
    if (!added.ok()) return added.WithContext(absl::StrCat(path, ", line ", lines + 1));
  }
  if (lines < wanted)
    return InvalidArgument(path, " must have ", wanted, " lines, but has ", lines);
  return table.Replace(std::move(entries));
}
RUNNEL_KERNEL("InitializeTableFromTextFileV2", WithTable<std::unique_lock, ImportFile>);

Status Find(const KernelContext& ctx, Table& table) {
  const Tensor& keys = ctx.input(1);
  const Tensor& defaults = ctx.input(2);
  RUNNEL_RETURN_IF_ERROR(table.CheckTypes(keys.dtype(), defaults.dtype()));
  RUNNEL_RETURN_IF_ERROR(table.CheckNoneIsReserved(keys));
  if (!table.is_mutable && !table.is_filled)
    return FailedPrecondition(
        "table '", table.name,
        "' has not been filled: first run the op that fills it, or give that op "
        "to InitAdd and call Session::RunInit");
  const bool has_one_default = defaults.shape() == table.value_shape;
  if (!has_one_default) RUNNEL_RETURN_IF_ERROR(table.CheckEntries(keys, defaults));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, ConcatShapes(keys.shape(), table.value_shape)));
  const int64_t size = table.value_shape.num_elements();
  ctx.ParallelFor(keys.num_elements(), 100 + size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto found = table.entries.find(BytesOf(keys, i));
      StoreBytes(ctx, 0, i * size,
                 found != table.entries.end() ? found->second
                                              : BytesOf(defaults, has_one_default ? 0 : i, size));
    }
  });
  return OkStatus();
}
RUNNEL_KERNEL("LookupTableFindV2", WithTable<std::shared_lock, Find>);

Status Size(const KernelContext& ctx, Table& table) {
  return SetIndexOutput(ctx, 0, {}, {std::ssize(table.entries)});
}
RUNNEL_KERNEL("LookupTableSizeV2", WithTable<std::shared_lock, Size>);

Status IsFilled(const KernelContext& ctx, Table& table) {
  ctx.output<bool>(0)[0] = table.is_filled;
  return OkStatus();
}
RUNNEL_KERNEL("_LookupTableIsFilled", WithTable<std::shared_lock, IsFilled>);

// Sorted, since the map's own order differs from one process to the next.
Status Export(const KernelContext& ctx, Table& table) {
  RUNNEL_RETURN_IF_ERROR(
      table.CheckTypes(ctx.attrs().Get<DType>("Tkeys"), ctx.attrs().Get<DType>("Tvalues")));
  std::vector<std::pair<std::string_view, std::string_view>> entries(table.entries.begin(),
                                                                     table.entries.end());
  std::ranges::sort(entries);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {std::ssize(entries)}));
  RUNNEL_RETURN_IF_ERROR(
      ctx.AllocateOutput(1, InsertDim(table.value_shape, 0, std::ssize(entries))));
  for (int64_t i = 0; i < std::ssize(entries); ++i) {
    StoreBytes(ctx, 0, i, entries[i].first);
    StoreBytes(ctx, 1, i * table.value_shape.num_elements(), entries[i].second);
  }
  return OkStatus();
}
RUNNEL_KERNEL("LookupTableExportV2", WithTable<std::shared_lock, Export>);

}  // namespace
}  // namespace runnel
