/* Finds out whose jobs, and of what size, an expression admits: a slot's START, a submit
 * requirement, a route's requirements. */
#ifndef GLUEQ_BACKENDS_CONDOR_MATCH_H
#define GLUEQ_BACKENDS_CONDOR_MATCH_H

#include "backends/condor/classad.h"
#include "backends/condor/pool.h"

enum match_result {
    MATCH_NO,
    MATCH_YES,
    MATCH_UNKNOWN,
};

/* For one set of owners. */
struct admission {
    uint32_t among;
    enum match_result result;
    /* With MATCH_YES, by resource: of cores, memory and GPUs. 0 and UNLIMITED are no bounds. */
    int64_t least[RESOURCE_GPUS + 1], most[RESOURCE_GPUS + 1];
    bool exact; /* it holds for every job, whatever other attributes it has */
};

struct match {
    struct admission *admissions; /* an owner may be in several */
    size_t count;
    bool closed;      /* no job of anyone's is admitted */
    bool undecided;   /* for every owner, though all of its names are known */
    char assumed[64]; /* an attribute that a new job was taken to lack, or "" */
};

/* Starts with `pool` alone, once that has its owners and its default job. */
struct matcher {
    const struct condor_pool *pool;
    struct classad_evaluator evaluator;
    struct intern_table users, accounts; /* that jobs or the configuration name */
};

void matcher_open(struct matcher *matcher, const struct condor_pool *pool);
/* `my` is the ad that the expression stands in, or NULL. The caller frees `admissions`. */
struct match matcher_judge(struct matcher *matcher, const struct classad *my,
                           const char *expression);
void matcher_close(struct matcher *matcher);

#endif
