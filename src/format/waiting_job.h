/* How a waiting job is worded, in every view of the plan. */
#ifndef GLUEQ_FORMAT_WAITING_JOB_H
#define GLUEQ_FORMAT_WAITING_JOB_H

#include "base/number.h"
#include "format/json.h"
#include "plan/plan.h"

#define PLAN_FORMAT_VERSION 1

/* The scheduler has not started the job, and may know better. */
#define FITS_NOW_NOTE "fits now, unless it needs certain nodes, memory or licences"

extern const char *const job_state_words[JOB_STATE_COUNT];

/* "now" or "in 2h 5m". */
struct duration_text words_of_start(int64_t start, int64_t now);
/* A priority or a part of it, with the digits that the priority's size calls for; "-" for NAN. */
struct duration_text words_of_points(double points, double priority);
/* The names of its queues, with commas between, for the caller to free. */
char *words_of_queues(const struct cluster *cluster, const struct job *job) NEVER_NULL;

/* The scheduler's own estimate of a start, or UNKNOWN. */
int64_t scheduler_start_of(const struct job *job);

/* These give new references. */
/* The members that all documents about a plan begin with. */
json_t *json_of_plan_heading(const struct plan *plan);
/* `planned` is NULL for a job that runs. */
json_t *json_of_job(const struct plan *plan, uint32_t job, const struct planned_job *planned);
/* null for NAN. */
json_t *json_of_real(double number);
/* null for "". */
json_t *json_of_name(const char *name);

#endif
