/* How Slurm prints values. */
#ifndef GLUEQ_BACKENDS_SLURM_VALUES_H
#define GLUEQ_BACKENDS_SLURM_VALUES_H

#include "model/cluster.h"

/* From a list of X(Key), makes `enum key`, and `keys` with Slurm's spelling of each. */
#define SLURM_KEY_NUMBER(key) key,
#define SLURM_KEY_TEXT(key) #key,
#define SLURM_KEYS(list)                                                                           \
    enum key {                                                                                     \
        list(SLURM_KEY_NUMBER) KEY_COUNT                                                           \
    };                                                                                             \
    static const char *const keys[] = {list(SLURM_KEY_TEXT)}

/* DefMemPerCPU or DefMemPerNode, and the like. */
struct slurm_memory {
    int64_t mb; /* 0 if it is not set */
    bool per_cpu;
};

/* Cuts a row at '|' into exactly `count` fields; the last keeps any further '|'. */
int slurm_split(char *line, char **fields, size_t count, struct error *err);
/* Cuts a line of scontrol's KEY=VALUE words, and gives the first value of each of the keys, or "".
 * It stops at a Reason or Comment, which is free text, and gives that rest of the line. */
char *slurm_pick(char *line, const char *const *keys, size_t count, char **values);

/* "", (null), N/A or NONE. */
bool slurm_is_none(const char *text);
/* Whether a list between commas has the word, in either case. */
bool slurm_lists(const char *list, const char *word);

/* `what` names the value in an error. */
int slurm_count(const char *text, const char *what, int64_t limit, int64_t *count,
                struct error *err);
/* The number that starts the text, or `otherwise`. With a unit, as in 62.50G, it comes in MB. */
int64_t slurm_amount(const char *text, int64_t otherwise);
/* The amount of one item in a list such as cpu=2,mem=4G; or UNKNOWN. */
int64_t slurm_amount_in(const char *list, const char *name);
/* From the values of the two keys, of which Slurm prints one. */
struct slurm_memory slurm_memory_of(const char *per_cpu, const char *per_node);
/* The number in "slurm(64030)", or the text's own; or UNKNOWN. */
int64_t slurm_uid_in(const char *user);
/* A duration, UNLIMITED or UNKNOWN. */
int slurm_time_limit(const char *text, int64_t *seconds, struct error *err);
/* Epoch seconds or UNKNOWN. */
int slurm_time(const char *text, int64_t *time, struct error *err);

/* Adds the GPUs of a list such as gpu:a100:2(IDX:0-1),gres:gpu:2 or gres/gpu:t4=1, `times` over.
 * Only with `adds_types` does the cluster learn new types. False if a type is not known. */
bool slurm_add_gpus(struct cluster *cluster, const char *list, int64_t times, bool adds_types,
                    struct resources *gpus);

typedef int host_handler(void *context, const char *host, struct error *err);

/* Calls `handle` for each host of a list such as wn[001-003,7],gpu1,r[1-2]n[1-4], until it fails.
 */
int slurm_expand_hosts(const char *list, host_handler *handle, void *context, struct error *err);

#endif
