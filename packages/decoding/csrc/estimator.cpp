#include "estimator.h"

#include <stdexcept>

namespace tw::decoding {

bool Estimator::select_next_order(bool as_table) {
  if (!counter.is_done() || selected_order_ == counter.order() || (selected_order_ && as_table != table.has_value())) {
    throw std::logic_error("there is no such order to select");
  }
  const size_t n = ++selected_order_;
  if (n == 1) {
    for (const CountedOrder& order : counter.orders) discounts_.push_back(estimate_discounts(order));
    interpolate(counter.orders, 1, discounts_[0]);
  }
  arpa.reset();
  table.reset();
  LargeVector<float>().swap(backoffs_);
  if (n < counter.order()) backoffs_ = interpolate(counter.orders, n + 1, discounts_[n]);
  const float* const backoffs = n < counter.order() ? backoffs_.data() : nullptr;
  if (as_table) {
    table.emplace(counter, n, backoffs);
  } else {
    arpa.emplace(counter, n, backoffs);
  }
  return discounts_[n - 1].are_fixed;
}

std::string Estimator::kept_words() const {
  const CountedOrder& order = counter.orders.at(0);
  std::string words;
  for (uint32_t word = 0; word < order.is_kept.size(); ++word) {
    if (order.is_kept[word]) words.append(counter.text.word(word)).push_back('\n');
  }
  return words;
}

}  // namespace tw::decoding
