/* Checking arguments against a kernel's parameters, and packing them. */
#include "launch/launch.h"
#include "memory/place.h"
#include "os/pages.h"

#include <inttypes.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), MAX_ARGUMENTS = 8191, DESCRIPTION_BYTES = 48 };

static bool is_integer(const cupr_arg *arg) { return arg->kind == CUPR_ARG_SIGNED || arg->kind == CUPR_ARG_UNSIGNED; }

static uint32_t packed_size(const launch_work *launch, const cupr_arg *args, size_t index) {
  return launch->kernel->checked ? launch->kernel->parameters[index].bytes : args[index].bytes;
}

cupr_status launch_measure(const cupr_arg *args, size_t count, launch_work *launch) {
  const cupr_kernel *const kernel = launch->kernel;
  if (kernel->checked && count != kernel->count)
    return REFUSE("%s takes %u argument%s, but %zu %s given", kernel->name, kernel->count, kernel->count == 1 ? "" : "s",
                  count, count == 1 ? "was" : "were");
  if (count > MAX_ARGUMENTS) return REFUSE("cannot launch %s with %zu arguments: the limit is %d", kernel->name, count, MAX_ARGUMENTS);
  size_t given = 0, packed = round_up(count * sizeof(uint32_t), WORD);
  for (size_t i = 0; i < count; i++) {
    if (!args[i].value || !args[i].bytes || (unsigned)args[i].kind > CUPR_ARG_POINTER)
      return REFUSE("argument %zu of %s has no value, no size or an unknown kind", i + 1, kernel->name);
    given += packed_size(launch, args, i);
    packed += round_up(packed_size(launch, args, i), WORD);
  }
  if (given > MAX_ARGUMENT_BYTES)
    return REFUSE("cannot launch %s with %zu bytes of arguments: the limit is %d", kernel->name, given, MAX_ARGUMENT_BYTES);
  launch->count = (uint32_t)count;
  launch->packed_bytes = (uint32_t)packed;
  return CUPR_OK;
}

static const char *describe(parameter type, bool pointer, char text[DESCRIPTION_BYTES]) {
  if (pointer) return "a pointer";
  if (type.kind == PARAMETER_FLOAT && (type.bytes == 4 || type.bytes == 8)) return type.bytes == 4 ? "a float" : "a double";
  static const char *const nouns[] = {[PARAMETER_UNTYPED] = "a value", [PARAMETER_INTEGER] = "an integer",
                                      [PARAMETER_FLOAT] = "a real number", [PARAMETER_STRUCT] = "a struct"};
  snprintf(text, DESCRIPTION_BYTES, "%s of %u byte%s", nouns[type.kind], type.bytes, type.bytes == 1 ? "" : "s");
  return text;
}

static cupr_status refuse_type(const cupr_kernel *kernel, size_t index, const cupr_arg *arg) {
  const parameter wanted = kernel->parameters[index];
  const parameter given = {arg->bytes, is_integer(arg) ? PARAMETER_INTEGER : arg->kind == CUPR_ARG_FLOAT ? PARAMETER_FLOAT : PARAMETER_STRUCT};
  char given_text[DESCRIPTION_BYTES], wanted_text[DESCRIPTION_BYTES];
  const bool fixable = wanted.kind == PARAMETER_FLOAT && arg->kind != CUPR_ARG_POINTER && arg->kind != CUPR_ARG_STRUCT;
  return REFUSE("argument %zu of %s is %s, but the kernel takes %s%s%s", index + 1, kernel->name,
                describe(given, arg->kind == CUPR_ARG_POINTER, given_text),
                wanted.kind == PARAMETER_INTEGER && wanted.bytes == WORD ? "a pointer or " : "", describe(wanted, false, wanted_text),
                !fixable ? "" : wanted.bytes == 4 ? ". Cast it, or write a literal as 2.0f" : ". Cast it, or write a literal as 2.0");
}

/* CUDA's hosts are little-endian, so an integer's low bytes come first. A constant size is a plain load. */
static uint64_t read_word(const cupr_arg *arg) {
  uint64_t word = 0;
  if (arg->bytes == WORD)
    memcpy(&word, arg->value, WORD);
  else if (arg->bytes == sizeof(uint32_t))
    memcpy(&word, arg->value, sizeof(uint32_t));
  else
    memcpy(&word, arg->value, arg->bytes);
  return word;
}

/* PTX does not give the parameter's sign, so a value fits if either sign could hold it. */
static cupr_status convert_integer(const cupr_kernel *kernel, size_t index, const cupr_arg *arg, uint64_t *word) {
  const unsigned from_bits = 8 * arg->bytes, to_bits = 8 * kernel->parameters[index].bytes;
  const bool negative = arg->kind == CUPR_ARG_SIGNED && *word >> (from_bits - 1);
  if (negative && from_bits < 64) *word |= UINT64_MAX << from_bits;
  if (to_bits == 64) return CUPR_OK;
  if (negative ? ~*word >> (to_bits - 1) : *word >> to_bits)
    return REFUSE("argument %zu of %s is %s%" PRIu64 ", which does not fit the kernel's integer of %u byte%s", index + 1,
                  kernel->name, negative ? "-" : "", negative ? -*word : *word, to_bits / 8, to_bits == 8 ? "" : "s");
  *word &= ~(UINT64_MAX << to_bits);
  return CUPR_OK;
}

