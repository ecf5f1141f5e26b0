#include "fairtrain/base/command_line.h"

#include <CLI/CLI.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/base/version.h"

namespace fairtrain {

CommandLine::CommandLine(const std::string& program, const std::string& purpose,
                         const std::string& example)
    : app_(std::make_shared<CLI::App>("", program)), purpose_(purpose), example_(example) {
  app_->set_version_flag("--version", fmt::format("{} {}", program, version()));
}

CommandLine CommandLine::subcommand(const std::string& name, const std::string& purpose) {
  app_->require_subcommand(1);
  return CommandLine(std::shared_ptr<CLI::App>(app_, app_->add_subcommand(name, purpose)));
}

void CommandLine::let_last_value_win() { app_->option_defaults()->take_last(); }

void CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

template <class T>
void CommandLine::option(const std::string& names, T& value, const std::string& help, Need need) {
  app_->add_option(names, value, help)->required(need == Need::kRequired);
}

template void CommandLine::option(const std::string&, std::string&, const std::string&, Need);
template void CommandLine::option(const std::string&, int64_t&, const std::string&, Need);
template void CommandLine::option(const std::string&, std::optional<int64_t>&, const std::string&,
                                  Need);
template void CommandLine::option(const std::string&, double&, const std::string&, Need);
template void CommandLine::option(const std::string&, std::optional<double>&, const std::string&,
                                  Need);
template void CommandLine::option(const std::string&, std::vector<std::string>&, const std::string&,
                                  Need);

bool CommandLine::parse(const std::vector<std::string>& argv) {
  try {
    app_->parse(std::vector<std::string>(argv.rbegin(), argv.rend() - 1));
  } catch (const CLI::CallForHelp&) {
    // Newer releases of CLI11 would wrap these texts anew, and lose their indentation.
    fmt::print("{}\n\n{}\n\nExample:\n  {}\n", purpose_, trim(app_->help()), example_);
    return false;
  } catch (const CLI::Success& done) {
    app_->exit(done);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UserError({.what = error.what(), .fix = fmt::format("see {} --help", app_->get_name())});
  }
  return true;
}

bool CommandLine::chosen() const { return app_->parsed(); }

}  // namespace fairtrain
