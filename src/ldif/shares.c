#include "ldif/shares.h"

#include <stdlib.h>

#include "base/intern.h"
#include "base/number.h"
#include "ldif/attributes.h"

static void subtract(int64_t *count, int64_t part)
{
    *count = *count == UNKNOWN ? UNKNOWN : max64(*count - part, 0);
}

/* Clients add up the shares, and ARC's sends a job wherever it is within the limits. */
static void suit_clients(int64_t *of, struct counted_elsewhere elsewhere)
{
    subtract(&of[FIGURE_WAITING_JOBS], elsewhere.jobs);
    subtract(&of[FIGURE_TOTAL_JOBS], elsewhere.jobs);
    /* A share publishes only the sum of these. */
    static const enum figure cores[] = {FIGURE_QUEUED_CORES, FIGURE_HELD_CORES,
                                        FIGURE_DEFERRED_CORES, FIGURE_OTHER_CORES};
    for (size_t i = 0; i < COUNT_OF(cores); i++) {
        int64_t part = min64(max64(of[cores[i]], 0), elsewhere.cores);
        subtract(&of[cores[i]], part);
        elsewhere.cores -= part;
    }
    if (of[FIGURE_TOTAL_CPUS] > 0)
        of[FIGURE_MAX_SLOTS_PER_JOB] =
            min64(known_or(of[FIGURE_MAX_SLOTS_PER_JOB], UNLIMITED), of[FIGURE_TOTAL_CPUS]);
}

/* `vo` may be NULL. */
static struct share share_of(const struct snapshot *snapshot, size_t index,
                             const struct vo_view *vo, enum flavour flavour)
{
    const struct queue_view *queue = &snapshot->queues[index];
    struct share share = {index, NULL, false, queue->figures, queue->shorter_jobs};
    /* DIRAC sees one queue on an HTCondor-CE, and keeps whichever share it read last. */
    if (vo)
        share = (struct share){index, vo->name, flavour == FLAVOUR_HTCONDOR_CE,
                               share_figures(&queue->figures, &vo->figures), vo->shorter_jobs};
    if (flavour != FLAVOUR_NONE)
        suit_clients(share.figures.of, vo ? vo->elsewhere : queue->elsewhere);
    return share;
}

/* The more open, then that of the longer jobs, then the larger. */
static bool serves_better(const int64_t *a, const int64_t *b)
{
    if (a[FIGURE_STATUS] != b[FIGURE_STATUS])
        return a[FIGURE_STATUS] < b[FIGURE_STATUS];
    /* One without nodes would start none of those longer jobs. */
    if ((a[FIGURE_TOTAL_CPUS] == 0) != (b[FIGURE_TOTAL_CPUS] == 0))
        return b[FIGURE_TOTAL_CPUS] == 0;
    int64_t a_s = known_or(a[FIGURE_MAX_WALL_TIME], UNLIMITED);
    int64_t b_s = known_or(b[FIGURE_MAX_WALL_TIME], UNLIMITED);
    return a_s != b_s ? a_s > b_s : a[FIGURE_TOTAL_CPUS] > b[FIGURE_TOTAL_CPUS];
}

/* A VO's share of all queues. */
struct joined_share {
    struct share share;
    bool admitted;
};

/* The jobs add up, those that were routed to a queue which refuses the VO too. All else is that of
 * one queue, so that the limits hold together. */
static void join(struct joined_share *all, const struct share *one, bool admitted)
{
    struct figures before = all->share.figures;
    if (admitted && (!all->admitted || serves_better(one->figures.of, before.of)))
        *all = (struct joined_share){*one, true};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t a = before.of[figure], b = one->figures.of[figure];
        if (figure_table[figure].adds_up)
            all->share.figures.of[figure] =
                a == UNKNOWN || b == UNKNOWN ? UNKNOWN : capped_sum(a, b);
    }
}

void shares_visit(const struct snapshot *snapshot, enum flavour flavour, share_visitor *visit,
                  void *context)
{
    struct intern_table vos = {0};
    struct joined_share *joined = NULL; /* by number in vos */
    size_t joined_count = 0;
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        if (queue->vo_count == 0) {
            struct share whole = share_of(snapshot, i, NULL, flavour);
            visit(context, &whole);
        }
        for (const struct vo_view *vo = queue->vos; vo != END_OF(queue->vos, queue->vo_count);
             vo++) {
            struct share share = share_of(snapshot, i, vo, flavour);
            if (share.of_all_queues) {
                uint32_t number = intern_add(&vos, vo->name);
                if (number >= joined_count)
                    *APPEND(joined, joined_count) = (struct joined_share){share, !vo->refused};
                else
                    join(&joined[number], &share, !vo->refused);
            } else if (!vo->refused) {
                visit(context, &share);
            }
        }
    }
    for (size_t i = 0; i < joined_count; i++)
        if (joined[i].admitted)
            visit(context, &joined[i].share);
    free(joined);
    intern_free(&vos);
}
