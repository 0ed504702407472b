#include "backends/list.h"

extern const struct backend backend_pbs, backend_slurm, backend_lsf, backend_sge, backend_condor;

const struct backend *const backends[] = {
    &backend_pbs, &backend_slurm, &backend_lsf, &backend_sge, &backend_condor, NULL,
};
