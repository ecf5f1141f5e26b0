#include "fairtrain/distributed/launch/launcher.h"

#include <charconv>
#include <filesystem>
#include <initializer_list>
#include <sstream>

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/random.h"

namespace fairtrain::distributed {
namespace {

/// Looks up the first that is set of several variables with one meaning.
class Variables {
 public:
  using Names = std::initializer_list<std::string_view>;

  explicit Variables(const Environment& environment) : environment_(environment) {}

  bool has(Names names) const { return find(names) != nullptr; }

  std::string text(Names names) const { return has(names) ? find(names)->second : ""; }

  std::optional<int> number(Names names) const {
    if (!has(names)) return std::nullopt;
    const auto& [name, text] = *find(names);
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || value < 0) {
      throw UserError({.what = fmt::format("{} is '{}', not a whole number from 0 up", name, text),
                       .where = "the environment",
                       .fix = "correct it, or unset it if no launcher is meant"});
    }
    return value;
  }

 private:
  const Environment::value_type* find(Names names) const {
    for (const std::string_view name : names) {
      if (const auto found = environment_.find(name); found != environment_.end()) return &*found;
    }
    return nullptr;
  }

  const Environment& environment_;
};

/// A port derived from the job's id, below the range from which Linux draws the ports of outgoing
/// connections.
int port_for_job(const std::string& job) {
  return 20000 + static_cast<int>(RandomKey(0).child(job).bits() % 9000);
}

Launcher torchrun(const Variables& variables) {
  const bool elastic = variables.has({"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"});
  const int tasks = *variables.number({"WORLD_SIZE"});
  return {
      .name = elastic ? "torchrun" : "RANK and WORLD_SIZE in the environment",
      .tasks = tasks,
      .task = *variables.number({"RANK"}),
      .local_task = variables.number({"LOCAL_RANK"}).value_or(0),
      .one_machine = variables.number({"LOCAL_WORLD_SIZE"}) == tasks,
      .keeps_store = variables.text({"TORCHELASTIC_USE_AGENT_STORE"}) == "True",
      .is_parent = elastic,
      .console = elastic ? "agent " + variables.text({"GROUP_RANK"}) : "",
  };
}

/// Open MPI, or the Hydra of MPICH and Intel MPI.
Launcher mpirun(const Variables& variables) {
  const int tasks = variables.number({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}).value_or(1);
  return {
      .name = "mpirun",
      .tasks = tasks,
      .task = variables.number({"OMPI_COMM_WORLD_RANK", "PMI_RANK"}).value_or(0),
      .local_task = variables.number({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"}).value_or(0),
      .one_machine = variables.number({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) == tasks,
      .host = first_slurm_host(variables.text({"SLURM_JOB_NODELIST"})),
      .spare_port = port_for_job(
          variables.text({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID"})),
      .is_parent = true,
      .console = "job",
  };
}

Launcher srun(const Variables& variables) {
  const int tasks = variables.number({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}).value_or(1);
  const int nodes = variables.number({"SLURM_STEP_NUM_NODES", "SLURM_NNODES"}).value_or(1);
  return {
      .name = "srun",
      .tasks = tasks,
      .task = *variables.number({"SLURM_PROCID"}),
      .local_task = variables.number({"SLURM_LOCALID"}).value_or(0),
      .one_machine = nodes == 1,
      .task_per_machine = tasks == nodes,
      .host = first_slurm_host(variables.text({"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"})),
      .spare_port = port_for_job(variables.text({"SLURM_JOB_ID", "SLURM_JOBID"}) + "." +
                                 variables.text({"SLURM_STEP_ID", "SLURM_STEPID"})),
      .console = "job",
  };
}

bool in_slurm_step(const Variables& variables) {
  // A batch script has SLURM_PROCID too, but only srun makes a step.
  return variables.has({"SLURM_PROCID"}) &&
         variables.has({"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NODELIST", "SLURM_STEP_ID"});
}

/// Whether RANK and WORLD_SIZE only repeat what Slurm says, as a hook of enroot makes them do.
bool repeats_slurm(const Variables& variables) {
  return in_slurm_step(variables) &&
         !variables.has({"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}) &&
         variables.text({"RANK"}) == variables.text({"SLURM_PROCID"}) &&
         variables.text({"WORLD_SIZE"}) ==
             variables.text({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}) &&
         variables.text({"LOCAL_RANK", "SLURM_LOCALID"}) == variables.text({"SLURM_LOCALID"});
}

std::optional<Launcher> recognise(const Variables& variables) {
  if (variables.has({"RANK"}) && variables.has({"WORLD_SIZE"})) {
    return repeats_slurm(variables) ? srun(variables) : torchrun(variables);
  }
  if (variables.has({"OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID"})) return mpirun(variables);
  if (in_slurm_step(variables)) return srun(variables);
  return std::nullopt;
}

/// Whether a process with a step's variables is none of its tasks. `task` is the one that Slurm
/// started.
bool only_inherits_step(int task) {
  const std::string process = fmt::format("/proc/{}", task);
  // srun gives a task a terminal only with --pty, and the task itself is then the shell.
  std::error_code unknown;
  const bool has_terminal =
      isatty(STDIN_FILENO) != 0 ||
      std::filesystem::read_symlink(process + "/fd/0", unknown).native().starts_with("/dev/pts/");
  if (has_terminal && task != getpid()) return true;

  // sbatch hands on the variables of the step that calls it. The script's parent is then called
  // "slurmstepd: [JOB.batch]". In /proc/PID/stat the parent follows "(NAME) STATE ".
  const std::string status = read_system_value(process + "/stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string state, parent;
  fields >> state >> parent;
  return read_system_value(fmt::format("/proc/{}/cmdline", parent)).find(".batch]") !=
         std::string::npos;
}

}  // namespace

std::optional<Launcher> find_launcher(const Environment& environment) {
  const Variables variables(environment);
  std::optional<Launcher> launcher = recognise(variables);
  if (!launcher) return std::nullopt;
  if (variables.has({"MASTER_ADDR"})) launcher->host = variables.text({"MASTER_ADDR"});
  launcher->port = variables.number({"MASTER_PORT"});
  return launcher;
}

std::optional<Launcher> find_launcher() {
  Environment environment = current_environment();
  const std::optional<int> task = Variables(environment).number({"SLURM_TASK_PID"});
  if (task && only_inherits_step(*task)) environment.erase("SLURM_PROCID");
  return find_launcher(environment);
}

std::string first_slurm_host(std::string_view node_list) {
  std::string host;
  size_t at = 0;
  while (at < node_list.size() && node_list[at] != ',') {
    if (node_list[at] == '[') {
      host += node_list.substr(at + 1, node_list.find_first_of("-,]", at) - at - 1);
      at = node_list.find(']', at);
      if (at == std::string_view::npos) break;
    } else {
      host += node_list[at];
    }
    ++at;
  }
  return host;
}

}  // namespace fairtrain::distributed
