/* The command line of squeue, and the fields of its rows. */
#ifndef GLUEQ_BACKENDS_SLURM_SQUEUE_H
#define GLUEQ_BACKENDS_SLURM_SQUEUE_H

#include "backends/slurm/slurm.h"

enum column {
    ID,
    TASKS,
    PARTITIONS,
    STATE,
    CPUS,
    NODES,
    LIMIT,
    SUBMIT,
    ELIGIBLE,
    START,
    PRIORITY,
    GID,
    USER, /* from here on, a plain form may lack it */
    ARRAY,
    NODE_LIST, /* from here on, it does */
    PLANNED_NODES,
    ACCOUNT,
    QOS,
    TRES, /* from here on, the job's request */
    MOST_NODES,
    CPUS_PER_NODE,
    TASK_COUNT,
    JOB_GRES, /* from here on, text that its owner wrote, at a fixed width */
    NODE_GRES,
    TASK_GRES,
    LICENCES,
    FEATURES,
    RESERVATION,
    NAMED_NODES,
    COLUMN_COUNT, /* Reason holds blanks and commas, so it follows the columns */
};

/* Starts zeroed. */
struct squeue {
    bool has[COLUMN_COUNT];
    size_t place[COLUMN_COUNT]; /* in a row; of a column that it lacks, the next one's */
    struct buffer fixed;        /* the columns of fixed width, as they look when blank */
    struct buffer format;
    const char *argv[10];

    /* The last row: */
    char *start[COLUMN_COUNT + 1]; /* of each field, by its place */
    struct buffer kind; /* its columns but those of numbers, times, priority and nodes, as a key */
    struct buffer joined; /* its lines, where a column of fixed width holds a line end */
    size_t least_length;  /* of `joined`, while further lines are due; else 0 */
};

/* With `plain`, a form of the first release; so too where the configuration is not known, or a
 * recording has no other. True if it lists the jobs that have just ended. */
bool squeue_choose_form(struct squeue *squeue, const struct slurm *slurm, bool plain);

/* Gives 1 for a row, and 0 for a line that is blank or that the next one continues. The line comes
 * with its CR, if it has one. */
int squeue_split(struct squeue *squeue, char *line, size_t length, struct error *err);

/* For the columns before the request. NULL if the form lacks it. */
static inline char *squeue_field(const struct squeue *squeue, enum column column)
{
    return squeue->has[column] ? squeue->start[squeue->place[column]] : NULL;
}

/* The rest of the row: the request in one piece, "" in a plain form, and the reason. */
int squeue_split_rest(struct squeue *squeue, const char **request, const char **reason,
                      struct error *err);
/* Cuts such a request into its fields. Those that the form lacks are "". */
void squeue_split_request(const struct squeue *squeue, char *request, char *field[COLUMN_COUNT]);

void squeue_free(struct squeue *squeue);

#endif
