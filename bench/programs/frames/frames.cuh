/* Five times the pixel less its four neighbours, in each channel. The border is copied. */
__global__ void sharpen(unsigned *out, const unsigned *in, unsigned width, unsigned height) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const unsigned *const at = in + (size_t)y * width + x;
  unsigned pixel = *at;
  if (x && y && x + 1 < width && y + 1 < height) {
    const unsigned around[] = {at[-1], at[1], *(at - width), at[width]};
    pixel = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      int value = 5 * (int)(*at >> shift & 255);
      for (unsigned other : around) value -= (int)(other >> shift & 255);
      pixel |= (unsigned)(value < 0 ? 0 : value > 255 ? 255 : value) << shift;
    }
  }
  out[at - in] = pixel;
}
