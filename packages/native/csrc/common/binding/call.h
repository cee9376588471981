// What crosses from Python to a kernel: an operator's arguments under the names of its schema, and where it runs.
#pragma once

#include <string_view>

#include "common/binding/tensor.h"
#include "common/context.h"
#include "common/cpu/interrupt.h"

namespace tw {

class Call {
 public:
  // `target` is a Target of native/_kernels.py.
  Call(py::handle target, const py::tuple& names, const py::tuple& values, bool traced)
      : traced(traced), target_(target), names_(names), values_(values), device_(field(TW_NAME("device"))) {
    if (names.size() != values.size()) throw py::type_error("the operator got the wrong number of arguments");
    context = {static_cast<Backend>(to_integer(field(TW_NAME("backend_code")))), 1, 0, nullptr};
    const py::object index = field(TW_NAME("gpu_index"));
    if (index.is_none()) {
      context.threads = static_cast<int>(to_integer(call_method(torch_module, TW_NAME("get_num_threads"))));
    } else {
      context.device = static_cast<int>(to_integer(index));
      context.stream = to_pointer(call_method(target, TW_NAME("stream")));
    }
  }

  Context context;
  // Whether this is the `torch.library` operator. Its results' sizes must then follow from the arguments' sizes alone,
  // and all their bytes must repeat.
  const bool traced;

  py::handle argument(const char* name) const {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names_.ptr()); ++i) {
      if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names_.ptr(), i), name) == 0) {
        return PyTuple_GET_ITEM(values_.ptr(), i);
      }
    }
    throw py::type_error(std::string("the kernel needs the argument ") + name + ", which its schema lacks");
  }

  int64_t integer(const char* name) const { return to_integer(argument(name)); }
  bool flag(const char* name) const { return argument(name).cast<bool>(); }
  std::string_view text(const char* name) const { return argument(name).cast<std::string_view>(); }

  // A tensor on the call's device, whose memory holds every element.
  Tensor tensor(const char* name) const {
    Tensor result = optional_tensor(name);
    if (!result) throw py::type_error(std::string(name) + " must be a tensor, got None");
    return result;
  }

  Tensor optional_tensor(const char* name) const {
    const py::handle value = argument(name);
    if (value.is_none()) return {};
    const Tensor result = read(name, value);
    if (!is_here(result)) result.refuse("be on " + std::string(py::str(device_)));
    return result;
  }

  // An int32 or int64 tensor. It may be on the host, and is copied here from any other device.
  Tensor indices(const char* name) const {
    const Tensor result = read(name, argument(name));
    result.expect_element({Element::kInt64, Element::kInt32});
    return result.on_host || is_here(result) ? result : read(name, call_method(result.object, TW_NAME("to"), device_));
  }

  // A copy on the call's device of a tensor on the host.
  Tensor upload(const Tensor& tensor) const {
    return read(tensor.name, call_method(target_, TW_NAME("upload"), py::str(tensor.name), tensor.object));
  }

  // The tensor itself, or a copy if it has gaps or does not start at a multiple of `alignment` bytes.
  Tensor contiguous(const Tensor& tensor, uintptr_t alignment = 1) const {
    if (tensor.is_contiguous() && reinterpret_cast<uintptr_t>(tensor.data) % alignment == 0) return tensor;
    const Tensor copy = empty(tensor.shape, tensor.element);
    call_method(copy.object, TW_NAME("copy_"), tensor.object);
    return copy;
  }

  // A new contiguous tensor on the call's device.
  Tensor empty(const Shape& shape, Element element) const {
    static PyObject* const keywords = PyTuple_Pack(2, TW_NAME("dtype"), TW_NAME("device"));
    const Shape strides = shape.contiguous_strides();
    const py::object allocator = field(TW_NAME("allocator")), sizes = shape.to_tuple(), steps = strides.to_tuple();
    PyObject* const stack[] = {allocator.ptr(), sizes.ptr(), steps.ptr(), info(element).dtype.ptr(), device_.ptr()};
    const py::object object = owned(PyObject_VectorcallMethod(TW_NAME("empty_strided"), stack, 3, keywords));
    return {object, "", address(object), shape, strides, element};
  }

  Tensor bytes(int64_t count) const { return empty({count}, Element::kByte); }

  // A new tensor whose axes lie in memory in the order of `like`'s.
  Tensor empty_like(const Tensor& like) const {
    const py::object object = call_method(field(TW_NAME("allocator")), TW_NAME("empty_like"), like.object);
    const Shape strides = like.is_contiguous() ? like.strides : strides_of(object);
    return {object, "", address(object), like.shape, strides, like.element};
  }

  // Other Python threads may run meanwhile, and so may signal handlers. An exception from one ends the call.
  template <typename Kernel, typename Problem>
  void launch(Kernel kernel, const Problem& problem) const {
    try {
      const py::gil_scoped_release unlocked;
      const InterruptWatch watch(signal_handler_raised);
      kernel(problem, context);
    } catch (const Interrupted&) {
      throw py::error_already_set();
    }
  }

 private:
  static bool signal_handler_raised() {
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool raised = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return raised;
  }

  py::object field(PyObject* name) const { return attribute(target_, name); }
  bool is_here(const Tensor& tensor) const { return attribute(tensor.object, TW_NAME("device")).equal(device_); }
  static void* address(py::handle object) { return to_pointer(call_method(object, TW_NAME("data_ptr"))); }
  static Shape strides_of(py::handle object) { return Shape::from_tuple(call_method(object, TW_NAME("stride"))); }

  // Every argument's address comes from here. Python raises the error for a tensor that no copy can mend.
  Tensor read(const char* name, py::handle object) const {
    Tensor tensor = describe(name, object);
    if (is_readable(tensor)) return tensor;
    tensor = describe(name, call_method(target_, TW_NAME("readable_copy"), py::str(name), object));
    if (!is_readable(tensor)) tensor.refuse("have memory of its own");
    return tensor;
  }

  static Tensor describe(const char* name, py::handle object) {
    const py::object dtype = attribute(object, TW_NAME("dtype"));
    const auto found = std::find_if(std::begin(elements), std::end(elements),
                                    [&](const ElementInfo& element) { return element.dtype.is(dtype); });
    return {py::reinterpret_borrow<py::object>(object),
            name,
            address(object),
            Shape::from_tuple(attribute(object, TW_NAME("shape"))),
            strides_of(object),
            static_cast<Element>(found - elements),
            attribute(object, TW_NAME("is_cpu")).ptr() == Py_True};
  }

  // False if the storage is freed, short or absent, if elements are misaligned, or if they are yet to be negated.
  static bool is_readable(const Tensor& tensor) {
    if (tensor.shape.is_empty() || tensor.element == Element::kOther) return true;  // No kernel reads these.
    const int64_t size = info(tensor.element).bytes, start = reinterpret_cast<intptr_t>(tensor.data);
    const int64_t offset = to_integer(call_method(tensor.object, TW_NAME("storage_offset")));
    int64_t last = offset;
    for (int i = 0; i < tensor.shape.rank; ++i) last += (tensor.shape[i] - 1) * tensor.strides[i];
    const py::object storage = call_method(tensor.object, TW_NAME("untyped_storage"));
    return start != 0 && start != offset * size && start % size == 0 &&
           last < to_integer(call_method(storage, TW_NAME("nbytes"))) / size &&
           call_method(tensor.object, TW_NAME("is_neg")).ptr() == Py_False;
  }

  py::handle target_, names_, values_;
  py::object device_;
};

}  // namespace tw
