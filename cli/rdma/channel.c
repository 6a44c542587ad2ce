/* Messages. With perftest they are bare bytes. Between cuprums each is a frame: a letter, then for data and errors a
 * length of two bytes, high first, and that many bytes. */
#include "rdma/channel.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

enum { FRAME_DATA = 'D', FRAME_ERROR = 'E', FRAME_LIFE = 'L', HEADER = 3, LARGEST_FRAME = 2048 };

const char *peer_word(const channel *on) { return on->is_client ? "the server" : "the client"; }

static const char *advice(const channel *on) {
  return on->framed ? "" : ". If it is perftest, both sides need the same test and flags";
}

[[noreturn]] static void fail_gone(const channel *on) {
  fail("%s has closed the connection%s", peer_word(on), advice(on));
}

static void channel_read(const channel *on, void *bytes, size_t count) {
  const double deadline = seconds_now() + on->timeout;
  for (size_t done = 0; done < count;) {
    const ssize_t got = on->calls->receive(on->socket, (char *)bytes + done, count - done, 0);
    if (got > 0)
      done += (size_t)got;
    else if (!got || (errno != EAGAIN && errno != EINTR))
      fail_gone(on);
    else if (!channel_wait(on, POLLIN, deadline))
      fail("%s has stalled: nothing came for %.0f s%s", peer_word(on), on->timeout, advice(on));
  }
}

static void channel_write(const channel *on, const void *bytes, size_t count) {
  const double deadline = seconds_now() + on->timeout;
  for (size_t done = 0; done < count;) {
    const ssize_t put = on->calls->send(on->socket, (const char *)bytes + done, count - done, MSG_NOSIGNAL);
    if (put >= 0)
      done += (size_t)put;
    else if (errno != EAGAIN && errno != EINTR)
      channel_news(on), fail_gone(on); /* it may have said why */
    else if (!channel_wait(on, POLLOUT, deadline))
      fail("%s has stalled: it took nothing for %.0f s", peer_word(on), on->timeout);
  }
}

static size_t make_frame(unsigned char frame[HEADER + LARGEST_FRAME], unsigned char kind, const void *bytes,
                         size_t count) {
  if (count > LARGEST_FRAME) count = LARGEST_FRAME;
  frame[0] = kind, frame[1] = (unsigned char)(count >> 8), frame[2] = (unsigned char)count;
  memcpy(frame + HEADER, bytes, count);
  return HEADER + count;
}

static void send_frame(const channel *on, const void *bytes, size_t count) {
  unsigned char frame[HEADER + LARGEST_FRAME];
  channel_write(on, frame, make_frame(frame, FRAME_DATA, bytes, count));
}

static size_t receive_frame(const channel *on, char text[LARGEST_FRAME + 1]) {
  static char *shown; /* reachable on the way out */
  unsigned char header[HEADER];
  do channel_read(on, header, 1);
  while (*header == FRAME_LIFE && on->running);
  if (*header != FRAME_DATA && *header != FRAME_ERROR) fail("%s sent what is not cuprum's protocol", peer_word(on));
  channel_read(on, header + 1, HEADER - 1);
  const size_t count = (size_t)header[1] << 8 | header[2];
  if (count > LARGEST_FRAME)
    fail("%s sent a message of %zu bytes, past the limit of %d", peer_word(on), count, LARGEST_FRAME);
  channel_read(on, text, count);
  text[count] = '\0';
  if (*header == FRAME_DATA) return count;
  free(shown);
  fail("%s failed: %s", peer_word(on), shown = printable(text));
}

/* perftest's server reads before it writes. Cuprums both write first, so that each can see the other waiting. */
void channel_swap(const channel *on, const void *mine, void *theirs, size_t count) {
  char text[LARGEST_FRAME + 1];
  if (on->framed) {
    send_frame(on, mine, count);
    if (receive_frame(on, text) != count) fail("%s sent a message of the wrong size", peer_word(on));
    memcpy(theirs, text, count);
    return;
  }
  if (on->is_client) channel_write(on, mine, count);
  channel_read(on, theirs, count);
  if (!on->is_client) channel_write(on, mine, count);
}

uint64_t channel_swap_number(const channel *on, uint64_t mine) {
  uint64_t theirs;
  channel_swap(on, &(uint64_t){htobe64(mine)}, &theirs, sizeof theirs);
  return be64toh(theirs);
}

void channel_send_json(const channel *on, json_t *taken) {
  char text[LARGEST_FRAME];
  const size_t count = json_dumpb(checked(taken), text, sizeof text, JSON_COMPACT);
  json_decref(taken);
  send_frame(on, text, count);
}

const json_t *channel_receive_json(const channel *on) {
  static json_t *last;
  char text[LARGEST_FRAME + 1];
  const size_t count = receive_frame(on, text);
  json_decref(last);
  last = json_loadb(text, count, 0, nullptr);
  if (!json_is_object(last)) fail("%s sent what is not cuprum's protocol", peer_word(on));
  return last;
}

void channel_send_error(const channel *on, const char *message) {
  unsigned char frame[HEADER + LARGEST_FRAME];
  if (on->framed)
    on->calls->send(on->socket, frame, make_frame(frame, FRAME_ERROR, message, strlen(message)), MSG_NOSIGNAL);
}

void channel_send_life(const channel *on) {
  if (on->framed) on->calls->send(on->socket, &(char){FRAME_LIFE}, 1, MSG_NOSIGNAL);
}

news channel_news(const channel *on) {
  char next, text[LARGEST_FRAME + 1];
  for (int signs = 0; signs < LARGEST_FRAME; signs++) {
    const ssize_t got = on->calls->receive(on->socket, &next, 1, MSG_PEEK);
    if (got <= 0) return got && (errno == EAGAIN || errno == EINTR) ? NEWS_NONE : NEWS_CLOSED;
    if (!on->framed || next == FRAME_DATA) return NEWS_WAITING;
    if (next == FRAME_LIFE)
      channel_read(on, &next, 1);
    else
      receive_frame(on, text);
  }
  return NEWS_NONE;
}
