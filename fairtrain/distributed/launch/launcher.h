#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "fairtrain/distributed/launch/machine.h"

namespace fairtrain::distributed {

/// What the program that started this process says about the job. A task is a process it started.
struct Launcher {
  std::string name;
  int tasks = 1;
  int task = 0;
  int local_task = 0;
  bool one_machine = false;

  /// Each machine has one task, which starts that machine's ranks.
  bool task_per_machine = false;

  /// Where task 0 runs and the port that it should use, if the launcher tells.
  std::string host;
  std::optional<int> port;

  /// A fallback port that is equal for all tasks of one job, and unlikely to be another job's.
  std::optional<int> spare_port;

  /// The launcher itself serves a TCPStore at that host and port.
  bool keeps_store = false;

  /// The launcher is this process's parent, and the job means nothing without it.
  bool is_parent = false;

  /// Equal for tasks whose output the launcher merges. Empty if each has its own.
  std::string console;
};

/// Recognises torchrun (or anything that sets its variables), mpirun and srun. The innermost one
/// wins. Throws UserError for a variable that makes no sense.
std::optional<Launcher> find_launcher(const Environment& environment);

/// find_launcher() on this process's environment. A command that is typed into the shell of `srun
/// --pty`, or a batch script that is submitted there, is no task of that step, whose other tasks
/// never run it.
std::optional<Launcher> find_launcher();

/// The first host of a Slurm node list such as "gpu[07-09,12],login".
std::string first_slurm_host(std::string_view node_list);

}  // namespace fairtrain::distributed
