/* Figures as GLUE's attributes, with each schema's units and placeholders. */
#ifndef GLUEQ_LDIF_ATTRIBUTES_H
#define GLUEQ_LDIF_ATTRIBUTES_H

#include "ldif/writer.h"
#include "model/snapshot.h"

/* GLUE 1's customary "no data, keep away". */
#define NO_DATA_JOBS 444444
#define NO_DATA_SECONDS 2146660842
/* "Unlimited or unknown" in both schemas. */
#define UNDEFINED_NUMBER 999999999
#define UNDEFINED_TEXT "UNDEFINEDVALUE"

struct attribute {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;   /* UNKNOWN for an attribute that must be absent */
    bool assumed;     /* the scheduler did not tell, so a site's static value is better */
};

/* Starts zeroed. */
struct attributes {
    struct attribute items[32];
    size_t count;
    char slots_with_duration[48 * (SHORTER_JOBS_MAX + 1)]; /* that attribute's text */
};

/* A queue's limits with the state of one of its VOs. */
struct figures share_figures(const struct figures *queue, const struct figures *vo);

void glue1_ce_attributes(struct attributes *list, const struct snapshot *snapshot,
                         const struct figures *figures);
void glue1_view_attributes(struct attributes *list, const struct figures *figures);
void glue2_share_attributes(struct attributes *list, const struct figures *figures,
                            struct shorter_jobs shorter);
void glue2_service_attributes(struct attributes *list, const struct snapshot *snapshot);
void glue2_manager_attributes(struct attributes *list, const struct snapshot *snapshot);
/* GLUE 2's word for an enum queue_status. */
const char *glue2_serving_state(int64_t status) NEVER_NULL;

static inline bool attribute_is_absent(const struct attribute *attribute)
{
    return !attribute->text && attribute->number == UNKNOWN;
}

void attribute_write(struct ldif_writer *writer, const struct attribute *attribute);
void attributes_write(struct ldif_writer *writer, const struct attributes *list);

/* GLUE 2's form of a time. */
struct glue2_time {
    char text[32];
};

struct glue2_time glue2_time(int64_t time);

static inline int64_t known_or(int64_t value, int64_t otherwise)
{
    return value == UNKNOWN ? otherwise : value;
}

#endif
