/* The eight tests as commands: being a client, a server, or a server that stays. */
#include "rdma/session.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static session current;

static void tell_both_sides(const char *message) {
  channel_send_error(&current.control, message);
  print_failure(message);
}

static int run_test(void) {
  on_failure = tell_both_sides;
  catch_interrupts();
  const int code = session_run(&current);
  channel_close(&current.control);
  return code;
}

static int prepare(void) { return session_prepare(&current), EXIT_SUCCESS; }
static int serve(void) { return areas_choose_gpu(&current), run_test(); }

/* A server that stays does all its work so. Whatever a test leaves behind, a faulted GPU included, ends with it. */
static int in_child(int (*work)(void), const channel *listener) {
  int status;
  fflush(stdout);
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: %s", strerror(errno));
  if (!child) prctl(PR_SET_PDEATHSIG, SIGKILL), channel_close(listener), exit(work());
  if (waitpid(child, &status, 0) < 0) fail("cannot wait for a test: %s", strerror(errno));
  if (WIFSIGNALED(status)) print_failure(say("a test ended with \"%s\"", strsignal(WTERMSIG(status))));
  return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

static channel await_client(const channel *listener) {
  const settings *const set = &current.set;
  FILE *const out = set->json || set->output != UNSET ? stderr : stdout;
  fprintf(out, "* Waiting for client to connect on port %u... *\n", port_of(own_end(listener)));
  fflush(out);
  return channel_accept(listener, true);
}

int rdma_main(int argc, char **argv) {
  const settings *const set = &current.set;
  current.set = settings_from(argc, argv);
  const channel like = {set->exchange_by_cm ? &cm_sockets : &tcp_sockets, -1, set->server,
                        .timeout = (double)set->timeout};
  const endpoint here = endpoint_named(set->source ? set->source : "0.0.0.0", set->server ? 0 : set->port);
  if (set->save_json || set->json_file) check_writable(json_path(set));
  if (set->server) {
    prepare();
    current.control = channel_connect(like, endpoint_named(set->server, set->port), set->source ? &here : nullptr);
    return run_test();
  }
  const channel listener = channel_listen(like, here);
  if (!set->stay) {
    prepare();
    current.control = await_client(&listener);
    channel_close(&listener);
    return run_test();
  }
  const int code = in_child(prepare, &listener);
  if (code) return code;
  for (;;) {
    current.control = await_client(&listener);
    in_child(serve, &listener);
    channel_close(&current.control);
  }
}
