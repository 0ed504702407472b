/* Where commands are found, and the variables that they get. Internal to the runner. */
#ifndef GLUEQ_RUNNER_ENVIRONMENT_H
#define GLUEQ_RUNNER_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

struct environment {
    const char *const *directories; /* of the commands; NULL to search PATH */
    const char *const *configured;  /* NAME=value */
    size_t configured_count;
    const char *const *scrubbed; /* patterns of inherited variables to drop */
    bool bare;                   /* inherit nothing, as under cron */
    /* The directories may lie on a dead file server. After one search has hung, none is made. */
    int64_t timeout_s;
    struct error *hang; /* empty until then; NULL to search without a deadline */
};

/* The directories that are searched, joined by colons, for the caller to free. */
char *environment_search_path(const struct environment *environment) NEVER_NULL;
/* The program's path, for the caller to free. NULL with errno ENOENT, EACCES or ETIMEDOUT. */
char *environment_find(const struct environment *environment, const char *program);
/* Turns this process's environment into a command's: for a child, just before exec. */
void environment_apply(const struct environment *environment, const char *const *extra);

#endif
