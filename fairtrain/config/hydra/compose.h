#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// What the user asked for on the command line.
struct Request {
  std::filesystem::path config_dir;
  /// Empty for a config of overrides alone.
  std::string config_name;
  std::vector<std::string> overrides;
  /// Searched after `config_dir`, unless empty.
  std::filesystem::path second_dir;
  /// What the user typed for those overrides that stand for a flag, which errors then point at.
  std::map<std::string, std::string> typed_as;
};

/// Whose rules apply where the trainer accepts more than Hydra does.
enum class Dialect {
  kFairtrain,  ///< An override needs no `+`, and fairseq's components and defaults exist.
  kHydra,      ///< There is nothing but the files.
};

struct Job {
  /// The job's overrides, with one value in place of each sweep.
  std::vector<std::string> overrides;
  Value config;
};

struct Jobs {
  /// Whether this is a sweep, even if of one job.
  bool multirun = false;
  std::vector<Job> jobs;
};

/// Composes as Hydra does: the defaults list, then the overrides. Interpolations and "???" stay as
/// text. An override may name a key that no file sets; Reader then judges it. Each config has a
/// `hydra` node, in which `hydra.run.dir` is absent unless the user set it.
///
/// The jobs of a sweep if `multirun` is true or the config sets `hydra.mode: MULTIRUN`, else the
/// one job. The last override varies fastest. A sweep's jobs have `hydra.job.num`, and their
/// `hydra.run.dir` is `hydra.sweep.subdir` inside `hydra.sweep.dir`. Throws UserError.
Jobs compose_jobs(const Request& request, bool multirun, Dialect dialect = Dialect::kFairtrain);

/// What `--cfg job` shows: `config` less its `hydra` node. With `resolve`, interpolations are
/// replaced; a plain "???" survives, but one that an interpolation leads to is a UserError.
Value printable_job(const Value& config, bool resolve, Dialect dialect = Dialect::kFairtrain);

}  // namespace fairtrain::config
