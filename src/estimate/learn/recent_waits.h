/* The waits of the latest jobs that have started: of queues, of VOs in queues, or of users. */
#ifndef GLUEQ_ESTIMATE_LEARN_RECENT_WAITS_H
#define GLUEQ_ESTIMATE_LEARN_RECENT_WAITS_H

#include "estimate/features/activity.h"

#define WAIT_LIST_LIMIT 1024
#define STARTED_SUBMISSIONS 64 /* of a queue */
#define STARTED_OWN_SUBMISSIONS 12

struct wait_list {
    uint64_t key;     /* as an activity's */
    float peak_cores; /* the most that it has lately had running: a sign of a limit that is not seen
                       */
    uint32_t count;
    struct submission *started; /* newest first */
};

/* Starts zeroed. At the limit, the lists with the oldest jobs go. */
struct recent_waits {
    int64_t time;            /* it has the jobs that started before this */
    struct wait_list *lists; /* grown by APPEND */
    size_t count;
    struct intern_table index;
};

/* The address holds until the next is added. */
struct wait_list *wait_list_add(struct recent_waits *waits, uint64_t key) NEVER_NULL;
/* An empty one if there is none. */
const struct wait_list *wait_list_find(const struct recent_waits *waits, uint64_t key) NEVER_NULL;

/* Both add the jobs that have started since they were last called. */
void recent_waits_of_queues(struct recent_waits *waits, const struct cluster *cluster,
                            const struct jobs_by_age *by_age, const struct activities *activities);
void recent_waits_of_users(struct recent_waits *waits, const struct cluster *cluster,
                           const struct jobs_by_age *by_age);
void recent_waits_free(struct recent_waits *waits);

#endif
