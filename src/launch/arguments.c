/* Checking arguments against a kernel's parameters, and finding the blocks that they point into. */
#include "launch/launch.h"
#include "memory/place.h"
#include "memory/texture.h"
#include "os/pages.h"

#include <inttypes.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), DESCRIPTION_BYTES = 48, LOWEST_ADDRESS = 4 << 20 };

#define BIT(kind) (1U << (kind))
enum { INTEGERS = BIT(CUPR_ARG_SIGNED) | BIT(CUPR_ARG_UNSIGNED), ANY_KIND = BIT(CUPR_ARG_POINTER + 1) - 1 };

/* A struct parameter takes anything of its size: C has no name for CUDA's half, or for a struct of one float. */
static const unsigned char accepted_kinds[] = {[PARAMETER_UNTYPED] = ANY_KIND,
                                               [PARAMETER_INTEGER] = INTEGERS | BIT(CUPR_ARG_POINTER),
                                               [PARAMETER_FLOAT] = BIT(CUPR_ARG_FLOAT),
                                               [PARAMETER_STRUCT] = ANY_KIND,
                                               [PARAMETER_POINTER] = BIT(CUPR_ARG_POINTER)};

cupr_status launch_check_count(const cupr_kernel *kernel, size_t count) {
  if (kernel->checked && count != kernel->count)
    return REFUSE("%s takes %u argument%s, but %zu %s given", kernel->name, kernel->count,
                  kernel->count == 1 ? "" : "s", count, count == 1 ? "was" : "were");
  return count <= MAX_ARGUMENTS
             ? CUPR_OK
             : REFUSE("cannot launch %s with %zu arguments: the limit is %d", kernel->name, count, MAX_ARGUMENTS);
}

static const char *describe(parameter type, bool pointer, char text[DESCRIPTION_BYTES]) {
  if (pointer) return "a pointer";
  if (type.kind == PARAMETER_FLOAT && (type.bytes == 4 || type.bytes == 8))
    return type.bytes == 4 ? "a float" : "a double";
  static const char *const nouns[] = {[PARAMETER_UNTYPED] = "a value",
                                      [PARAMETER_INTEGER] = "an integer",
                                      [PARAMETER_FLOAT] = "a real number",
                                      [PARAMETER_STRUCT] = "a struct"};
  snprintf(text, DESCRIPTION_BYTES, "%s of %u byte%s", nouns[type.kind], type.bytes, type.bytes == 1 ? "" : "s");
  return text;
}

SLOW_PATH static cupr_status refuse_type(const cupr_kernel *kernel, size_t index, const cupr_arg *arg) {
  const parameter wanted = kernel->parameters[index];
  const parameter given = {arg->bytes, BIT(arg->kind) & INTEGERS     ? PARAMETER_INTEGER
                                       : arg->kind == CUPR_ARG_FLOAT ? PARAMETER_FLOAT
                                                                     : PARAMETER_STRUCT};
  char given_text[DESCRIPTION_BYTES], wanted_text[DESCRIPTION_BYTES];
  const bool fixable = wanted.kind == PARAMETER_FLOAT && arg->kind != CUPR_ARG_POINTER && arg->kind != CUPR_ARG_STRUCT;
  return REFUSE("argument %zu of %s is %s, but the kernel takes %s%s%s", index + 1, kernel->name,
                describe(given, arg->kind == CUPR_ARG_POINTER, given_text),
                wanted.kind == PARAMETER_INTEGER && wanted.bytes == WORD ? "a pointer or " : "",
                describe(wanted, wanted.kind == PARAMETER_POINTER, wanted_text),
                !fixable            ? ""
                : wanted.bytes == 4 ? ". Cast it, or write a literal as 2.0f"
                                    : ". Cast it, or write a literal as 2.0");
}

/* For an argument that is not of the parameter's size and kind. Only an integer gets by, if either sign could hold its
 * value, since PTX does not give the parameter's. CUDA's hosts are little-endian, so the low bytes come first. */
static cupr_status convert(const cupr_kernel *kernel, size_t index, const cupr_arg *arg, uint64_t *word) {
  const parameter wanted = kernel->parameters[index];
  if (!(BIT(arg->kind) & INTEGERS) || arg->bytes > WORD || wanted.bytes > WORD || wanted.kind == PARAMETER_FLOAT ||
      wanted.kind == PARAMETER_STRUCT)
    return refuse_type(kernel, index, arg);
  *word = 0;
  memcpy(word, arg->value, arg->bytes);
  /* A CUdeviceptr passes for a pointer, and so does 0. A count that has changed places with one does not. */
  if (wanted.kind == PARAMETER_POINTER && *word && (arg->bytes < WORD || *word < LOWEST_ADDRESS))
    return refuse_type(kernel, index, arg);
  const unsigned from_bits = 8 * arg->bytes, to_bits = 8 * wanted.bytes;
  const bool negative = arg->kind == CUPR_ARG_SIGNED && *word >> (from_bits - 1);
  if (negative && from_bits < 64) *word |= UINT64_MAX << from_bits;
  if (to_bits == 64 || !(negative ? ~*word >> (to_bits - 1) : *word >> to_bits)) return CUPR_OK;
  return REFUSE("argument %zu of %s is %s%" PRIu64 ", which does not fit the kernel's integer of %u byte%s", index + 1,
                kernel->name, negative ? "-" : "", negative ? -*word : *word, wanted.bytes,
                wanted.bytes == 1 ? "" : "s");
}

