/* Reads condor_status's slots, and sums them up by machine. */
#ifndef GLUEQ_BACKENDS_CONDOR_SLOTS_H
#define GLUEQ_BACKENDS_CONDOR_SLOTS_H

#include "backends/backend.h"
#include "backends/condor/rows.h"

/* Set `warnings` and zero the rest. */
struct condor_slots {
    struct warnings *warnings;
    struct condor_rows rows;
    struct intern_table names;
    struct condor_machine *machines; /* of each name */
};

struct command condor_slots_command(struct condor_slots *slots);
/* Adds each machine, open to all queues. Returns the CPUs of the largest that takes jobs. */
int64_t condor_add_machines(const struct condor_slots *slots, struct cluster *cluster);
void condor_slots_free(struct condor_slots *slots);

#endif
