// The compiled classes. Each has a twin in Python that takes the same calls.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "arpa.h"
#include "estimator_binding.h"
#include "interruptible.h"
#include "lattice.h"
#include "search.h"

namespace py = pybind11;

namespace tw::decoding {
namespace {

// Its owner must outlive the view.
std::string_view view(py::handle owner, bool writable = false) {
  const py::buffer_info info = owner.cast<py::buffer>().request(writable);
  if (info.ndim != 1 || info.itemsize != 1 || info.strides[0] != 1) throw py::type_error("expected contiguous bytes");
  return {static_cast<const char*>(info.ptr), static_cast<size_t>(info.size)};
}

std::vector<Table> tables_of(const py::tuple& buffers, bool writable) {
  std::vector<std::string_view> views;
  for (py::handle buffer : buffers) views.push_back(view(buffer, writable));
  return as_tables(views);
}

// Each line must end with a line feed.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t end; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    lines.push_back(text.substr(0, end));
  }
  return lines;
}

// Byte pieces can spell invalid UTF-8.
py::str as_text(const std::string& bytes) {
  PyObject* const text = PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "replace");
  if (!text) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

// Calls a `NumberedModel`.
class PythonLanguage final : public Language {
 public:
  explicit PythonLanguage(py::object model) : model_(std::move(model)) {}

  History start() override { return {call<uint64_t>("start")}; }

  double score(History& history, uint32_t word, const std::string& text) override {
    using Result = std::pair<uint64_t, double>;
    const py::gil_scoped_acquire gil;
    const auto [next, score] = word == kNone ? call<Result>("score", history.identity, as_text(text))
                                             : call<Result>("score", history.identity, word);
    history.identity = next;
    return score;
  }

  double finish(History history) override { return call<double>("finish", history.identity); }

  void keep_only(const std::vector<History*>& histories) override {
    std::vector<uint64_t> numbers;
    for (const History* history : histories) numbers.push_back(history->identity);
    const py::gil_scoped_acquire gil;
    model_.attr("keep_only")(numbers);
  }

 private:
  template <typename Result, typename... Arguments>
  Result call(const char* method, const Arguments&... arguments) {
    const py::gil_scoped_acquire gil;
    return model_.attr(method)(arguments...).template cast<Result>();
  }

  py::object model_;
};

template <typename Value>
Value field(py::handle object, const char* name) {
  return object.attr(name).cast<Value>();
}

Prepared prepare(py::handle lexicon, py::handle given) {
  Options options;
  options.blank = field<uint32_t>(given, "blank");
  options.beam_width = field<size_t>(given, "beam_width");
  options.margin = field<double>(given, "margin");
  options.weight = field<double>(given, "weight");
  options.beta = field<double>(given, "beta");
  options.unknown_score = field<double>(lexicon, "unknown_score");
  options.unknown_penalty = field<double>(given, "unknown_penalty");
  options.letter_penalty = field<double>(given, "letter_penalty");
  options.score_boundary = field<bool>(given, "score_boundary");
  options.by_character = field<bool>(lexicon, "by_character");
  options.by_label = field<bool>(given, "by_label");
  std::vector<Piece> pieces;
  using Pieces = std::vector<std::tuple<std::string, std::string, bool>>;
  for (auto& [text, folded, opens] : field<Pieces>(lexicon, "pieces")) {
    pieces.push_back({text, folded, opens});
  }
  const py::bytes words = lexicon.attr("words"), spellings = lexicon.attr("spellings");
  std::vector<uint64_t> keys;
  Polling polling;
  for (const std::string_view word : lines_of(words)) {
    polling.step();
    keys.push_back(word_key(std::string(word)));
  }
  const auto strings = lines_of(spellings);
  const auto scores = field<std::vector<float>>(lexicon, "scores");
  if (options.blank >= pieces.size() || !options.beam_width || strings.size() != scores.size()) {
    throw std::invalid_argument("the lexicon and the options disagree");
  }
  const auto phrases = field<std::vector<std::string>>(lexicon, "phrases");
  Hotwords hotwords(phrases, field<std::vector<double>>(lexicon, "bonuses"));
  const auto edges = field<std::vector<uint32_t>>(lexicon, "unspaced_edges");
  return {options, pieces, !keys.empty(), Trie(strings, scores), keys, !phrases.empty(), std::move(hotwords), edges};
}

std::unique_ptr<Search> make_search(const Prepared& prepared, const py::object& model, size_t nbest) {
  std::unique_ptr<Language> language;
  if (py::isinstance<Ngrams>(model)) {
    const Ngrams& ngrams = model.cast<const Ngrams&>();
    language = std::make_unique<NgramLanguage>(ngrams, prepared.word_keys, prepared.options.score_boundary);
  } else if (!model.is_none()) {
    language = std::make_unique<PythonLanguage>(model);
  }
  return std::make_unique<Search>(prepared, std::move(language), nbest);
}

size_t advance(Search& search, const py::buffer& scores, py::handle check) {
  const py::buffer_info info = scores.request();
  if (info.ndim != 2 || !info.item_type_is_equivalent_to<float>() ||
      static_cast<size_t>(info.shape[1]) != search.classes() || (info.shape[1] > 1 && info.strides[1] != 4)) {
    throw py::type_error("scores must be float32 (T, C), with each frame contiguous");
  }
  const auto work = [&] {
    const py::gil_scoped_release released;
    return search.advance(static_cast<const char*>(info.ptr), info.shape[0], info.strides[0]);
  };
  return interruptibly(work, check);
}

