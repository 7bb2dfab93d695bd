#include "runnel/cc/graph/input.h"

#include "runnel/cc/variables/variable.h"

namespace runnel {

Input::Input() : literal_(std::in_place) {}
Input::Input(const Output& output) : output_(output) {}
Input::Input(const Variable& variable) : output_(variable.handle()), is_variable_(true) {}
Input::Input(std::initializer_list<Literal> items) : literal_(Literal(items)) {}
Input::Input(const Input&) = default;
Input& Input::operator=(const Input&) = default;
Input::~Input() = default;

InputList::InputList(std::initializer_list<Input> inputs) : inputs_(inputs) {}
InputList::InputList(const std::vector<Output>& outputs)
    : inputs_(outputs.begin(), outputs.end()) {}
InputList::InputList(const std::vector<Variable>& variables)
    : inputs_(variables.begin(), variables.end()) {}
InputList::InputList(std::vector<Input> inputs) : inputs_(std::move(inputs)) {}
InputList::InputList(const InputList&) = default;
InputList& InputList::operator=(const InputList&) = default;
InputList::~InputList() = default;

}  // namespace runnel
