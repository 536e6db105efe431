#include "launcher/job_script.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace poold::launcher {
namespace {

// printf is built into the shell, so its arguments are in no process's command line. Slurm signals
// all of a job's processes, so the shell has only to outlast the node and clean up.
constexpr std::string_view kJobScript = R"(#!/bin/sh
set -eu
umask 077
if [ /dev/stdout -ef /dev/null ] && [ -w {log_folder} ]; then exec >>{log} 2>&1; fi
folder=$(mktemp -d "${{TMPDIR:-/tmp}}/poold-node.XXXXXX")
trap 'rm -rf "$folder"' EXIT
trap 'exit 143' TERM
printf '%s\n' {token} >"$folder/node.token"
printf '%s' {certificate} >"$folder/server.crt"
umask 022
{command} --slots {slots} --node-label "{job_label}=$SLURM_JOB_ID" \
  --ca-cert "$folder/server.crt" --token-file "$folder/node.token" --state-dir "$folder/state"
)";

std::string shell_word(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

}  // namespace

std::string job_script(const config::LauncherSettings& settings, const NodeSetup& setup) {
  std::vector<std::string> words = settings.command;
  words.push_back(fmt::format("--join={}", fmt::join(settings.join, ",")));
  words.push_back("--name=" + setup.node);
  for (const std::string& pool : settings.pools) words.push_back("--pool=" + pool);
  words.push_back(fmt::format("--node-label={}={}", config::kLauncherLabel, setup.launcher));
  for (const auto& [key, value] : settings.labels) {
    words.push_back(fmt::format("--node-label={}={}", key, value));
  }
  for (std::string& word : words) word = shell_word(word);
  return fmt::format(kJobScript, fmt::arg("log_folder", shell_word(setup.log.parent_path())),
                     fmt::arg("log", shell_word(setup.log)),
                     fmt::arg("token", shell_word(setup.token)),
                     fmt::arg("certificate", shell_word(setup.certificate)),
                     fmt::arg("command", fmt::format("{}", fmt::join(words, " "))),
                     fmt::arg("slots", settings.slots > 0 ? std::to_string(settings.slots)
                                                          : R"("$SLURM_CPUS_ON_NODE")"),
                     fmt::arg("job_label", config::kJobLabel));
}

}  // namespace poold::launcher
