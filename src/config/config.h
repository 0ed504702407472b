/* The whole configuration. It owns its strings. */
#ifndef GLUEQ_CONFIG_CONFIG_H
#define GLUEQ_CONFIG_CONFIG_H

#include "config/ce.h"
#include "config/sections.h"

/* A backend's own section. */
struct backend_config {
    const char *backend;
    const struct section *section; /* NULL if it has none */
    void *values;
};

struct config {
    struct ce_config ce;
    struct scheduler_config scheduler;
    struct snapshot_config snapshot;
    struct history_config history;
    struct ldap_config ldap;
    struct priority_config priority;
    const char **environment; /* NAME=value */
    size_t environment_count;
    struct queue_config *queues; /* the sections; see config_find_queue() */
    size_t queue_count;
    struct merged_queues *merged;
    struct vo_config *vos;
    size_t vo_count;
    struct backend_config *backends;
    size_t backend_count;
    struct arena arena;
};

/* Every setting at its default. */
struct config *config_new(void) NEVER_NULL;
void config_free(struct config *config);
/* Makes a backend's name and its section, if any, valid in the file. */
void config_allow_backend(struct config *config, const char *name, const struct section *section);
/* Sets scheduler.backend, if `name` was allowed. */
int config_choose_backend(struct config *config, const char *name, struct error *err);

/* What the sections say of a queue, or NULL if none covers it. For each key, a section of just
 * that name goes first, then one that lists it, then a pattern; among equals, the first. */
const struct queue_config *config_find_queue(const struct config *config, const char *name);
/* The names and patterns of sections that cover none of these queues, for the caller to free.
 * Both lists end in NULL. */
const char **config_unmatched_queues(const struct config *config,
                                     const char *const *queues) NEVER_NULL;
/* These add the settings if the name is new. The address holds until the next are added. */
struct queue_config *config_queue(struct config *config, const char *name) NEVER_NULL;
struct vo_config *config_vo(struct config *config, const char *name) NEVER_NULL;
/* Whether the queue, whose settings may be NULL, is open to the VO. */
bool config_queue_admits(const struct queue_config *queue, const char *vo);
/* The struct of a backend's section, or NULL. */
const void *config_of_backend(const struct config *config, const char *name);
/* Differs between configurations whose [queue] and [vo] sections give other figures. */
uint64_t config_fingerprint(const struct config *config);
/* Differs between configurations that may reach another scheduler. */
uint64_t config_scheduler_fingerprint(const struct config *config);

#endif
