/* Listening, connecting and waiting. */
#include "rdma/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <rdma/rsocket.h>
#include <string.h>
#include <unistd.h>

/* glibc declares these with a union in place of the address. */
static int tcp_bind(int socket, const struct sockaddr *at, socklen_t size) { return bind(socket, at, size); }
static int tcp_accept(int socket, struct sockaddr *at, socklen_t *size) { return accept(socket, at, size); }
static int tcp_connect(int socket, const struct sockaddr *at, socklen_t size) { return connect(socket, at, size); }
static int tcp_own_name(int socket, struct sockaddr *at, socklen_t *size) { return getsockname(socket, at, size); }
static int tcp_peer_name(int socket, struct sockaddr *at, socklen_t *size) { return getpeername(socket, at, size); }

const sockets tcp_sockets = {socket,     tcp_bind,   listen, tcp_accept, tcp_connect, tcp_own_name, tcp_peer_name,
                             setsockopt, getsockopt, fcntl,  poll,       send,        recv,         close};
const sockets cm_sockets = {rsocket,     rbind,       rlisten, raccept, rconnect, rgetsockname, rgetpeername,
                            rsetsockopt, rgetsockopt, rfcntl,  rpoll,   rsend,    rrecv,        rclose};

/* Scripts start a server and its client together. */
constexpr double SECONDS_FOR_A_SERVER_TO_START = 3;

static socklen_t size_of(const endpoint *at) { return at->any.sa_family == AF_INET ? sizeof at->v4 : sizeof at->v6; }

static const char *endpoint_text(const endpoint *at) {
  char host[NI_MAXHOST] = "";
  getnameinfo(&at->any, size_of(at), host, sizeof host, nullptr, 0, NI_NUMERICHOST);
  return say("%s, port %u", host, port_of(*at));
}

/* IPv4 comes first, since that is where a server listens by default. */
endpoint endpoint_named(const char *host, uint64_t port) {
  struct addrinfo *found;
  endpoint at = {};
  const int error = getaddrinfo(host, nullptr, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (error) fail("cannot find the address of \"%.100s\": %s", host, gai_strerror(error));
  for (const struct addrinfo *each = found; each && at.any.sa_family != AF_INET; each = each->ai_next)
    if (each->ai_addrlen <= sizeof at) memcpy(&at, each->ai_addr, each->ai_addrlen);
  freeaddrinfo(found);
  return with_port(at, port);
}

static endpoint end_by(const channel *of, int (*name)(int, struct sockaddr *, socklen_t *)) {
  endpoint at = {};
  if (name(of->socket, &at.any, &(socklen_t){sizeof at})) fail("%s has gone: %s", peer_word(of), strerror(errno));
  return at;
}

endpoint own_end(const channel *of) { return end_by(of, of->calls->own_name); }
endpoint peer_end(const channel *of) { return end_by(of, of->calls->peer_name); }

bool channel_wait(const channel *on, short events, double deadline) {
  for (double left; (left = deadline - seconds_now()) > 0;) {
    if (interrupted) fail("the test was interrupted");
    if (on->calls->poll(&(struct pollfd){on->socket, events, 0}, 1, (int)ceil(1e3 * fmin(left, 1))) > 0) return true;
  }
  return false;
}

/* Keep-alives find a machine that has vanished, where perftest is silent by right. */
static channel tuned(channel made) {
  const int idle = (int)fmin(made.timeout, 3600);
  made.calls->control(made.socket, F_SETFL, O_NONBLOCK);
  made.calls->set(made.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  if (made.calls != &tcp_sockets) return made;
  setsockopt(made.socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
  setsockopt(made.socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle);
  setsockopt(made.socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
  return made;
}

static channel opened(channel like, sa_family_t family, const endpoint *bound) {
  if ((like.socket = like.calls->open(family, SOCK_STREAM, 0)) < 0) fail("cannot open a socket: %s", strerror(errno));
  like.calls->set(like.socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bound && like.calls->bind(like.socket, &bound->any, size_of(bound)))
    fail("cannot use %s: %s%s", endpoint_text(bound), strerror(errno),
         errno == EADDRINUSE ? ". Choose another with -p" : "");
  return tuned(like);
}

channel channel_listen(channel like, endpoint at) {
  const channel made = opened(like, at.any.sa_family, &at);
  if (made.calls->listen(made.socket, SOMAXCONN)) fail("cannot listen on %s: %s", endpoint_text(&at), strerror(errno));
  return made;
}

channel channel_accept(const channel *listener, bool patient) {
  const double deadline = patient ? HUGE_VAL : seconds_now() + listener->timeout;
  channel made = *listener;
  while ((made.socket = made.calls->accept(listener->socket, nullptr, nullptr)) < 0) {
    if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) fail("cannot accept a client: %s", strerror(errno));
    if (!channel_wait(listener, POLLIN, deadline))
      fail("the client did not connect to port %u. A firewall may be in the way", port_of(own_end(listener)));
  }
  return tuned(made);
}

channel channel_connect(channel like, endpoint to, const endpoint *from) {
  for (const double start = seconds_now();; usleep(20000)) {
    const channel made = opened(like, to.any.sa_family, from);
    int error = made.calls->connect(made.socket, &to.any, size_of(&to)) ? errno : 0;
    if (error == EINPROGRESS && !channel_wait(&made, POLLOUT, start + made.timeout)) error = ETIMEDOUT;
    if (error == EINPROGRESS) made.calls->get(made.socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error) return made;
    channel_close(&made);
    if (error != ECONNREFUSED || seconds_now() - start > fmin(SECONDS_FOR_A_SERVER_TO_START, made.timeout / 2))
      fail("cannot connect to %s: %s. Is the server running, with the same -p%s?", endpoint_text(&to), strerror(error),
           made.calls == &cm_sockets ? " and -z" : "");
  }
}

void channel_close(const channel *over) { over->calls->close(over->socket); }