py::list list_results(Search& search) {
  py::list list;
  for (const Hypothesis& hypothesis : search.results()) {
    throw_if_interrupted();
    py::list words;
    for (const Word& word : hypothesis.words) {
      words.append(py::make_tuple(as_text(word.text), word.start, word.end, word.score));
    }
    list.append(py::make_tuple(as_text(hypothesis.text), hypothesis.score, words, hypothesis.labels));
  }
  return list;
}

py::list results(Search& search, py::handle check) {
  return interruptibly([&] { return list_results(search); }, check);
}

Ngrams make_ngrams(const py::tuple& tables, bool has_all_contexts, const py::object& image,
                   const py::bytes& complaint) {
  auto checksums = image.is_none() ? nullptr : std::make_unique<Checksums>(view(image), complaint);
  return {tables_of(tables, false), has_all_contexts, std::move(checksums)};
}

py::tuple score(const Ngrams& ngrams, const std::vector<std::pair<uint64_t, float>>& state, const py::bytes& word) {
  if (state.size() >= ngrams.order()) throw std::invalid_argument("the state comes from another model");
  std::vector<Suffix> history, next(ngrams.order());
  for (const auto& [key, backoff] : state) history.push_back({key, backoff});
  size_t length;
  const double probability = ngrams.score(history.data(), history.size(), word_key(word), next.data(), length);
  py::tuple next_state(length);
  for (size_t n = 0; n < length; ++n) next_state[n] = py::make_tuple(next[n].key, next[n].backoff);
  return py::make_tuple(next_state, probability);
}

std::vector<double> score_each(const Ngrams& ngrams, const py::bytes& words) {
  std::vector<Suffix> next(ngrams.order());
  std::vector<double> scores;
  size_t length;
  for (const std::string_view word : lines_of(words)) {
    scores.push_back(ngrams.score(nullptr, 0, word_key(std::string(word)), next.data(), length));
  }
  return scores;
}

// Returns None, or the kind and text of a fault.
py::object feed(ArpaReader& reader, const py::buffer& lines) {
  const std::string_view bytes = view(lines);
  try {
    const py::gil_scoped_release released;
    reader.feed(bytes);
  } catch (const ArpaFault& fault) {
    return py::make_tuple(fault.kind, py::bytes(fault.text));
  }
  return py::none();
}

// A contiguous array's values, in rows of `width`. Its owner must outlive this.
template <typename Value>
struct Rows {
  Rows(const py::buffer& array, size_t width, bool writable = false) {
    const py::buffer_info info = array.request(writable);
    if (!info.item_type_is_equivalent_to<Value>() || !PyBuffer_IsContiguous(info.view(), 'C') || info.ndim < 1 ||
        static_cast<size_t>(info.shape.back()) != width || !info.size) {
      throw py::type_error("an array has the wrong dtype, layout or shape");
    }
    values = static_cast<Value*>(info.ptr);
    count = info.size / width;
  }

  Value* values;
  size_t count;
};

void define_viterbi(py::module_& module) {
  py::class_<Viterbi>(module, "Viterbi", py::module_local())
      .def(py::init([](const py::buffer& arcs, int32_t nodes, int32_t classes, int32_t blank) {
        const Rows<int32_t> rows(arcs, 4);
        std::vector<Viterbi::Arc> copy(rows.count);
        std::memcpy(copy.data(), rows.values, rows.count * sizeof(Viterbi::Arc));
        return Viterbi(std::move(copy), nodes, classes, blank);
      }))
      .def("advance",
           [](const Viterbi& self, int32_t first, int32_t end, const py::buffer& scores, const py::buffer& table) {
             const Rows<double> states(scores, self.states(first, end), true);
             const Rows<float> frames(table, self.classes());
             interruptibly([&] {
               const py::gil_scoped_release released;
               self.advance(first, end, states.values, frames.values, frames.count);
             });
           })
      .def("trace", [](const Viterbi& self, int32_t first, int32_t end, const py::buffer& scores,
                       const py::buffer& table, int32_t state) {
        const Rows<double> states(scores, self.states(first, end), true);
        const Rows<float> frames(table, self.classes());
        return interruptibly([&] {
          const py::gil_scoped_release released;
          return self.trace(first, end, states.values, frames.values, frames.count, state);
        });
      });
}

void define_classes(py::module_& module) {
  define_viterbi(module);
  define_estimator(module);
  py::class_<ArpaReader>(module, "ArpaReader", py::module_local())
      .def(py::init([](const py::tuple& tables, std::vector<uint64_t> counts, uint64_t lines_read) {
             return ArpaReader(tables_of(tables, true), std::move(counts), lines_read);
           }),
           py::keep_alive<1, 2>())
      .def("feed", feed)
      .def_readonly("line", &ArpaReader::line)
      .def_readonly("section", &ArpaReader::section)
      .def_readonly("listed", &ArpaReader::listed)
      .def_readonly("repeated_line", &ArpaReader::repeated_line)
      .def_readonly("has_all_contexts", &ArpaReader::has_all_contexts)
      .def_property_readonly("words", [](const ArpaReader& reader) { return py::bytes(reader.words); });
  py::class_<Ngrams>(module, "Ngrams", py::module_local())
      .def(py::init(&make_ngrams), py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def("score", score)
      .def("score_each", score_each);
  py::class_<Prepared>(module, "Prepared", py::module_local()).def(py::init([](py::handle lexicon, py::handle options) {
    return interruptibly([&] { return prepare(lexicon, options); });
  }));
  py::class_<Search>(module, "Search", py::module_local())
      .def(py::init(&make_search), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("advance", advance)
      .def("results", results);
}

}  // namespace
}  // namespace tw::decoding

PYBIND11_MODULE(TW_MODULE, module) { tw::decoding::define_classes(module); }
