// `Estimator` for Python. After a call has raised, the object must be dropped.
#include "estimator_binding.h"

#include <pybind11/stl.h>

#include "estimator.h"
#include "interruptible.h"

namespace py = pybind11;

namespace tw::decoding {
namespace {

template <typename Work>
auto without_gil(Work work) {
  return interruptibly([&] {
    const py::gil_scoped_release released;
    return work();
  });
}

void feed_text(Estimator& self, const py::bytes& lines) {
  if (!self.counter.orders.empty()) throw std::logic_error("the text has ended");
  const std::string_view bytes = lines;
  without_gil([&] { self.counter.text.feed(bytes); });
}

uint64_t count_next_order(Estimator& self) {
  without_gil([&] { self.counter.count_next_order(); });
  return self.counter.orders.back().kept;
}

void fill_table(Estimator& self, uint64_t slots, uint64_t first_slot, const py::buffer& part) {
  const py::buffer_info info = part.request(true);
  if (info.ndim != 1 || info.itemsize != 1 || info.strides[0] != 1) throw py::type_error("expected contiguous bytes");
  without_gil([&] { self.table.value().fill(slots, first_slot, static_cast<char*>(info.ptr), info.size); });
}

}  // namespace

void define_estimator(py::module_& module) {
  py::class_<Estimator>(module, "Estimator", py::module_local())
      .def(py::init<std::vector<uint64_t>>())
      .def("feed", feed_text)
      .def_property_readonly("words", [](const Estimator& self) { return self.counter.text.words; })
      .def_property_readonly("sentences", [](const Estimator& self) { return self.counter.text.sentences; })
      .def("bytes_needed", [](const Estimator& self) { return self.counter.bytes_needed(); })
      .def("count_next_order", count_next_order)
      .def("select_next_order",
           [](Estimator& self, bool as_table) { return without_gil([&] { return self.select_next_order(as_table); }); })
      .def("arpa_lines",
           [](Estimator& self) { return py::bytes(without_gil([&] { return self.arpa.value().lines(); })); })
      .def("fill_table", fill_table)
      .def("kept_words", [](const Estimator& self) { return py::bytes(self.kept_words()); });
}

}  // namespace tw::decoding
