#pragma once

#include "analysis/summary.hpp"
#include "recording/recording.hpp"

namespace jobmeter {

/// What electricity costs, if the user has said.
struct Tariff {
  Figure grams_co2_per_kwh;
  Figure price_per_kwh;
};

Summary summarize(const Recording& recording, const Tariff& tariff = {});

}  // namespace jobmeter
