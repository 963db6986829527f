#include "suites/ensemble/worst_case.hpp"

#include <algorithm>
#include <cmath>

namespace fedbench::ensemble {

std::vector<WorstCase::Growth> WorstCase::growth_of(const Design& design) {
  // Without max_members an ensemble can grow exponentially. No run gets further than this.
  constexpr double kMaxMembers = 1e12;
  const Options& options = design.options;
  const auto models = static_cast<double>(options.models.size());
  const auto share = static_cast<double>(design.members_per_slot);
  // The members of a hospital's two kept models.
  double newer = 1;
  double older = models < kKeptModels ? 0 : 1;
  std::vector<Growth> growth;
  for (int left = options.max_rounds; left > 0; --left) {
    const double voters = std::min(design.plan.clients * (newer + older), kMaxMembers);
    const double members = options.average ? std::min(voters, models) : voters;
    if (!growth.empty() && growth.back().voters == voters && left > 1) {
      growth.back().rounds += left - 1;
      left = 2;
      continue;
    }
    growth.push_back({voters, members});
    if (older > 0) older = newer;
    newer = share > 0 ? std::min(members, share) : members;
  }
  return growth;
}

WorstCase::WorstCase(const Design& design, Executor& executor)
    : design_(design),
      executor_(executor),
      growth_(growth_of(design)),
      trainer_(design.plan, 0,
               std::max((design.plan.clients + 1.0) * std::ssize(design.plan.models),
                        design.plan.clients * most_tuned().members),
               executor) {
  declare_needs();
}

void WorstCase::step() {
  std::vector<Member> starts = architectures();
  double members = 1.0 * std::ssize(starts);
  if (step_ > 0) {
    executor_.repeat(growth_[step_ - 1].rounds);
    members = growth_[step_ - 1].members;
    starts = stand_ins(members);
  }
  std::vector<TrainingJob> jobs = design_.jobs(starts, round(), {});
  for (TrainingJob& job : jobs) job.copies = members / static_cast<double>(starts.size());
  trainer_.train(jobs);

  const Growth& growth = growth_[step_++];
  executor_.repeat(growth.rounds);
  const std::vector<Member> global = stand_ins(growth.members);
  trainer_.expect_predictions(global, design_.sites.all.test,
                              growth.members / static_cast<double>(global.size()));
}

std::vector<Member> WorstCase::architectures() const {
  std::vector<Member> all(design_.plan.models.size());
  for (int model = 0; Member & member : all) member.model = model++;
  return all;
}

std::vector<Member> WorstCase::stand_ins(double members) const {
  // A stage with more jobs than this is placed as so many groups of them.
  constexpr double kMaxPlacedJobs = 1e4;
  const EnsemblePlan& plan = design_.plan;
  std::vector<Member> some = architectures();
  std::ranges::sort(some, std::greater(), [&](const Member& one) {
    return plan.models[one.model].cost->flops.per_image;
  });
  if (!design_.options.average) some.resize(1);
  some.resize(std::clamp<std::size_t>(kMaxPlacedJobs / plan.clients, 1, members),
              Member(some.front()));
  return some;
}

void WorstCase::declare_needs() const {
  const EnsemblePlan& plan = design_.plan;
  const Options& options = design_.options;
  double starts = 0;
  double largest = 0;
  double smallest = HUGE_VAL;
  for (const FederatedModel& model : plan.models) {
    starts += model.weight_bytes();
    largest = std::max(largest, model.weight_bytes());
    smallest = std::min(smallest, 1.0 * model.graph.parameter_count() * sizeof(float));
  }
  // A rank may hold every start or voter, and its even share of a round's new members, and one
  // more.
  const double ranks = executor_.ranks();
  const double first = starts * (1 + (plan.clients + 1) / ranks);
  const double later =
      largest * (most_tuned().voters + plan.clients * most_tuned().members / ranks);
  const double members = (options.average ? starts : 0) + std::max(first, later) + largest;
  const auto budget = static_cast<double>(options.member_bytes);
  const std::string fewer = "lower max_members, clients or model.width";
  executor_.need(
      {Store::host, "members", "lower run.member_memory_mib", std::min(members, budget)});
  if (members > budget) {
    executor_.need({Store::scratch, "members that do not fit run.member_memory_mib",
                    fewer + ", or give another --scratch", members - budget});
  }
  // A worker holds a paused job's four models while it writes a member. Four may move at once.
  executor_.need({Store::host, "models in transit", "lower model.width",
                  largest * (6 * executor_.workers().size() + 4)});
  if (options.average)
    executor_.need({Store::device, "averaging", "lower model.width", 7 * largest});

  const double models = 1.0 * std::ssize(plan.models);
  const double classes = 1.0 * std::ssize(plan.dataset.classes);
  const double tested = plan.images_in(design_.sites.all.test);
  const double predictions = (2 * growth_.back().voters + models + most_tuned().members) *
                             (tested + plan.images_in(design_.sites.all.selection)) * classes *
                             sizeof(float);
  executor_.need({Store::host, "the members' predictions", fewer, 3 * predictions});
  const double rows = (plan.clients + 1) * (2 * models + 6.0 * options.max_rounds);
  executor_.need(table_need(rows * (24 + 3 * classes) + tested * (models + 3) * (8 + classes),
                            "use fewer test images"));
  executor_.need(final_weights_need(growth_.back().members * largest, smallest, fewer));
}

}  // namespace fedbench::ensemble