/* An address that neither CUDA nor the CPU knows passes: a kernel's own malloc and function pointers look like that. */
SLOW_PATH static cupr_status check_foreign_pointer(const cupr_kernel *kernel, size_t index, const void *pointer) {
  cupr_device *const device = kernel->module->device;
  place found = {.address = (uintptr_t)pointer}, before = {.address = found.address - 1};
  places_find(&found, 1);
  if (found.dead)
    return REFUSE("argument %zu of %s, %p, points to memory that has been freed, or past the end of its block",
                  index + 1, kernel->name, pointer);
  if (place_is_remote(&found, device))
    return CHECK(place_open_remote(&found, device),
                 "argument %zu of %s, %p, is memory of GPU %d, and the kernel runs on GPU %d", index + 1, kernel->name,
                 pointer, found.device->ordinal, device->ordinal);
  if (device->reaches_pageable) return CUPR_OK;
  CUresult result = place_identify(device, &found);
  if (!result && found.kind == CUPR_MEMORY_PAGEABLE) result = place_identify(device, &before);
  CUPR_TRY(CHECK(result, "cannot launch %s", kernel->name));
  if (found.kind != CUPR_MEMORY_PAGEABLE || before.kind != CUPR_MEMORY_PAGEABLE || !os_readable(pointer))
    return CUPR_OK;
  return REFUSE("argument %zu of %s, %p, is host memory that the GPU can't reach. Copy it to a block from cupr_alloc, "
                "or allocate it as pinned",
                index + 1, kernel->name, pointer);
}

static const void *address_in(const cupr_arg *arg) {
  const void *address;
  memcpy(&address, arg->value, WORD);
  return address;
}

/* For a pointer that is not plainly to a block. The kernel gets a texture's handle in place of its address. */
SLOW_PATH static cupr_status bind_other(const cupr_arg *args, size_t index, const launch_room *room, work *item) {
  const cupr_kernel *const kernel = item->launch.kernel;
  bool live;
  cupr_texture *const texture = texture_at(address_in(&args[index]), &live);
  item->launch.foreign |= !texture;
  if (!texture) return check_foreign_pointer(kernel, index, address_in(&args[index]));
  if (!live || texture->device != kernel->module->device)
    return REFUSE("argument %zu of %s is a texture %s", index + 1, kernel->name,
                  live ? "of another GPU" : "that has been destroyed");
  room->values[index] = &texture->handle;
  room->touched[item->touched_count++] = &texture->life.resource;
  return CUPR_OK;
}

/* `candidates` are the arguments that could be addresses. A 64-bit integer may be a CUdeviceptr, so it counts as a use
 * if it points into a block; but it is never refused. */
static cupr_status find_blocks(const cupr_arg *args, const launch_room *room, uint32_t candidates, work *item) {
  const cupr_kernel *const kernel = item->launch.kernel;
  uint32_t found = 0, foreign = 0;
  room->touched[found++] = &kernel->module->life.resource;
  ledger_lock();
  for (uint32_t i = 0; i < candidates; i++) {
    const cupr_arg *const arg = room->candidates[i];
    bool plain;
    if ((room->touched[found] = place_block((uintptr_t)address_in(arg), kernel->module->device, &plain))) found++;
    if (!plain && arg->kind == CUPR_ARG_POINTER && address_in(arg)) room->candidates[foreign++] = arg;
  }
  ledger_unlock();
  item->touched = room->touched;
  item->touched_count = found;
  for (uint32_t i = 0; i < foreign; i++) CUPR_TRY(bind_other(args, (size_t)(room->candidates[i] - args), room, item));
  return CUPR_OK;
}

static cupr_status check_argument(const cupr_kernel *kernel, const cupr_arg *args, uint32_t index) {
  const cupr_arg *const arg = &args[index];
  return arg->value && arg->bytes && (unsigned)arg->kind <= CUPR_ARG_POINTER
             ? CUPR_OK
             : REFUSE("argument %u of %s has no value, no size or an unknown kind", index + 1, kernel->name);
}

/* For a kernel whose parameters are not known: they are taken to be as the arguments are. */
SLOW_PATH static cupr_status assume_parameters(const launch_work *launch, const cupr_arg *args, parameter *assumed) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < launch->count; bytes += args[i++].bytes) {
    CUPR_TRY(check_argument(launch->kernel, args, i));
    assumed[i] = (parameter){args[i].bytes, PARAMETER_UNTYPED};
  }
  return bytes <= MAX_ARGUMENT_BYTES ? CUPR_OK
                                     : REFUSE("cannot launch %s with %zu bytes of arguments: the limit is %d",
                                              launch->kernel->name, bytes, MAX_ARGUMENT_BYTES);
}

cupr_status launch_bind(const cupr_arg *args, const launch_room *room, work *item) {
  launch_work *const launch = &item->launch;
  const cupr_kernel *const kernel = launch->kernel;
  if (!kernel->checked) CUPR_TRY(assume_parameters(launch, args, room->parameters));
  const parameter *const wanted = kernel->checked ? kernel->parameters : room->parameters;
  uint32_t candidates = 0;
  for (size_t i = 0, count = launch->count; i < count; i++) {
    const cupr_arg arg = args[i];
    room->values[i] = (void *)(uintptr_t)arg.value;
    if (__builtin_expect(arg.bytes != wanted[i].bytes || (unsigned)arg.kind > CUPR_ARG_POINTER || !arg.value ||
                             !(accepted_kinds[wanted[i].kind] >> arg.kind & 1),
                         0)) {
      CUPR_TRY(check_argument(kernel, args, (uint32_t)i));
      CUPR_TRY(convert(kernel, i, &args[i], room->values[i] = &room->converted[i]));
      if (wanted[i].bytes != WORD) continue;
    }
    if (arg.bytes == WORD && accepted_kinds[PARAMETER_INTEGER] >> arg.kind & 1)
      room->candidates[candidates++] = &args[i];
  }
  launch->parameters = wanted;
  launch->values = room->values;
  return find_blocks(args, room, candidates, item);
}
