/* What two sides tell each other. The records are perftest's, and two cuprums add settings and tallies to them. */
#include "rdma/session.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* perftest reads up to the zero. From 6.28 on it would go on to swap a C struct, and before 5.70 it had other records.
 */
static const char GREETING[16] = "6.06\0cuprum 1";
enum { MARK_AT = 5, MARK_BYTES = 7, SHORT_RECORD = 59, LONG_RECORD = 108, LARGEST_PAGE = 1 << 16 };

static void agree_with_perftest(const session *self, const char *greeting) {
  const settings *const set = &self->set;
  const char *const peer = peer_word(&self->control);
  const char *const lacks = set->tcp        ? "--transport tcp"
                            : set->use_cm   ? "-R"
                            : set->validate ? "--data_validation"
                                            : nullptr;
  if (!isdigit((unsigned char)*greeting) || greeting[1] != '.') fail("%s is neither cuprum nor perftest", peer);
  if (strtod(greeting, nullptr) < 5.695)
    fail("%s is perftest %.2f, and the oldest that works is 5.70", peer, strtod(greeting, nullptr));
  if (lacks) fail("%s is perftest, and %s needs cuprum on both sides", peer, lacks);
  if (polls_memory(set) && cpu_keeps_off(set))
    fail("the CPU can't poll this memory, so give --write_with_imm to both sides, or run cuprum on both");
}

static void agree_with_cuprum(session *self) {
  if (self->control.is_client) channel_send_json(&self->control, settings_json(&self->set));
  if (!self->control.is_client) settings_take(&self->set, channel_receive_json(&self->control));
  const bool mine = cpu_keeps_off(&self->set), theirs = channel_swap_number(&self->control, mine);
  if (polls_memory(&self->set)) self->set.immediate = mine || theirs;
}

void handshake_greet(session *self) {
  char theirs[sizeof GREETING + 1] = "";
  channel_swap(&self->control, GREETING, theirs, sizeof GREETING);
  self->control.framed = !memcmp(theirs + MARK_AT, GREETING + MARK_AT, MARK_BYTES);
  if (!self->control.framed)
    agree_with_perftest(self, theirs);
  else if (memcmp(theirs, GREETING, sizeof GREETING) != 0)
    fail("the two cuprums have different protocols. Use the same version on both sides");
  else
    agree_with_cuprum(self);
}

static uint64_t larger_of_both(const session *self, uint32_t mine) {
  uint32_t theirs;
  channel_swap(&self->control, &(uint32_t){htonl(mine)}, &theirs, sizeof theirs);
  theirs = ntohl(theirs);
  if (theirs > LARGEST_PAGE || theirs & (theirs - 1))
    fail("%s sent a page or cache line of %" PRIu32 " bytes", peer_word(&self->control), theirs);
  return larger(mine, theirs);
}

void handshake_agree_on_sizes(session *self) {
  char mtu[2];
  self->page = larger_of_both(self, (uint32_t)sysconf(_SC_PAGESIZE));
  self->cache_line = larger_of_both(self, 64);
  channel_swap(&self->control, (char[]){(char)('0' + self->mtu), '\0'}, mtu, sizeof mtu);
  if (*mtu < '0' + IBV_MTU_256 || *mtu > '0' + IBV_MTU_4096)
    fail("%s sent an MTU that there is not", peer_word(&self->control));
  self->mtu = (enum ibv_mtu)smaller(self->mtu, (uint64_t)(*mtu - '0'));
}

/* A field is hexadecimal, and ends with a colon or the record. */
static uint64_t take_field(const session *self, const char **at, uint64_t most) {
  char *end;
  const uint64_t value = strtoull(*at, &end, 16);
  if (!isxdigit((unsigned char)**at) || (*end && *end != ':') || value > most)
    fail("%s sent an address that can't be read. If it is perftest, both sides need the same test and flags",
         peer_word(&self->control));
  *at = end + !!*end;
  return value;
}

