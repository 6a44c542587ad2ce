/* Running one side of a test. */
#include "sweep/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static child start(char *const *words, const char *const *more) {
  size_t count = 0, added = 0;
  int ends[2];
  posix_spawn_file_actions_t actions;
  while (words[count]) count++;
  while (more[added]) added++;
  char **const all = checked(calloc(1 + count + added + 1, sizeof *all));
  all[0] = (char *)(uintptr_t)beside_us("cuprum");
  memcpy(all + 1, words, count * sizeof *all);
  memcpy(all + 1 + count, more, added * sizeof *all);
  const int errors = memfd_create("errors", MFD_CLOEXEC);
  if (errors < 0 || pipe2(ends, O_CLOEXEC)) fail("cannot make a pipe: %s", strerror(errno));
  child made = {0, checked(fdopen(ends[0], "r")), checked(fdopen(errors, "r"))};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  const int error = posix_spawn(&made.id, all[0], &actions, nullptr, all, environ);
  if (error) fail("cannot run %s: %s", all[0], strerror(error));
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]), free(all);
  return made;
}

static void write_outcome(json_t *taken, char outcome[OUTCOME_BYTES]) {
  memset(outcome, 0, OUTCOME_BYTES);
  json_dumpb(checked(taken), outcome, OUTCOME_BYTES - 1, JSON_COMPACT);
  json_decref(taken);
}

/* Leaves the outcome alone if it succeeded. */
void child_end(child *server, char outcome[OUTCOME_BYTES]) {
  char line[OUTCOME_BYTES / 3], message[sizeof line] = "it ended with no message";
  int status = 0;
  if (interrupted) kill(server->id, SIGKILL); /* the signal may have reached the rank alone */
  while (fgets(line, sizeof line, server->output)) continue;
  waitpid(server->id, &status, 0);
  if (fseek(server->errors, 0, SEEK_SET)) fail("cannot read a test's messages: %s", strerror(errno));
  while (fgets(line, sizeof line, server->errors))
    if (!strncmp(line, "cuprum ", strlen("cuprum ")) || !strncmp(line, "FAILED", strlen("FAILED")))
      snprintf(message, sizeof message, "%.*s", (int)strcspn(line, "\n"), line);
  fclose(server->output), fclose(server->errors);
  if (status) write_outcome(json_pack("{so}", "error", json_text(message)), outcome);
}

unsigned child_serve(child *server, char *const *words, const char *address) {
  char line[128];
  *server = start(words, (const char *[]){"-p0", address ? "--bind_source_ip" : nullptr, address, nullptr});
  const char *const port = fgets(line, sizeof line, server->output) ? strstr(line, "port ") : nullptr;
  return port ? (unsigned)strtoul(port + strlen("port "), nullptr, 10) : 0;
}

void child_run_client(char *const *words, const char *address, unsigned port, char outcome[OUTCOME_BYTES]) {
  child client = start(words, (const char *[]){"--json", say("-p%u", port), address, nullptr});
  json_t *const report = json_loadf(client.output, 0, nullptr), *const row = json_object_get(report, "results");
  const json_t *const info = json_object_get(report, "test_info");
  if (row)
    json_object_update_new(row, json_pack("{ss sb}", "memory",
                                          has(info, "GPU_memory") ? text_in(info, "GPU_memory") : "host", "simulated",
                                          !strncmp(text_in(info, "GPU"), "SIMULATED", strlen("SIMULATED"))));
  write_outcome(row ? json_incref(row) : json_pack("{ss}", "error", "it gave no figures"), outcome);
  json_decref(report);
  child_end(&client, outcome);
}
