/* The connection on which two sides agree on a test. Every wait has a time-out, and every failure exits through fail().
 */
#ifndef CLI_RDMA_CHANNEL_H
#define CLI_RDMA_CHANNEL_H

#include "command.h"

#include <netinet/in.h>
#include <poll.h>

/* The system's sockets, or librdmacm's. */
typedef struct sockets {
  int (*open)(int, int, int);
  int (*bind)(int, const struct sockaddr *, socklen_t);
  int (*listen)(int, int);
  int (*accept)(int, struct sockaddr *, socklen_t *);
  int (*connect)(int, const struct sockaddr *, socklen_t);
  int (*own_name)(int, struct sockaddr *, socklen_t *);
  int (*peer_name)(int, struct sockaddr *, socklen_t *);
  int (*set)(int, int, int, const void *, socklen_t);
  int (*get)(int, int, int, void *, socklen_t *);
  int (*control)(int, int, ...);
  int (*poll)(struct pollfd *, nfds_t, int);
  ssize_t (*send)(int, const void *, size_t, int);
  ssize_t (*receive)(int, void *, size_t, int);
  int (*close)(int);
} sockets;

extern const sockets tcp_sockets, cm_sockets;

typedef union endpoint {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} endpoint;

typedef struct channel {
  const sockets *calls;
  int socket;
  bool is_client;
  bool framed;    /* both are cuprums, so errors and signs of life can be sent */
  bool running;   /* a test is, so signs of life renew the time-out */
  double timeout; /* seconds */
} channel;

/* sockets.c. These take a channel that has its calls and its time-out. */
endpoint endpoint_named(const char *host, uint64_t port);
static inline endpoint with_port(endpoint at, uint64_t port) { return at.v4.sin_port = htons((uint16_t)port), at; }
static inline unsigned port_of(endpoint at) { return ntohs(at.v4.sin_port); }
endpoint own_end(const channel *of);
endpoint peer_end(const channel *of);
channel channel_listen(channel like, endpoint at);
channel channel_accept(const channel *listener, bool patient);
channel channel_connect(channel like, endpoint to, const endpoint *from);
void channel_close(const channel *over);
/* False at the deadline, which is by seconds_now(). */
bool channel_wait(const channel *on, short events, double deadline);

/* channel.c */
const char *peer_word(const channel *on); /* "the client", "the server" */
/* Each side gives as many bytes as it takes. */
void channel_swap(const channel *on, const void *mine, void *theirs, size_t count);
uint64_t channel_swap_number(const channel *on, uint64_t mine);
void channel_send_json(const channel *on, json_t *taken);
/* It lasts until the next call. */
const json_t *channel_receive_json(const channel *on);
/* These never fail. */
void channel_send_error(const channel *on, const char *message);
void channel_send_life(const channel *on);

typedef enum news { NEWS_NONE, NEWS_WAITING, NEWS_CLOSED } news;
/* Does not wait. An error of the other side's is a failure here. */
news channel_news(const channel *on);

#endif
