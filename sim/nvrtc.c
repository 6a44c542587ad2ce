/* NVRTC's interface, over the simulator's own compiler. */
#include "kernel.h"

#include <string.h>

struct nvrtc_program {
  char *source, *name, *log, *ptx, *cubin;
  size_t cubin_bytes, header_count, expression_count;
  source_text *headers;
  char **expressions, **symbols;
};

/* Counts the call and makes it fail on order, but does not keep the lock: compiling takes long. */
static nvrtcResult pass_through(entry which) {
  const entry_guard guard = entry_begin(which, NEEDS_NOTHING);
  entry_end(&guard);
  return guard.result == CUDA_ERROR_OUT_OF_MEMORY ? NVRTC_ERROR_OUT_OF_MEMORY
         : guard.result                           ? NVRTC_ERROR_INVALID_INPUT
                                                  : NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
  PASS(pass_through(ENTRY_nvrtcVersion));
  *major = sim.version / 1000;
  *minor = sim.version % 1000 / 10;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  *count = 1;
  return pass_through(ENTRY_nvrtcGetNumSupportedArchs);
}

nvrtcResult nvrtcGetSupportedArchs(int *targets) {
  targets[0] = sim_architecture();
  return pass_through(ENTRY_nvrtcGetSupportedArchs);
}

static void destroy(nvrtcProgram program) {
  for (size_t i = 0; i < program->header_count; i++) {
    free((void *)(uintptr_t)program->headers[i].name);
    free((void *)(uintptr_t)program->headers[i].text);
  }
  for (size_t i = 0; i < program->expression_count; i++) {
    free(program->expressions[i]);
    if (program->symbols) free(program->symbols[i]);
  }
  free(program->headers);
  free(program->expressions);
  free(program->symbols);
  free(program->source);
  free(program->name);
  free(program->log);
  free(program->ptx);
  free(program->cubin);
  free(program);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int count,
                               const char *const *headers, const char *const *names) {
  PASS(pass_through(ENTRY_nvrtcCreateProgram));
  REQUIRE(source && count >= 0, NVRTC_ERROR_INVALID_INPUT);
  nvrtcProgram made = calloc(1, sizeof *made);
  REQUIRE(made, NVRTC_ERROR_OUT_OF_MEMORY);
  made->source = strdup(source);
  made->name = strdup(name && *name ? name : "default_program");
  bool whole = made->source && made->name && (made->headers = calloc((size_t)count + 1, sizeof *made->headers));
  for (int i = 0; i < count && whole; i++) {
    const source_text header = made->headers[made->header_count++] =
        (source_text){strdup(names[i]), strdup(headers[i])};
    whole = header.name && header.text;
  }
  if (!whole) return destroy(made), NVRTC_ERROR_OUT_OF_MEMORY;
  *program = made;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  destroy(*program);
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *expression) {
  PASS(pass_through(ENTRY_nvrtcAddNameExpression));
  char **const grown = realloc(program->expressions, (program->expression_count + 1) * sizeof(char *));
  REQUIRE(grown, NVRTC_ERROR_OUT_OF_MEMORY);
  program->expressions = grown;
  REQUIRE(grown[program->expression_count] = strdup(expression), NVRTC_ERROR_OUT_OF_MEMORY);
  program->expression_count++;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *expression, const char **symbol) {
  PASS(pass_through(ENTRY_nvrtcGetLoweredName));
  size_t index = 0;
  while (index < program->expression_count && strcmp(program->expressions[index], expression) != 0) index++;
  REQUIRE(program->ptx && index < program->expression_count, NVRTC_ERROR_INVALID_INPUT);
  if (!program->symbols)
    REQUIRE(program->symbols = calloc(program->expression_count, sizeof(char *)), NVRTC_ERROR_OUT_OF_MEMORY);
  if (!program->symbols[index]) program->symbols[index] = image_read_symbol(program->ptx, index);
  return (*symbol = program->symbols[index]) ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *flags) {
  PASS(pass_through(ENTRY_nvrtcCompileProgram));
  REQUIRE(!program->log, NVRTC_ERROR_INVALID_INPUT);
  const program_text text = {{program->name, program->source},
                             program->headers,
                             (const char *const *)program->expressions,
                             program->header_count,
                             program->expression_count};
  PASS(compile_source(&text, count, flags, &program->ptx, &program->log));
  for (int i = 0; i < count && !program->cubin; i++)
    if (strstr(flags[i], "=sm_"))
      REQUIRE(program->cubin = image_write_cubin(program->ptx, &program->cubin_bytes), NVRTC_ERROR_OUT_OF_MEMORY);
  return NVRTC_SUCCESS;
}

static nvrtcResult text_size(entry which, const char *text, size_t *bytes) {
  *bytes = text ? strlen(text) + 1 : 1;
  return pass_through(which);
}

static nvrtcResult get_text(entry which, const char *text, char *to) {
  memcpy(to, text ? text : "", text ? strlen(text) + 1 : 1);
  return pass_through(which);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
  return text_size(ENTRY_nvrtcGetProgramLogSize, program->log, bytes);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *text) {
  return get_text(ENTRY_nvrtcGetProgramLog, program->log, text);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *bytes) {
  return text_size(ENTRY_nvrtcGetPTXSize, program->ptx, bytes);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *text) { return get_text(ENTRY_nvrtcGetPTX, program->ptx, text); }

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
  *bytes = program->cubin_bytes;
  return pass_through(ENTRY_nvrtcGetCUBINSize);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
  if (program->cubin) memcpy(image, program->cubin, program->cubin_bytes);
  return pass_through(ENTRY_nvrtcGetCUBIN);
}
