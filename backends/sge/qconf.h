/* The cell's configuration: objects with keys and values, as qconf shows them. */
#ifndef GLUEQ_BACKENDS_SGE_QCONF_H
#define GLUEQ_BACKENDS_SGE_QCONF_H

#include "base/intern.h"
#include "runner/runner.h"

enum sge_kind {
    /* One object, named "": */
    SGE_COMPLEXES, /* a key for each resource */
    SGE_CONFIGURATION,
    SGE_SCHEDULER,
    /* All that there are: */
    SGE_QUEUES,
    SGE_QUOTAS,
    /* Names alone: */
    SGE_GROUP_NAMES,
    SGE_LIST_NAMES,
    SGE_PROJECT_NAMES,
    SGE_USER_NAMES,
    /* Those that are asked for by name: */
    SGE_CALENDARS,
    SGE_GROUPS,
    SGE_HOSTS,
    SGE_LISTS,
    SGE_PES,
    SGE_PROJECTS,
    SGE_USERS,
    SGE_KIND_COUNT,
};

/* Starts zeroed. */
struct sge_objects {
    enum sge_answer {
        SGE_UNASKED, /* not needed, or not in the recording */
        SGE_READ,
        SGE_FAILED,
    } answer;
    struct intern_table wanted; /* the names to ask for */
    struct intern_table names, keys;
    struct error problem; /* if it failed */

    enum sge_kind kind;
    struct intern_table pairs; /* of numbers in `names` and `keys`; they number `values` */
    struct buffer *values;
    struct arena arena;
    const char **argv;
    uint32_t current;
    struct buffer line;
};

/* Forgets any earlier answer. Gives false if there is nothing to ask, or a recording lacks it. */
bool sge_objects_command(struct sge_objects *objects, enum sge_kind kind,
                         const struct runner *runner, struct command *command);
/* Once the command has run. */
void sge_objects_conclude(struct sge_objects *objects, const struct command *command);
void sge_objects_free(struct sge_objects *objects);

/* Whether the object was shown to its end. */
bool sge_has_object(const struct sge_objects *objects, const char *name);
/* "" for NONE, and for what is not there. The lines of a repeated key are parted by newlines. */
const char *sge_value(const struct sge_objects *objects, const char *name, const char *key);
/* Whether some object has a value for the key, with that part in it. */
bool sge_any_value_holds(const struct sge_objects *objects, const char *key, const char *part);
/* Adds the words of a list, which blanks or commas part. */
void sge_add_words(struct intern_table *words, const char *list);
/* The value of `name` in a list of NAME=VALUE, for the caller to free; or NULL. */
char *sge_find_assignment(const char *list, const char *name);
/* For people. */
const char *sge_kind_words(enum sge_kind kind);

#endif
