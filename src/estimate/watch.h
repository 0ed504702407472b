/* Follows a sample of jobs from run to run, and learns from their waits. It is about single jobs,
 * and so private. */
#ifndef GLUEQ_ESTIMATE_WATCH_H
#define GLUEQ_ESTIMATE_WATCH_H

#include "estimate/lesson.h"

#define LESSON_LIMIT 1024

/* Starts zeroed. */
struct watch {
    struct survey survey;   /* of the last run; without situations if there was none */
    struct lesson *lessons; /* of jobs that still waited then; grown by APPEND */
    size_t lesson_count;
};

/* Learns from what has happened since the watch's survey, which must be earlier than the cluster.
 */
void watch_learn(struct watch *watch, struct knowledge *knowledge, const struct cluster *cluster,
                 const struct lineup *lineup);
void watch_free(struct watch *watch);

#endif
