// The parts of the table of op cases, one for each *_cases.cpp, and the helpers that they share.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "kernels/verify/op_cases.hpp"
#include "kernels/verify/operand_maker.hpp"

namespace fedbench {

using CaseList = std::vector<OpCase>;

void add_product_cases(CaseList& cases);
void add_channelwise_cases(CaseList& cases);
void add_gate_cases(CaseList& cases);
void add_uplink_cases(CaseList& cases);
void add_pooling_cases(CaseList& cases);
void add_feeding_cases(CaseList& cases);
void add_flat_cases(CaseList& cases);
void add_server_cases(CaseList& cases);
void add_mlp_cases(CaseList& cases);
void add_survey_cases(CaseList& cases);

/// Each of these is case_like for the ops of one part, and returns nullopt for any other op.
std::optional<OpCase> product_case_like(const Op& op);
std::optional<OpCase> channelwise_case_like(const Op& op);
std::optional<OpCase> gate_case_like(const Op& op);
std::optional<OpCase> pooling_case_like(const Op& op);
std::optional<OpCase> feeding_case_like(const Op& op);
std::optional<OpCase> flat_case_like(const Op& op);

/// Returns like(op) if the op is one of `Types`, and else nullopt.
template <class... Types, class Like>
std::optional<OpCase> case_if(const Op& op, Like like) {
  std::optional<OpCase> found;
  ((std::holds_alternative<Types>(op) ? void(found = like(std::get<Types>(op))) : void()), ...);
  return found;
}

/// These give parts of a case's name, such as "16x56x56x64".
std::string text_of(const Shape& shape);
/// "_3x3_stride2_pad1x1"
std::string text_of(const Window& window);
Addend addend_of(const View& addend, const View& result);
/// "", "_addend" or "_aliased"
std::string_view text_of(Addend addend);

/// "", "_relu" or "_relu6"
std::string_view text_of(Activation activation);

struct NamedView {
  const char* name;  ///< The operand's name in the case's OperandMaker.
  View view;
};
/// A benchmark case named OP/SHAPE + `traits`. A strided view adds its name and stride, as "_x256".
OpCase shaped_case(const Op& op, const Shape& shape, std::string_view traits,
                   std::initializer_list<NamedView> views, std::function<Op(OperandMaker&)> make);

using MakeWithViews = std::function<Op(OperandMaker&, const Shape&)>;

enum class Timed : bool { no, yes };

/// Adds NAME_c8, NAME_c24_sliced and so on: the op on every test shape and layout that `window`
/// fits into, and if it is timed, on the large shapes as well.
void add_on_every_shape(CaseList& cases, std::string_view name, const MakeWithViews& make,
                        Timed timed = Timed::no, const Window& window = {});

inline constexpr int kShortSpan = 1016;
/// Adds NAME8, NAME1016 and so on: an op on flat spans of every test length, and if it is timed, of
/// a large model's too.
void add_at_every_length(CaseList& cases, std::string_view name,
                         const std::function<Op(OperandMaker&, int)>& make,
                         Timed timed = Timed::yes);

struct AddendVariant {
  std::string_view name;
  Addend addend;
  Timed timed;
};
inline constexpr std::array<AddendVariant, 3> kAddendVariants{{
    {"plain", Addend::none, Timed::yes},
    {"addend", Addend::separate, Timed::no},
    {"aliased", Addend::aliased, Timed::no},
}};

}  // namespace fedbench
