/* Packs weights, and divides a linear op between the norm, oneDNN and our own product. */
#include <assert.h>
#include <string.h>

#include "kernels/cpu/device.h"
#include "kernels/cpu/sizes.h"

typedef struct {
    float *panels;
    const float *host; /* [outputs][inputs] */
    int outputs, inputs;
} Packing;

/* A strip is PANEL_INPUT_MULTIPLE inputs of one panel: a cache line of each host row. */
static void pack_strip(const Packing *packing, int first_output, int first_input, float *strip) {
    int outputs = min_int(PANEL_OUTPUTS, packing->outputs - first_output);
    int inputs = min_int(PANEL_INPUT_MULTIPLE, packing->inputs - first_input);
    if (outputs < PANEL_OUTPUTS || inputs < PANEL_INPUT_MULTIPLE)
        memset(strip, 0, panel_floats(PANEL_INPUT_MULTIPLE) * sizeof(float));
    for (int output = 0; output < outputs; output++) {
        const float *row = packing->host + (size_t)(first_output + output) * packing->inputs;
        for (int input = 0; input < inputs; input++)
            strip[input * PANEL_OUTPUTS + output] = row[first_input + input];
    }
}

static void pack_job(const void *arguments, const Worker *worker) {
    const Packing *packing = arguments;
    int panel_strips = divide_up(packing->inputs, PANEL_INPUT_MULTIPLE), strip, end;
    worker_share(worker, divide_up(packing->outputs, PANEL_OUTPUTS) * panel_strips, &strip, &end);
    for (; strip < end; strip++)
        pack_strip(packing, strip / panel_strips * PANEL_OUTPUTS,
                   strip % panel_strips * PANEL_INPUT_MULTIPLE,
                   packing->panels + strip * panel_floats(PANEL_INPUT_MULTIPLE));
}

bool cpu_load_matrix(Device *device, const Matrix *matrix, int first, int count, const float *host,
                     Error *error) {
    if (!cpu_require_f32(matrix->dtype, error))
        return false;
    assert(first % PANEL_OUTPUTS == 0 && first + count <= matrix->outputs);
    float *panels = (float *)matrix->data + first / PANEL_OUTPUTS * panel_floats(matrix->inputs);
    team_run(&((CpuDevice *)device)->team, pack_job,
             &(Packing){panels, host, count, matrix->inputs});
    return true;
}

static void drop_rows(LinearOp *op, int rows) {
    size_t output_floats = (size_t)rows * op->weight.outputs;
    op->rows -= rows;
    op->input = (const float *)op->input + (size_t)rows * op->weight.inputs;
    op->output = (float *)op->output + output_floats;
    if (op->residual)
        op->residual += output_floats;
}

bool cpu_linear(Device *device, const LinearOp *op, Error *error) {
    CpuDevice *cpu = (CpuDevice *)device;
    if (!cpu_require_f32(op->weight.dtype, error))
        return false;
    size_t input_bytes = linear_input_bytes(op->rows, op->weight.inputs);
    assert(op->scratch.bytes >= input_bytes);
    LinearOp rest = *op;
    rest.scratch =
        (Scratch){(char *)op->scratch.data + input_bytes, op->scratch.bytes - input_bytes};
    if (op->norm.gain || op->row_index) {
        float *prepared = op->normed ? op->normed : op->scratch.data;
        NormOp norm = {op->rows, op->weight.inputs, op->norm, op->input, prepared};
        team_run(&cpu->team, cpu->kernels->norm, &(GatherOp){norm, op->row_index});
        rest.input = prepared;
    }
    while (rest.rows >= ONEDNN_ROWS) {
        bool ran;
        if (!onednn_multiply(cpu->onednn, &rest, &ran, error))
            return false;
        if (!ran)
            break;
        drop_rows(&rest, ONEDNN_ROWS);
    }
    if (rest.rows)
        team_run(&cpu->team, cpu->kernels->matmul, &rest);
    return true;
}
