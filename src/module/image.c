#include "module/image.h"

#include "module/cubin.h"
#include "module/format.h"

#include <errno.h>
#include <string.h>

bool image_add_signatures(const cupr_image *image, signature **list) {
  while (*list) list = &(*list)->next;
  if (image->info.ptx && !signatures_parse(image->info.ptx, list)) return false;
  return image->info.format != CUPR_IMAGE_CUBIN || cubin_add_signatures(image->code, image->info.bytes, list);
}

/* Takes over the code, whether it succeeds or not. `ptx` is what a cubin was made from, or NULL. */
static cupr_status image_make(char *code, size_t bytes, const char *ptx, const char *what, cupr_image **image) {
  const size_t mark = code ? (size_t)(skip_byte_order_mark(code) - code) : 0;
  if (mark) memmove(code, code + mark, (bytes -= mark) + 1);
  cupr_image_format format = CUPR_IMAGE_PTX;
  const char *const fault = code ? format_check(code, bytes, &format) : nullptr;
  if (fault) return free(code), REFUSE("cannot use %s: %s", what, fault);
  cupr_image *const made = code ? calloc(1, sizeof *made) : nullptr;
  if (!made) return free(code), CHECK(RESULT_NO_HOST_MEMORY, "cannot use %s", what);
  *made = (cupr_image){
      {format, code, bytes, format == CUPR_IMAGE_PTX ? code : ptx, "", false, {0}}, strdup(what), .code = code};
  if (!made->what || !image_add_signatures(made, &made->kernels))
    return cupr_image_destroy(made), CHECK(RESULT_NO_HOST_MEMORY, "cannot use %s", what);
  *image = made;
  return CUPR_OK;
}

cupr_status image_from_output(char *record, reader output, const char *what, cupr_image **image) {
  size_t cubin_bytes, ptx_bytes;
  const char *const cubin = reader_field(&output, &cubin_bytes), *const ptx = reader_field(&output, &ptx_bytes);
  const char *const log = reader_field(&output, nullptr);
  if (!ptx)
    return free(record),
           FAIL(CUPR_ERR_COMPILE,
                "the compiler gave no PTX for %s. Leave out flags such as -dlto, which ask for another output", what);
  buffer code = {};
  buffer_add(&code, cubin ? cubin : ptx, cubin ? cubin_bytes : ptx_bytes);
  const cupr_status status = image_make(code.bytes, code.size, ptx, what, image);
  if (status) return free(record), status;
  (*image)->record = record;
  (*image)->names = output;
  (*image)->info.log = log ? log : "";
  return CUPR_OK;
}

cupr_status cupr_image_read(const void *code, size_t bytes, cupr_image **image) {
  NEED_OUTPUT(image);
  NEED(code);
  if (bytes > MAX_IMAGE_BYTES) return REFUSE("cannot use an image of %zu bytes: the limit is 2 GiB", bytes);
  buffer copy = {};
  buffer_add(&copy, code, bytes);
  return image_make(copy.bytes, bytes, nullptr, "the image", image);
}

cupr_status read_users_file(const char *path, size_t limit, char **contents, size_t *bytes) {
  const int error = os_read_file(path, limit, contents, bytes);
  if (!error) return CUPR_OK;
  if (error == EFBIG) return REFUSE("cannot read %s: it is past the limit of %zu MiB", path, limit / MIB);
  return FAIL(error == ENOENT   ? CUPR_ERR_NOT_FOUND
              : error == ENOMEM ? CUPR_ERR_OUT_OF_MEMORY
                                : CUPR_ERR_IO,
              "cannot read %s: %s. Check the path%s", path, os_error_text(error),
              path[0] == '/' ? "" : ", which is relative to the working directory");
}

cupr_status cupr_image_read_file(const char *path, cupr_image **image) {
  NEED_OUTPUT(image);
  NEED(path);
  char *code;
  size_t bytes;
  CUPR_TRY(read_users_file(path, MAX_IMAGE_BYTES, &code, &bytes));
  return image_make(code, bytes, nullptr, path, image);
}

cupr_status cupr_image_describe(const cupr_image *image, cupr_image_info *info) {
  NEED_OUTPUT(info);
  NEED(image);
  *info = image->info;
  return CUPR_OK;
}

static bool same_expression(const char *a, const char *b) {
  a += strspn(a, " &");
  b += strspn(b, " &");
  while (*a && *a == *b) {
    a += 1 + strspn(a + 1, " ");
    b += 1 + strspn(b + 1, " ");
  }
  return *a == *b;
}

const char *names_look_up(reader names, const char *expression) {
  for (const char *listed; names.at < names.end && (listed = reader_field(&names, nullptr));) {
    const char *const symbol = reader_field(&names, nullptr);
    if (same_expression(listed, expression)) return symbol;
  }
  return nullptr;
}

cupr_status cupr_image_symbol(const cupr_image *image, const char *name_expression, const char **symbol) {
  NEED_OUTPUT(symbol);
  NEED(image);
  NEED(name_expression);
  return (*symbol = names_look_up(image->names, name_expression))
             ? CUPR_OK
             : FAIL(CUPR_ERR_NOT_FOUND, "\"%s\" was not among the name_expressions when %s was compiled",
                    name_expression, image->what);
}

cupr_status cupr_image_kernels(const cupr_image *image, cupr_kernel_info *kernels, size_t capacity, size_t *count) {
  NEED_OUTPUT(count);
  NEED(image);
  if (capacity) NEED(kernels);
  bool known = image->info.format == CUPR_IMAGE_CUBIN;
  for (const signature *each = image->kernels; each; each = each->next) known &= each->facts.architecture != 0;
  if (!known)
    return FAIL(CUPR_ERR_UNSUPPORTED, "%s is not a GPU's cubin, so it does not tell its kernels' registers",
                image->what);
  if (cubin_is_relocatable(image->code))
    return FAIL(CUPR_ERR_UNSUPPORTED, "%s is relocatable, so what its kernels need is not known until it is linked",
                image->what);
  for (const signature *each = image->kernels; each; each = each->next)
    if ((*count)++ < capacity) kernels[*count - 1] = each->facts;
  return CUPR_OK;
}

void cupr_image_destroy(cupr_image *image) {
  if (!image) return;
  signatures_free(image->kernels);
  free(image->what);
  free(image->code);
  free(image->record);
  free(image);
}
