// Built by nvcc into a fatbin, where there is an nvcc.
extern "C" __global__ void answer(int *out, float scale) { *out = (int)(21 * scale); }
