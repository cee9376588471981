// Lets Ctrl-C stop a loop whose steps are too short for each to read the clock.
#pragma once

#include "common/cpu/interrupt.h"

namespace tw::decoding {

class Polling {
 public:
  // Throws `Interrupted`.
  void step() {
    if (++steps_ % 1024 == 0) throw_if_interrupted();
  }

 private:
  uint32_t steps_ = 0;
};

}  // namespace tw::decoding
