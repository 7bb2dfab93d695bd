#include "cc/gradients/cases/cases.h"

namespace runnel::test {
namespace {

constexpr DType kComplex = DType::kComplex128;

// `build` takes a complex value of each shape, and gives a complex or a real one.
GradientCase OfComplex(const std::string& name, const std::vector<Shape>& shapes,
                       const std::function<Output(S, X)>& build) {
  std::vector<Shape> parts;
  for (const Shape& shape : shapes) parts.insert(parts.end(), 2, shape);
  return {name, parts, [build](S s, X x) {
            Outputs z;
            for (size_t i = 0; i < x.size(); i += 2)
              z.push_back(ops::Complex(s, x[i], x[i + 1], {.tout = kComplex}));
            Output y = build(s, z);
            if (y.dtype() != kComplex) return y;
            return Joined(s, {ops::Real(s, y, {.tout = DType::kDouble}),
                              ops::Imag(s, y, {.tout = DType::kDouble})});
          }};
}

GradientCase ComplexOp(const std::string& op, const Shape& shape, const Attrs& attrs = {}) {
  return OfComplex(op, {shape}, [=](S s, X z) { return s.Call(op, {z[0]}, attrs).output(0); });
}

void AddRealTransforms(std::vector<GradientCase>& cases, const std::string& suffix,
                       const Shape& shape, const std::vector<int32_t>& lengths) {
  cases.push_back(OfComplex("RFFT" + suffix, {shape}, [=](S s, X z) {
    const Output x = ops::Cast(s, z[0], DType::kDouble);
    return s.Call("RFFT" + suffix, {x, lengths}, {{"Tcomplex", kComplex}}).output(0);
  }));
  cases.push_back(OfComplex("IRFFT" + suffix, {shape}, [=](S s, X z) {
    return s.Call("IRFFT" + suffix, {z[0], lengths}, {{"Treal", DType::kDouble}}).output(0);
  }));
}

}  // namespace

std::vector<GradientCase> SignalCases() {
  std::vector<GradientCase> cases = {
      {"ComplexBroadcasts",
       {{2, 1}, {3}},
       [](S s, X x) {
         return ops::Angle(s, ops::Complex(s, x[0], x[1], {.tout = kComplex}),
                           {.tout = DType::kDouble});
       }},
      ComplexOp("ComplexAbs", {3}, {{"Tout", DType::kDouble}}),
      OfComplex("ComplexArithmetic", {{2, 1}, {3}},
                [](S, X z) { return (z[0] * z[1] - 2) / (z[1] + z[0]); }),
      OfComplex("ComplexSums", {{2, 3}},
                [](S s, X z) { return ops::Sum(s, z[0], 0) * ops::Mean(s, z[0], {0, 1}); }),
      OfComplex("ComplexMoves", {{2, 3}}, [](S s, X z) {
        return ops::ConcatV2(s, {ops::Transpose(s, z[0], {1, 0})[1], z[0][0]}, 0);
      })};
  for (const char* op : {"Conj", "Exp", "Neg", "Square", "FFT", "IFFT", "FFT2D", "IFFT2D"})
    cases.push_back(ComplexOp(op, {2, 3}));
  for (const char* op : {"FFT3D", "IFFT3D"}) cases.push_back(ComplexOp(op, {2, 2, 2}));
  for (const int32_t length : {1, 2, 4, 7}) AddRealTransforms(cases, "", {2, 3}, {length});
  AddRealTransforms(cases, "2D", {3, 3}, {2, 4});
  AddRealTransforms(cases, "3D", {2, 2, 2}, {3, 2, 2});
  cases.push_back(OpCase("AudioSpectrogram", {{9, 2}}, {}, {{"window_size", 5}, {"stride", 3}},
                         GradientCase::kInFloat));
  return cases;
}

}  // namespace runnel::test
