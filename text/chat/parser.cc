// Recursive descent, with the precedence of Jinja 3.1.

#include "runnel/text/chat/parser.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <absl/strings/numbers.h>

#include "runnel/text/chat/lexer.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

using enum Node::Kind;
using Words = std::initializer_list<std::string_view>;

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(Tokenize(source)) {}

  Node Template() { return Block({}); }
  int line() const { return tokens_[at_].line; }

 private:
  // Counts one level of recursion while it lives.
  class Level {
   public:
    explicit Level(int& depth) : depth_(++depth) { CheckNesting(depth); }
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  static void CheckNesting(int depth) {
    if (depth > kMaxNesting)
      Fail(ResourceExhausted("the template is nested more than ", kMaxNesting, " deep"));
  }

  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }

  bool Sees(Words words, size_t ahead = 0) const {
    const Token& token = Peek(ahead);
    return (token.kind == Token::kName || token.kind == Token::kSymbol) &&
           std::ranges::find(words, token.text) != words.end();
  }

  bool Accept(std::string_view word) { return Sees({word}) && ++at_; }

  [[noreturn]] void Unexpected(std::string_view wanted) const {
    Fail(InvalidArgument("expected ", wanted, ", but found ",
                         Peek().kind == Token::kEnd ? "the end" : tokenizers::Quoted(Peek().text)));
  }

  void Expect(std::string_view word) {
    if (!Accept(word)) Unexpected(word);
  }

  const std::string& Name() {
    if (Peek().kind != Token::kName) Unexpected("a name");
    return tokens_[at_++].text;
  }

  static void Adopt(Node& parent, Node child) {
    parent.height = std::max(parent.height, child.height + 1);
    CheckNesting(parent.height);
    parent.children.push_back(std::move(child));
  }

  template <typename... Children>
  Node Make(Node::Kind kind, std::string_view name, Children&&... children) const {
    Node node = {kind, line(), std::string(name)};
    (Adopt(node, std::forward<Children>(children)), ...);
    return node;
  }

  Node Literal(Value value) const {
    return {.kind = kLiteral, .line = line(), .value = std::move(value)};
  }
  Node Text(const std::string& text) const {
    return Literal(String{std::make_shared<const std::string>(text)});
  }

  // Stops before the name of the tag that ends it.
  Node Block(Words ends) {
    const Level level(depth_);
    Node block = Make(kBlock, "");
    while (Peek().kind != Token::kEnd) {
      if (Peek().kind == Token::kText) {
        Adopt(block, Text(tokens_[at_++].text));
      } else if (Accept("{{")) {
        Adopt(block, Tuple(&Parser::Expression));
        Expect("}}");
      } else {
        Expect("{%");
        if (Sees(ends)) return block;
        Adopt(block, Statement());
        Expect("%}");
      }
    }
    if (ends.size() > 0) Unexpected(*ends.begin());
    return block;
  }

  Node Body(Words ends) {
    Expect("%}");
    return Block(ends);
  }

  // A body that `break` cannot leave.
  Node ClosedBody(std::string_view end) {
    const int loops = std::exchange(loops_, 0);
    Node body = Body({end});
    loops_ = loops;
    Expect(end);
    return body;
  }

  Node Statement() {
    if (Accept("if")) return If();
    if (Accept("for")) return For();
    if (Accept("set")) return Set();
    if (Accept("macro")) return Macro();
    // It marks the assistant's words, for training.
    if (Accept("generation")) return Make(kCapture, "", ClosedBody("endgeneration"));
    const std::string& name = Name();
    if ((name == "break" || name == "continue") && loops_ > 0)
      return Make(name == "break" ? kBreak : kContinue, "");
    if (name.starts_with("e") ? name != "extends" : name == "break" || name == "continue")
      Fail(InvalidArgument("the tag ", name, " is out of place"));
    Refuse("the tag ", name);
  }

  Node If() {
    Node node = Make(kIf, "");
    do {
      Adopt(node, Or());
      Adopt(node, Body({"endif", "elif", "else"}));
    } while (Accept("elif"));
    if (Accept("else")) {
      Adopt(node, Literal(true));
      Adopt(node, Body({"endif"}));
    }
    Expect("endif");
    return node;
  }

  Node For() {
    Node node = Make(kFor, "", Tuple(&Parser::Target));
    Expect("in");
    Adopt(node, Tuple(&Parser::Or));
    Adopt(node, Accept("if") ? Expression() : Literal(true));
    if (Sees({"recursive"})) Refuse("a recursive loop");
    ++loops_;
    Adopt(node, Body({"endfor", "else"}));
    --loops_;
    Adopt(node, Accept("else") ? Body({"endfor"}) : Make(kBlock, ""));
    Expect("endfor");
    return node;
  }

  Node Set() {
    Node target = Tuple(&Parser::Target);
    if (target.kind == kVariable && Accept("."))
      target = Make(kAttribute, Name(), std::move(target));
    Node node = Make(kSet, "", std::move(target));
    Adopt(node,
          Accept("=") ? Tuple(&Parser::Expression) : Make(kCapture, "", ClosedBody("endset")));
    return node;
  }

  Node Macro() {
    Node node = Make(kMacro, Name());
    Expect("(");
    Separated(")", [&] {
      const std::string& name = Name();
      Adopt(node, Make(kKeyword, name, Accept("=") ? Expression() : Literal({})));
    });
    Adopt(node, ClosedBody("endmacro"));
    return node;
  }

  Node Target() {
    const Level level(depth_);
    if (!Accept("(")) return Make(kVariable, Name());
    Node inner = Tuple(&Parser::Target);
    Expect(")");
    return inner;
  }

  // One item, or several with commas.
  Node Tuple(Node (Parser::*item)()) {
    Node first = (this->*item)();
    if (!Sees({","})) return first;
    Node tuple = Make(kTuple, "", std::move(first));
    while (Accept(",") && !Sees({")", "}}", "%}"})) Adopt(tuple, (this->*item)());
    return tuple;
  }

  template <typename Item>
  void Separated(std::string_view closing, const Item& item) {
    while (!Accept(closing)) {
      item();
      if (!Sees({closing})) Expect(",");
    }
  }

  Node Expression() {
    const Level level(depth_);
    Node node = Or();
    while (Accept("if")) {
      node = Make(kConditional, "", std::move(node), Or());
      Adopt(node, Accept("else") ? Expression() : Literal({}));
    }
    return node;
  }

  Node Chain(Node::Kind kind, Words operators, Node (Parser::*operand)()) {
    Node node = (this->*operand)();
    while (Sees(operators)) {
      const std::string& op = tokens_[at_++].text;
      node = Make(kind, op, std::move(node), (this->*operand)());
    }
    return node;
  }

  Node Or() { return Chain(kLogic, {"or"}, &Parser::And); }
  Node And() { return Chain(kLogic, {"and"}, &Parser::Not); }
  Node Sum() { return Chain(kArithmetic, {"+", "-"}, &Parser::Concatenation); }
  Node Concatenation() { return Chain(kArithmetic, {"~"}, &Parser::Product); }
  Node Product() { return Chain(kArithmetic, {"*", "/", "//", "%"}, &Parser::Filtered); }

  Node Not() {
    if (!Accept("not")) return Comparison();
    const Level level(depth_);
    return Make(kNot, "", Not());
  }

  bool SeesComparison() const {
    return Sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (Sees({"not"}) && Sees({"in"}, 1));
  }

  Node Comparison() {
    Node node = Sum();
    if (!SeesComparison()) return node;
    node = Make(kComparison, "", std::move(node));
    while (SeesComparison()) {
      const std::string op = Accept("not") ? "not in" : Peek().text;
      ++at_;
      Adopt(node, Make(kKeyword, op, Sum()));
    }
    return node;
  }

  Node Filtered() {
    Node node = Signed();
    while (Sees({"|", "is"})) {
      const bool is_test = tokens_[at_++].text == "is";
      const bool is_negated = is_test && Accept("not");
      node = Make(is_test ? kTest : kFilter, Name(), std::move(node));
      // A test's one argument needs no parentheses.
      const bool sees_operand =
          Peek().kind == Token::kSymbol ? Sees({"[", "{"}) : !Sees({"else", "or", "and"});
      if (Accept("(")) {
        Arguments(node);
      } else if (is_test && sees_operand) {
        Adopt(node, Postfix());
      }
      if (is_negated) node = Make(kNot, "", std::move(node));
    }
    if (Sees({"**"})) Refuse("the operator **");
    return node;
  }

  Node Signed() {
    if (!Sees({"-", "+"})) return Postfix();
    const Level level(depth_);
    const std::string& op = tokens_[at_++].text;
    return Make(kArithmetic, op, Literal(int64_t{0}), Signed());
  }

  void Arguments(Node& call) {
    Separated(")", [&] {
      if (Sees({"*", "**"})) Refuse("unpacking arguments");
      if (!Sees({"="}, 1)) return Adopt(call, Expression());
      const std::string& name = Name();
      Expect("=");
      Adopt(call, Make(kKeyword, name, Expression()));
    });
  }

  Node Postfix() {
    Node node = Primary();
    while (true) {
      if (Accept(".")) {
        node = Peek().kind == Token::kNumber ? Make(kItem, "", std::move(node), Primary())
                                             : Make(kAttribute, Name(), std::move(node));
      } else if (Accept("[")) {
        node = Subscript(std::move(node));
      } else if (Accept("(")) {
        node = Make(kCall, "", std::move(node));
        Arguments(node);
      } else {
        return node;
      }
    }
  }

  Node Subscript(Node object) {
    const auto bound = [&] { return Sees({":", "]"}) ? Literal(None()) : Expression(); };
    Node node = Make(kItem, "", std::move(object), bound());
    if (Accept(":")) {
      node.kind = kSlice;
      Adopt(node, bound());
      Adopt(node, Accept(":") ? bound() : Literal(None()));
    }
    Expect("]");
    return node;
  }

  Node Primary() {
    if (Peek().kind == Token::kName) return Word(Name());
    if (Peek().kind == Token::kNumber) return Number(tokens_[at_++].text);
    if (Peek().kind == Token::kString) {
      std::string text;
      while (Peek().kind == Token::kString) text += tokens_[at_++].text;
      return Text(text);
    }
    Node node = Make(Sees({"["}) ? kList : Sees({"{"}) ? kDict : kTuple, "");
    if (Accept("[")) {
      Separated("]", [&] { Adopt(node, Expression()); });
    } else if (Accept("{")) {
      Separated("}", [&] {
        Adopt(node, Expression());
        Expect(":");
        Adopt(node, Expression());
      });
    } else if (Accept("(")) {
      if (!Sees({")"})) node = Tuple(&Parser::Expression);
      Expect(")");
    } else {
      Unexpected("an expression");
    }
    return node;
  }

  Node Word(std::string_view word) const {
    if (word == "true" || word == "True") return Literal(true);
    if (word == "false" || word == "False") return Literal(false);
    return word == "none" || word == "None" ? Literal(None()) : Make(kVariable, word);
  }

  Node Number(std::string_view text) const {
    if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Literal(integer);
    double number = 0;
    if (text.find_first_of(".eE") == text.npos || !absl::SimpleAtod(text, &number))
      Refuse("an integer of more than 63 bits");
    return Literal(number);
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  int loops_ = 0;
};

}  // namespace

Node Parse(std::string_view source) {
  Parser parser(source);
  try {
    return parser.Template();
  } catch (const StatusError& error) {
    Fail(error.status().WithContext(absl::StrCat("line ", parser.line())));
  }
}

}  // namespace runnel::text::jinja
