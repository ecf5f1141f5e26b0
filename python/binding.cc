// fairtrain._native: the installed C++ interface, for the package in python/fairtrain to wrap.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "fairtrain/api/v1.h"
#include "model_call.h"

namespace {

namespace nb = nanobind;
using namespace fairtrain::v1;
using Path = std::filesystem::path;
using Flags = std::vector<std::string>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Interruptible = nb::call_guard<fairtrain::python::ModelCall>;

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (PyErr_Occurred() != nullptr) return;  // ModelCall has chosen the exception.
    const nb::object type = nb::module_::import_("fairtrain").attr("Error");
    PyErr_SetObject(type.ptr(), type(error.what(), error.exit_status()).ptr());
  }
}

/// The model is taken as a path, so that a file name need not be UTF-8.
template <class Model>
nb::class_<Model> bind_model(nb::module_& module, const char* name) {
  const auto make = [](Model* self, const Path& model, const Flags& flags) {
    new (self) Model(model.string(), flags);
  };
  return nb::class_<Model>(module, name).def("__init__", make, WithoutGil());
}

void bind_values(nb::module_& module) {
  using Waveform = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  nb::class_<Samples>(module, "Samples")
      .def("__init__", [](Samples* self, const Waveform& mono, int64_t rate) {
        new (self) Samples{{mono.data(), mono.data() + mono.size()}, rate};
      });
  nb::class_<ScoredWord>(module, "Word")
      .def_ro("text", &ScoredWord::text)
      .def_ro("start", &ScoredWord::start_seconds)
      .def_ro("end", &ScoredWord::end_seconds)
      .def_ro("confidence", &ScoredWord::confidence);
  nb::class_<ScoredTranscript>(module, "Transcript")
      .def_ro("text", &ScoredTranscript::text)
      .def_ro("words", &ScoredTranscript::words)
      .def_ro("duration", &ScoredTranscript::seconds);
  // The array shares the values, and keeps their owner alive.
  nb::class_<Features>(module, "Features").def_prop_ro("array", [](Features& features) {
    const auto width = static_cast<size_t>(features.width);
    return nb::ndarray<nb::numpy, float>(features.values.data(),
                                         {features.values.size() / width, width});
  });
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) {
  nb::register_exception_translator(raise_error);
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(fairtrain::python::ModelCall::end_all));
  module.def("version", version);
  bind_values(module);
  nb::class_<Job>(module, "Job")
      .def(nb::init<const Path&, const std::string&, const Flags&>(), WithoutGil())
      .def("to_json", &Job::to_json)
      .def("run_folder", &Job::run_folder)
      .def("checkpoint_folder", &Job::checkpoint_folder)
      .def("train", &Job::train, WithoutGil())
      .def("train_or_throw", &Job::train_or_throw, WithoutGil());
  bind_model<Transcriber>(module, "Transcriber")
      .def("transcribe", &Transcriber::transcribe_scored, Interruptible());
  bind_model<Aligner>(module, "Aligner").def("align", &Aligner::align, Interruptible());
  bind_model<FeatureExtractor>(module, "FeatureExtractor")
      .def("frames_per_second", &FeatureExtractor::frames_per_second)
      .def("extract", &FeatureExtractor::extract, Interruptible());
  bind_model<TextGenerator>(module, "TextGenerator")
      .def("generate", &TextGenerator::generate, Interruptible());
}
