#include <absl/strings/str_split.h>

#include "cli/flags.h"

namespace runnel::cli {

void AddServerCommand(CLI::App& app, Command& command) {
  CLI::App& server = AddAction(app, command, "server", Serve,
                               "Holds variables and runs graphs, until it is stopped");
  server.footer("Without --cluster it reads TF_CONFIG, and without that it stands alone.");
  ServerOptions& options = command.server;

  const auto add_jobs = [&options](const std::vector<std::string>& jobs) {
    for (const std::string& job : jobs) {
      const std::pair<std::string, std::string> named =
          absl::StrSplit(job, absl::MaxSplits('=', 1));
      if (named.second.empty())
        throw CLI::ValidationError("--cluster", "'" + job + "' is not JOB=HOST:PORT,...");
      for (const std::string_view address : absl::StrSplit(named.second, ','))
        options.task.cluster[named.first].emplace_back(absl::StripAsciiWhitespace(address));
    }
  };
  CLI::Option* job =
      server.add_option("--job", options.task.job, "This server's job")->type_name("NAME");
  server.add_option("--task", options.task.index, "Which of that job's tasks it is, from 0")
      ->type_name("N")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->needs(job);
  server
      .add_option_function<std::vector<std::string>>(
          "--cluster", add_jobs, "The addresses of one job's tasks; give it for each job")
      ->type_name("JOB=HOST:PORT,...")
      ->needs(job);
  server
      .add_option("--listen", options.listen,
                  "By default the task's address, or else a free port on loopback")
      ->type_name("HOST:PORT");

  TlsFiles& tls = options.connection.tls;
  CLI::Option* authority =
      server.add_option("--tls-authority", tls.authority,
                        "The certificate that has signed those of the servers and the clients");
  CLI::Option* certificate =
      server.add_option("--tls-certificate", tls.certificate, "This server's certificate");
  CLI::Option* key = server.add_option("--tls-key", tls.key, "Its private key");
  for (CLI::Option* file : {authority, certificate, key}) file->type_name("FILE.pem");
  authority->needs(certificate);
  certificate->needs(key);
  key->needs(authority);
  server
      .add_flag("--insecure", options.insecure,
                "Listens beyond loopback without TLS: whoever reaches it may run any graph")
      ->excludes(key);

  AddRepeated(server, "--allow-read", options.readable_folders, "DIR",
              "Lets graphs read files in DIR");
  AddThreads(server, options.threads);
  server
      .add_option("--max-request-bytes", options.max_request_bytes,
                  "Refuses a call that brings more, as in 512MiB; 16GiB by default")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
  server
      .add_option_function<double>(
          "--peer-timeout",
          [&options](double seconds) {
            options.connection.peer_timeout = Duration::Seconds(seconds);
          },
          "Drops the session of a client that is silent for this long; 30 by default")
      ->type_name("S")
      ->check(CLI::Range(0.1, 1e6).description(""));
}

}  // namespace runnel::cli
