#include "backends/list.h"

extern const struct backend backend_slurm;
extern const struct backend __attribute__((weak)) backend_pbs, backend_lsf, backend_sge,
    backend_condor;

const struct backend *const backends[BACKEND_COUNT] = {
    &backend_pbs, &backend_slurm, &backend_lsf, &backend_sge, &backend_condor,
};
