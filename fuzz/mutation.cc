#include "runnel/fuzz/mutation.h"

#include <cmath>
#include <cstring>
#include <memory>
#include <random>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

namespace runnel::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// One value of a field.
struct Place {
  // Of a repeated field, or else of any.
  template <typename T>
  void Set(void (google::protobuf::Reflection::*single)(Message*, const FieldDescriptor*, T) const,
           void (google::protobuf::Reflection::*repeated)(Message*, const FieldDescriptor*, int, T)
               const,
           std::type_identity_t<T> value) const {
    const auto* access = message->GetReflection();
    if (index < 0) {
      (access->*single)(message, field, std::move(value));
    } else {
      (access->*repeated)(message, field, index, std::move(value));
    }
  }
  Message* inner() const {
    const auto* access = message->GetReflection();
    return index < 0 ? access->MutableMessage(message, field)
                     : access->MutableRepeatedMessage(message, field, index);
  }
  std::string text() const {
    const auto* access = message->GetReflection();
    return index < 0 ? access->GetString(*message, field)
                     : access->GetRepeatedString(*message, field, index);
  }

  Message* message;
  const FieldDescriptor* field;
  // -1 if the field is not repeated.
  int index;
};

void CollectPlaces(Message& message, std::vector<Place>& places) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int end = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < end; ++index) {
      places.push_back({&message, field, index});
      if (field->message_type() != nullptr) CollectPlaces(*places.back().inner(), places);
    }
  }
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  size_t Below(size_t end) { return random_() % end; }

  void Mutate(Message& root) {
    std::vector<Place> places;
    CollectPlaces(root, places);
    // Most changes of a name only lose what it names.
    if (Below(4) != 0) std::erase_if(places, [](const Place& each) { return IsName(*each.field); });
    if (places.empty()) return;
    const Place place = places[Below(places.size())];
    std::erase_if(places, [&](const Place& each) { return each.field != place.field; });
    const Place other = places[Below(places.size())];

    if (place.field->message_type() != nullptr && Below(2) == 0) return CopyMessage(other, place);
    if (place.field->message_type() == nullptr && Below(8) != 0) return SetValue(place, other);
    const auto* access = place.message->GetReflection();
    if (place.index < 0) return access->ClearField(place.message, place.field);
    access->SwapElements(place.message, place.field, place.index,
                         access->FieldSize(*place.message, place.field) - 1);
    access->RemoveLast(place.message, place.field);
  }

 private:
  static bool IsName(const FieldDescriptor& field) {
    return field.name() == "name" || field.name() == "key" || field.name() == "attr" ||
           field.name() == "node" || field.name() == "output";
  }

  int64_t Integer() {
    constexpr std::array<int64_t, 10> kEdges = {64,        1000,      65536,     INT32_MAX,
                                                INT32_MIN, 1LL << 31, 1LL << 32, 1LL << 48,
                                                INT64_MAX, INT64_MIN};
    return Below(3) == 0 ? kEdges[Below(kEdges.size())] : static_cast<int64_t>(Below(11)) - 3;
  }

  float Real() {
    constexpr std::array<float, 4> kEdges = {NAN, INFINITY, -INFINITY, 1e-30F};
    return Below(2) == 0 ? kEdges[Below(kEdges.size())] : static_cast<float>(Integer());
  }

  // A tensor's bytes get a number in the place of one of theirs.
  std::string Text(const Place& place, const Place& other) {
    if (place.field->name() != "tensor_content" && place.field->name() != "raw_data")
      return other.text();
    std::string bytes = place.text();
    const auto overwrite = [&](auto number) {
      if (bytes.size() >= sizeof number)
        std::memcpy(&bytes[Below(bytes.size() / sizeof number) * sizeof number], &number,
                    sizeof number);
    };
    const size_t kind = Below(4);
    if (kind == 0) {
      overwrite(Real());
    } else if (kind == 1) {
      overwrite(Integer());
    } else {
      overwrite(static_cast<int32_t>(Integer()));
    }
    return bytes;
  }

  void CopyMessage(const Place& from, const Place& to) {
    const std::string bytes = from.inner()->SerializeAsString();
    Message* copy = to.index >= 0 && Below(2) == 0
                        ? to.message->GetReflection()->AddMessage(to.message, to.field)
                        : to.inner();
    std::ignore = copy->ParseFromString(bytes);
  }

  void SetValue(const Place& place, const Place& other) {
    using Access = google::protobuf::Reflection;
    switch (place.field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return place.Set(&Access::SetInt32, &Access::SetRepeatedInt32,
                         static_cast<int32_t>(Integer()));
      case FieldDescriptor::CPPTYPE_UINT32:
        return place.Set(&Access::SetUInt32, &Access::SetRepeatedUInt32, Integer());
      case FieldDescriptor::CPPTYPE_INT64:
        return place.Set(&Access::SetInt64, &Access::SetRepeatedInt64, Integer());
      case FieldDescriptor::CPPTYPE_FLOAT:
        return place.Set(&Access::SetFloat, &Access::SetRepeatedFloat, Real());
      case FieldDescriptor::CPPTYPE_BOOL:
        return place.Set(&Access::SetBool, &Access::SetRepeatedBool, Below(2) == 0);
      case FieldDescriptor::CPPTYPE_ENUM:
        return place.Set(&Access::SetEnumValue, &Access::SetRepeatedEnumValue,
                         static_cast<int>(Below(24)));
      case FieldDescriptor::CPPTYPE_STRING:
        return place.Set<std::string>(&Access::SetString, &Access::SetRepeatedString,
                                      Text(place, other));
      default:
        return;
    }
  }

  std::mt19937 random_;
};

}  // namespace

std::string MutateFields(const Target& target, std::string_view input, uint32_t seed) {
  if (target.message == nullptr) return std::string(input);
  const auto [first, second] = PartsOf(input);
  const std::unique_ptr<Message> message(target.message->New());
  if (!message->ParseFromString(first)) return std::string(input);
  Mutator mutator(seed);
  for (size_t count = 1 + mutator.Below(2); count > 0; --count) mutator.Mutate(*message);
  return message->SerializeAsString().append(input.substr(first.size()));
}

}  // namespace runnel::fuzz
