/* Runs the wrappers of fragments.cuh and softmax.cuh alone, since no simulation can check their
 * assembly. */
#include "kernels/cuda/fragments.cuh"
#include "kernels/cuda/softmax.cuh"
#include "kernels/cuda/state.cuh"

namespace {

using Square = uint16_t[16][16];

DEVICE void store_fragments(uint16_t (&to)[4][2], const uint32_t (&fragments)[4]) {
#pragma unroll
    for (int i = 0; i < 8; i++)
        to[i / 2][i % 2] = (uint16_t)(fragments[i / 2] >> i % 2 * 16);
}

template <typename T> __global__ void probe_kernel(FragmentProbe *probe) {
    Square &a = shared_memory<Square>()[0], &b = shared_memory<Square>()[1];
    int lane = lane_index();
    for (int i = lane; i < 16 * 16; i += LANES) {
        a[i / 16][i % 16] = probe->a[i / 16][i % 16];
        b[i / 16][i % 16] = probe->b[i / 16][i % 16];
    }
    __syncwarp();

    uint32_t left[4], right[4];
    ldmatrix<false>(left, &a[lane / 2][lane % 2 * 8]);
    store_fragments(probe->loaded[lane], left);
    ldmatrix<true>(left, &a[lane / 2][lane % 2 * 8]);
    store_fragments(probe->transposed[lane], left);

    ldmatrix<false>(left, &a[lane % 16][lane / 16 * 8]);
    ldmatrix<true>(right, &b[lane % 16][lane / 16 * 8]);
#pragma unroll
    for (int side = 0; side < 2; side++) {
        float *top = &probe->sums[fragment_row()][8 * side + 2 * fragment_pair()];
        float *bottom = &probe->sums[fragment_row() + 8][8 * side + 2 * fragment_pair()];
        float sums[4] = {top[0], top[1], bottom[0], bottom[1]};
        mma<T>(sums, left, right[2 * side], right[2 * side + 1]);
        top[0] = sums[0], top[1] = sums[1], bottom[0] = sums[2], bottom[1] = sums[3];
    }
    probe->powers[lane] = power_of_two(probe->powers[lane]);
}

Kernel<FragmentProbe *> probe_f16("probe/f16", probe_kernel<F16>);
Kernel<FragmentProbe *> probe_bf16("probe/bf16", probe_kernel<Bf16>);

} // namespace

bool probe_fragments(Device *device, Dtype dtype, FragmentProbe *probe, Error *error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return cuda_use(device, error) && dtype_supported(cuda, dtype, error) &&
           launch(cuda, dtype == DTYPE_F16 ? probe_f16 : probe_bf16, {1, LANES, 2 * sizeof(Square)},
                  probe, error);
}