/* A struct parameter takes anything of its size: C has no name for CUDA's half, or for a struct of one float. */
static bool kinds_agree(parameter_kind wanted, cupr_arg_kind given) {
  if (wanted == PARAMETER_INTEGER) return given != CUPR_ARG_FLOAT && given != CUPR_ARG_STRUCT;
  return wanted != PARAMETER_FLOAT || given == CUPR_ARG_FLOAT;
}

/* Writes whole words, so that equal launches have equal bytes. */
static cupr_status pack_one(const cupr_kernel *kernel, size_t index, const cupr_arg *arg, char *to) {
  const parameter wanted = kernel->checked ? kernel->parameters[index] : (parameter){arg->bytes, PARAMETER_UNTYPED};
  const bool converts = is_integer(arg) && arg->bytes <= WORD && wanted.bytes <= WORD && wanted.kind != PARAMETER_STRUCT;
  if (!kinds_agree(wanted.kind, arg->kind) || (arg->bytes != wanted.bytes && !converts)) return refuse_type(kernel, index, arg);
  if (arg->bytes > WORD) {
    memset(to + round_up(arg->bytes, WORD) - WORD, 0, WORD);
    memcpy(to, arg->value, arg->bytes);
    return CUPR_OK;
  }
  uint64_t word = read_word(arg);
  if (arg->bytes != wanted.bytes) CUPR_TRY(convert_integer(kernel, index, arg, &word));
  memcpy(to, &word, WORD);
  return CUPR_OK;
}

/* An address that neither CUDA nor the CPU knows passes: a kernel's own malloc and function pointers look like that. */
static cupr_status check_pointer(const cupr_kernel *kernel, size_t index, place *found) {
  cupr_device *const device = kernel->module->device;
  const void *const pointer = (const void *)found->address;
  if (found->dead)
    return REFUSE("argument %zu of %s, %p, points to memory that has been freed, or past the end of its block", index + 1, kernel->name, pointer);
  if (found->block || !pointer || device->reaches_pageable) return CUPR_OK;
  place before = {.address = found->address - 1};
  CUresult result = place_identify(device, found);
  if (!result && found->kind == CUPR_MEMORY_PAGEABLE) result = place_identify(device, &before);
  CUPR_TRY(CHECK(result, "cannot launch %s", kernel->name));
  if (found->kind != CUPR_MEMORY_PAGEABLE || before.kind != CUPR_MEMORY_PAGEABLE || !os_readable(pointer)) return CUPR_OK;
  return REFUSE("argument %zu of %s, %p, is host memory that the GPU can't reach. Copy it to a block from cupr_alloc, or allocate it as pinned",
                index + 1, kernel->name, pointer);
}

/* A 64-bit integer may be a CUdeviceptr, so it counts as a use if it points into a block; but it is never refused. */
static bool may_be_address(const cupr_arg *arg) { return arg->bytes == WORD && (arg->kind == CUPR_ARG_POINTER || is_integer(arg)); }

static cupr_status find_blocks(const cupr_arg *args, resource **touched, work *item) {
  const launch_work *const launch = &item->launch;
  item->touched = touched;
  touched[item->touched_count++] = &launch->kernel->module->resource;
  enum { BATCH = 16 };
  for (size_t next = 0; next < launch->count;) {
    place places[BATCH];
    size_t indices[BATCH], count = 0;
    for (; next < launch->count && count < BATCH; next++)
      if (may_be_address(&args[next])) {
        indices[count] = next;
        places[count++].address = (uintptr_t)read_word(&args[next]);
      }
    if (count) places_find(places, count);
    for (size_t i = 0; i < count; i++) {
      if (args[indices[i]].kind == CUPR_ARG_POINTER) CUPR_TRY(check_pointer(launch->kernel, indices[i], &places[i]));
      if (places[i].block) touched[item->touched_count++] = places[i].block;
    }
  }
  return CUPR_OK;
}

cupr_status launch_pack(const cupr_arg *args, uint32_t *packed, resource **touched, work *item) {
  launch_work *const launch = &item->launch;
  uint32_t offset = (uint32_t)round_up(launch->count * sizeof(uint32_t), WORD);
  if (launch->count % 2) packed[launch->count] = 0;
  for (size_t i = 0; i < launch->count; i++) {
    packed[i] = offset;
    CUPR_TRY(pack_one(launch->kernel, i, &args[i], (char *)packed + offset));
    offset += (uint32_t)round_up(packed_size(launch, args, i), WORD);
  }
  launch->packed = packed;
  return find_blocks(args, touched, item);
}
