/* What glueq does with a parser's result, with checks of what must hold for any input. */
#ifndef GLUEQ_FUZZ_SITE_H
#define GLUEQ_FUZZ_SITE_H

#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"
#include "tests/fuzz/input.h"

struct site {
    const struct input *input;
    struct config *config;
    struct runner *runner;
    struct cluster *cluster;
    struct capacity *capacity;
    struct snapshot *snapshot;
    struct estimator *estimator;
    struct warnings warnings;
};

enum site_step {
    STEP_LDIF,
    STEP_XML,
    STEP_JSON,
    STEP_TEXTS,
    STEP_HISTORY,
    STEP_NODES,
    STEP_PENDING,
    STEP_ADVICE,
    STEP_DASHBOARD,
    STEP_LEARN,
    STEP_COUNT
};

static inline bool is_due(const struct site *site, enum site_step step)
{
    return input_takes_turn(site->input, step, STEP_COUNT);
}

/* Reads the part "glueq.conf"; false if it is refused. The site must be freed either way. */
bool site_configure(struct site *site, const struct input *input);
/* Opens the runner too. NULL if no backend has that name. */
const struct backend *site_find_backend(struct site *site, const char *name);
/* Asks the backend, and makes the figures. The part "wants" holds an enum want as a number. */
bool site_survey(struct site *site, const char *backend);
/* After a survey: the formats, the planner, and the estimator's next run. */
void site_use(struct site *site);
void site_publish(const struct site *site, const struct snapshot *snapshot);
void site_free(struct site *site);

#endif
