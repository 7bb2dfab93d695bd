#include "runnel/core/framework/numpy_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runnel/core/framework/numpy_numbers.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

// A larger array shows only the edges of each dimension.
constexpr int64_t kMaxWholeElements = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 75;

// As Python shows bytes.
std::string Quoted(const std::string& bytes) {
  const char quote = absl::StrContains(bytes, '\'') && !absl::StrContains(bytes, '"') ? '"' : '\'';
  constexpr std::string_view kNamed = "\t\n\r";
  std::string text = {'b', quote};
  for (const char c : bytes) {
    if (const size_t named = kNamed.find(c); named != std::string_view::npos) {
      text += {'\\', "tnr"[named]};
    } else if (!absl::ascii_isprint(c)) {
      absl::StrAppend(&text, "\\x", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    } else {
      text.append(c == quote || c == '\\' ? 1 : 0, '\\') += c;
    }
  }
  return text + quote;
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor) {
    std::vector<int64_t> offsets;
    Collect(0, 0, offsets);
    const DType dtype = tensor.dtype();
    Tensor shown = *AllocateTensor(dtype, {std::ssize(offsets)});
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      CopyElements(dtype, static_cast<const char*>(tensor.data()) + offsets[i] * SizeOf(dtype),
                   static_cast<char*>(MutableData(shown)) + i * SizeOf(dtype), 1);
    }
    if (dtype != DType::kString) {
      words_ = NumpyColumn(shown);
      return;
    }
    for (const std::string& bytes : *shown.values<std::string>()) words_.push_back(Quoted(bytes));
  }

  std::string Print() && {
    AppendAxis(0);
    return std::move(text_);
  }

 private:
  static constexpr int64_t kGap = -1;

  std::vector<int64_t> Positions(int axis) const {
    const int64_t size = tensor_.shape().dim(axis);
    const bool has_gap = tensor_.num_elements() > kMaxWholeElements && size > 2 * kEdgeItems;
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < size; ++i) {
      if (has_gap && i == kEdgeItems) {
        positions.push_back(kGap);
        i = size - kEdgeItems;
      }
      positions.push_back(i);
    }
    return positions;
  }

  void Collect(int axis, int64_t offset, std::vector<int64_t>& offsets) const {
    if (axis == tensor_.shape().rank()) return offsets.push_back(offset);
    for (const int64_t i : Positions(axis)) {
      if (i != kGap) Collect(axis + 1, offset * tensor_.shape().dim(axis) + i, offsets);
    }
  }

  void AppendRow(const std::vector<int64_t>& positions, size_t indent) {
    size_t column = indent;
    for (const int64_t i : positions) {
      const std::string word = i == kGap ? "..." : words_[next_word_++];
      // Room is left for the brackets that may close the line.
      if (i != 0 && column + 1 + word.size() > kLineWidth - indent) {
        absl::StripTrailingAsciiWhitespace(&text_);
        text_.append("\n").append(indent, ' ');
        column = indent;
      } else if (i != 0) {
        text_ += ' ';
        ++column;
      }
      text_ += word;
      column += word.size();
    }
  }

  void AppendAxis(int axis) {
    const int inner_axes = tensor_.shape().rank() - axis - 1;
    text_ += '[';
    if (inner_axes == 0) {
      AppendRow(Positions(axis), axis + 1);
    } else {
      for (const int64_t i : Positions(axis)) {
        if (i != 0) text_.append(inner_axes, '\n').append(axis + 1, ' ');
        if (i == kGap) text_ += "...";
        if (i != kGap) AppendAxis(axis + 1);
      }
    }
    text_ += ']';
  }

  const Tensor& tensor_;
  std::vector<std::string> words_;
  size_t next_word_ = 0;
  std::string text_;
};

}  // namespace

std::string NumpyText(const Tensor& tensor) {
  const bool is_text = tensor.dtype() == DType::kString;
  if (!is_text && !IsTriviallyCopyable(tensor.dtype())) return "<unprintable>";
  if (tensor.num_elements() == 0) return "[]";
  if (tensor.shape().rank() == 0)
    return is_text ? Quoted(*tensor.scalar<std::string>()) : NumpyScalar(tensor);
  const std::string text = Printer(tensor).Print();
  return absl::StrContains(text, '\n') ? "\n" + text : text;
}

std::string NumpyShape(const Shape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  const auto size = [](std::string* out, int64_t dim) {
    *out += dim < 0 ? "None" : absl::StrCat(dim);
  };
  return absl::StrCat("(", absl::StrJoin(shape.dims(), ", ", size), shape.rank() == 1 ? ",)" : ")");
}

std::string_view NumpyTypeName(DType dtype) {
  if (dtype == DType::kHalf) return "float16";
  if (dtype == DType::kFloat) return "float32";
  return dtype == DType::kDouble ? "float64" : DTypeName(dtype);
}

std::string Tensor::ToString() const {
  if (!has_value()) return "runnel.Tensor()";
  return absl::StrCat("runnel.Tensor(", NumpyText(*this), ", shape=", NumpyShape(shape_),
                      ", dtype=", NumpyTypeName(dtype_), ")");
}

}  // namespace runnel
