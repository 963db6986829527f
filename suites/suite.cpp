#include "suites/suite.hpp"

#include <cmath>

namespace fedbench {

void RunContext::reach(std::string_view method, std::string_view split, int round,
                       double accuracy) const {
  if (std::isnan(accuracy)) return;
  Table& table = record.measurements["milestones"];
  if (table.rows() > 0 && accuracy <= table.reals("accuracy").back()) return;
  table.append({{"seconds", seconds_so_far()},
                {"accuracy", accuracy},
                {"method", method},
                {"split", split},
                {"round", round}});
}

}  // namespace fedbench
