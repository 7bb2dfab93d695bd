#include "cc/gradients/cases/cases.h"

namespace runnel::test {
namespace {

using Cases = std::vector<GradientCase>;

GradientCase Moved(GradientCase each, double by) {
  each.build = [build = each.build, by](S s, Outputs x) {
    x.back() = x.back() + by;
    return build(s, x);
  };
  return each;
}

void AddElementwise(Cases& cases) {
  for (const char* op :
       {"Asinh",   "Atan", "Cos",    "Cosh", "Digamma", "Erf", "Erfc",       "Exp",
        "Expm1",   "Inv",  "Lgamma", "Log",  "Log1p",   "Neg", "Reciprocal", "Rsqrt",
        "Sigmoid", "Sin",  "Sinh",   "Sqrt", "Square",  "Tanh"}) {
    cases.push_back(OpCase(op, {{2, 3}}));
  }
  for (const char* op : {"Abs", "Acos", "Asin", "Atanh", "Elu", "LeakyRelu", "Relu", "Selu", "Sign",
                         "Softplus", "Softsign", "Tan"}) {
    cases.push_back(Moved(OpCase(op, {{9}}), -1));
  }
  cases.push_back(Moved(OpCase("Acosh", {{3}}), 1));
  cases.push_back(
      {"_Dequantize",
       {{3}},
       [](S s, X x) {
         const Output values = ops::Cast(s, {{1, -7, 3}, {0, 5, 9}}, DType::kInt8);
         return Joined(
             s, {s.Call("_Dequantize", {values, ops::Cast(s, x[0], DType::kFloat), int8_t{2}})
                     .output(0)});
       },
       GradientCase::kInFloat});
  cases.push_back(Moved(OpCase("Relu6", {{9}}), 5));
  cases.push_back(Moved(OpCase("Digamma", {{1}}), -2.2));
  for (const char* op :
       {"Add", "AddV2", "Atan2", "Div", "DivNoNan", "FloorMod", "Maximum", "Minimum", "Mul",
        "MulNoNan", "Pow", "RealDiv", "SquaredDifference", "Sub", "Xdivy", "Xlog1py", "Xlogy"}) {
    cases.push_back(OpCase(op, {{2, 1, 3}, {4, 1}}));
  }
  for (const char* op :
       {"EluGrad", "LeakyReluGrad", "ReciprocalGrad", "Relu6Grad", "ReluGrad", "RsqrtGrad",
        "SeluGrad", "SigmoidGrad", "SoftplusGrad", "SoftsignGrad", "SqrtGrad", "TanhGrad"}) {
    cases.push_back(Moved(OpCase(op, {{7}, {7}}), -1));
  }
  cases.push_back({"AddN", {{2}, {2}}, [](S s, X x) { return ops::AddN(s, {x[0], x[1], x[0]}); }});
  cases.push_back({"Select", {{2, 3}, {2, 3}}, [](S s, X x) {
                     return ops::Select(s, {true, false}, x[0], x[1]);
                   }});
  cases.push_back({"SelectV2", {{2, 3}, {}}, [](S s, X x) {
                     return ops::SelectV2(s, {true, false, true}, x[0], x[1]);
                   }});
  cases.push_back({"ClipByValue", {{12}, {}, {}}, [](S s, X x) {
                     return ops::ClipByValue(s, x[0], 0.7 + x[1] / 9, 1.1 + x[2] / 9);
                   }});
}

void AddReductions(Cases& cases) {
  for (const char* op : {"EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum"}) {
    cases.push_back(OpCase(op, {{2, 3, 2}}, {Input({0, -1})}));
    cases.push_back(OpCase(op, {{2, 3}}, {int64_t{1}}, {{"keep_dims", true}}));
    cases.push_back(OpCase(op, {{}}, {Input()}));
  }
  for (const char* op : {"Cumprod", "Cumsum"}) {
    for (int flags = 0; flags < 4; ++flags)
      cases.push_back(
          OpCase(op, {{2, 4}}, {-1}, {{"exclusive", flags % 2 == 1}, {"reverse", flags > 1}}));
  }
  for (const std::string kind : {"Sum", "Max", "Min", "Prod"}) {
    cases.push_back(OpCase("Segment" + kind, {{4, 2}}, {Input({0, 0, 2, 2})}));
    cases.push_back(OpCase("UnsortedSegment" + kind, {{2, 2, 2}}, {Input({{1, -1}, {0, 1}}), 2}));
  }
  cases.push_back(OpCase("SegmentMean", {{4, 2}}, {Input({0, 0, 0, 2})}));
  cases.push_back(OpCase("SegmentSumV2", {{3, 2}}, {Input({0, 0, 2}), 4}));
  for (const std::string kind : {"Sum", "Mean", "SqrtN"}) {
    const Input rows = {2, 0, 2}, segments = {0, 0, 1};
    cases.push_back(OpCase("SparseSegment" + kind, {{4, 2}}, {rows, segments}));
    cases.push_back(
        OpCase("SparseSegment" + kind + "WithNumSegments", {{4, 2}}, {rows, segments, 3}));
    cases.push_back(OpCase("SparseSegment" + kind + "Grad", {{2, 2}}, {rows, segments, 4}));
  }
}

GradientCase Einsum(const char* equation, const std::vector<Shape>& shapes) {
  return {"Einsum", shapes, [=](S s, X x) { return ops::Einsum(s, x, equation); }};
}

void AddProducts(Cases& cases) {
  for (int flags = 0; flags < 4; ++flags) {
    const bool a = flags % 2 == 1, b = flags > 1;
    const Shape right = b ? Shape{4, 3} : Shape{3, 4};
    const Attrs adjoints = {{"adj_x", a}, {"adj_y", b}};
    cases.push_back(OpCase("MatMul", {a ? Shape{3, 2} : Shape{2, 3}, right}, {},
                           {{"transpose_a", a}, {"transpose_b", b}}));
    cases.push_back(
        OpCase("BatchMatMulV2", {a ? Shape{2, 3, 2} : Shape{2, 2, 3}, right}, {}, adjoints));
    cases.push_back(OpCase("BatchMatMulV2", {{2, 1, 2, 2}, {3, 2, 2}}, {}, adjoints));
    cases.push_back({"SparseTensorDenseMatMul", {{3}, right}, [=](S s, X x) {
                       return ops::SparseTensorDenseMatMul(s, {{0, 1}, {1, 0}, {2, 1}}, x[0],
                                                           {3, 3}, x[1],
                                                           {.adjoint_a = a, .adjoint_b = b});
                     }});
  }
  cases.push_back(OpCase("BatchMatMul", {{2, 2, 3}, {2, 3, 1}}));
  cases.push_back(OpCase("BatchMatMulV3", {{2, 2, 3}, {3, 1}}, {}, {{"Tout", DType::kDouble}}));
  cases.insert(cases.end(),
               {Einsum("abc,cd->bad", {{2, 1, 3}, {3, 2}}), Einsum("ab,cb->b", {{2, 3}, {2, 3}}),
                Einsum("iij->j", {{2, 2, 3}}), Einsum("ii->", {{3, 3}}), Einsum("i->ii", {{3}}),
                Einsum("...a,ab->...b", {{2, 2, 3}, {3, 2}}),
                Einsum("a...b,...bc->c...", {{2, 2, 1, 3}, {2, 3, 2}})});
}

// The op on a matrix that is far from singular.
GradientCase Regular(GradientCase each) {
  each.build = [build = each.build](S s, Outputs x) {
    x[0] = x[0] + Input({{4, 0, 0}, {0, 5, 0}, {0, 0, 6}});
    return build(s, x);
  };
  return each;
}

void AddLinearAlgebra(Cases& cases) {
  const Shape square = {2, 3, 3};
  for (const bool adjoint : {false, true}) {
    cases.push_back(Regular(OpCase("MatrixInverse", {square}, {}, {{"adjoint", adjoint}})));
    cases.push_back(
        Regular(OpCase("MatrixSolve", {square, {2, 3, 2}}, {}, {{"adjoint", adjoint}})));
    for (const bool lower : {false, true})
      cases.push_back(Regular(OpCase("MatrixTriangularSolve", {square, {2, 3, 1}}, {},
                                     {{"adjoint", adjoint}, {"lower", lower}})));
  }
  cases.insert(cases.end(),
               {Regular(OpCase("MatrixDeterminant", {square})),
                Regular(OpCase("LogMatrixDeterminant", {square})),
                Regular({"Cholesky",
                         {square},
                         [](S s, X x) {
                           return ops::Cholesky(s, x[0] + ops::Transpose(s, x[0], {0, 2, 1}));
                         }}),
                OpCase("Diag", {{3}}), OpCase("DiagPart", {{2, 2}}),
                OpCase("MatrixBandPart", {square}, {1, 0}),
                OpCase("MatrixDiagV3", {{2, 2, 3}}, {Input({0, 1}), -1, -1, 7}),
                OpCase("MatrixDiagPartV3", {square}, {Input({-1, 1}), 7}),
                OpCase("MatrixSetDiagV3", {square, {2, 2}}, {1}),
                OpCase("MatrixDiagV2", {{2, 3}}, {Input({0, 1}), -1, -1, 7}),
                OpCase("MatrixDiagPartV2", {{3, 3}}, {Input({-1, 1}), 7}),
                OpCase("MatrixSetDiagV2", {{3, 3}, {2}}, {1}), OpCase("MatrixDiag", {{2, 2}}),
                OpCase("MatrixDiagPart", {{2, 3}}), OpCase("MatrixSetDiag", {{2, 3}, {2}})});
}

}  // namespace

Cases MathCases() {
  Cases cases;
  for (const auto add : {AddElementwise, AddReductions, AddProducts, AddLinearAlgebra}) add(cases);
  return cases;
}

}  // namespace runnel::test