static address swap_record(const session *self, const address *mine) {
  const bool has_gid = self->control.framed || self->set.gid_index != UNSET;
  char sent[LONG_RECORD] = "", received[LONG_RECORD + 1] = "";
  const char *at = received;
  int length = snprintf(sent, sizeof sent,
                        "%04" PRIx32 ":%04" PRIx32 ":%06" PRIx32 ":%06" PRIx32 ":%08" PRIx32 ":%016" PRIx64 ":",
                        mine->lid, mine->reads, mine->qp_number, mine->first_packet, mine->key, mine->memory);
  for (size_t i = 0; has_gid && i < sizeof mine->gid; i++)
    length += snprintf(sent + length, sizeof sent - (size_t)length, "%02x:", mine->gid.raw[i]);
  snprintf(sent + length, sizeof sent - (size_t)length, "00000000%s", has_gid ? ":" : ""); /* no shared receive queue */
  channel_swap(&self->control, sent, received, has_gid ? LONG_RECORD : SHORT_RECORD);
  address theirs = {.lid = (uint32_t)take_field(self, &at, UINT16_MAX)};
  theirs.reads = (uint32_t)take_field(self, &at, UINT16_MAX);
  theirs.qp_number = (uint32_t)take_field(self, &at, 0xffffff);
  theirs.first_packet = (uint32_t)take_field(self, &at, 0xffffff);
  theirs.key = (uint32_t)take_field(self, &at, UINT32_MAX);
  theirs.memory = take_field(self, &at, UINT64_MAX);
  for (size_t i = 0; has_gid && i < sizeof theirs.gid; i++)
    theirs.gid.raw[i] = (uint8_t)take_field(self, &at, UINT8_MAX);
  return theirs;
}

void handshake_swap_address(const session *self, pair *which) { which->theirs = swap_record(self, &which->mine); }

/* perftest's barrier is the record again. */
void handshake_meet(const session *self) { swap_record(self, &self->pairs->mine); }

static double swap_rate(const session *self, double mine) {
  uint64_t bits;
  memcpy(&bits, &mine, sizeof bits);
  bits = channel_swap_number(&self->control, bits);
  double theirs;
  memcpy(&theirs, &bits, sizeof bits);
  return theirs >= 0 && theirs < 1e15 ? theirs : 0; /* perftest's idle side sends whatever it has */
}

/* perftest sends bandwidths in the unit of its table, which it does not name. Their ratio needs none. */
static tally swap_with_perftest(const session *self, const tally *mine) {
  const double per_message = (double)self->bytes / bytes_in_a_unit(&self->set);
  const uint64_t bytes = channel_swap_number(&self->control, self->bytes);
  tally theirs = {.counted = channel_swap_number(&self->control, mine->counted)};
  const double peak = swap_rate(self, mine->peak_rate * per_message),
               mean = swap_rate(self, mine->send_rate * per_message);
  theirs.send_rate = swap_rate(self, mine->send_rate / 1e6) * 1e6;
  theirs.peak_rate = mean > 0 ? fmin(theirs.send_rate * peak / mean, 1e15) : 0;
  if (peer_posts(&self->set) && bytes != self->bytes)
    fail("%s sent messages of %" PRIu64 " bytes, not %" PRIu64 ". It is perftest, so both sides need the same flags",
         peer_word(&self->control), bytes, self->bytes);
  return theirs;
}

tally handshake_swap_tally(const session *self, const tally *mine) {
  if (!self->control.framed) return swap_with_perftest(self, mine);
  tally theirs = {.sent = channel_swap_number(&self->control, mine->sent)};
  theirs.fewest_sent = channel_swap_number(&self->control, mine->fewest_sent);
  theirs.received = channel_swap_number(&self->control, mine->received);
  theirs.counted = channel_swap_number(&self->control, mine->counted);
  theirs.send_rate = swap_rate(self, mine->send_rate);
  theirs.receive_rate = swap_rate(self, mine->receive_rate);
  theirs.peak_rate = swap_rate(self, mine->peak_rate);
  return theirs;
}
