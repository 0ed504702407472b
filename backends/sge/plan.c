/* What the scheduler keeps from new jobs: for advance reservations, and for waiting jobs with -R y.
 * It shows nobody where it plans the latter, so they are placed here as it does: by priority, each
 * at the first time when running jobs, reservations and calendars leave it room. */
#include <math.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "base/number.h"
#include "base/text.h"

/* qstat -j prints some 5 KB for each. */
#define JOBS_TO_ASK_ABOUT 200
#define STEP_LIMIT 20000000

struct booking {
    enum booking_kind {
        RUNNING, /* its slots are not left now */
        BEGUN,   /* a reservation whose node has a rule already */
        RESERVED,
        PLANNED,
    } kind;
    uint32_t instance, request;
    uint32_t next; /* on the same host, or NOT_FOUND */
    int64_t slots;
    bool first;     /* of its job */
    bool exclusive; /* on its host */
    int64_t from, until;
};

struct schedule {
    struct sge_cell *cell;
    struct booking *bookings;
    size_t count;
    size_t settled;        /* those after them are of the job that is being tried */
    uint32_t *latest;      /* by host: its last booking, or NOT_FOUND */
    uint32_t *consumables; /* complexes that hosts or queues give out */
    size_t consumable_count;
    int64_t steps;
};

#define FOR_BOOKINGS(each, schedule, host)                                                         \
    for (const struct booking *(each) = booking_at(schedule, (schedule)->latest[host]); (each);    \
         (each) = booking_at(schedule, (each)->next))

static const struct booking *booking_at(const struct schedule *schedule, uint32_t index)
{
    return index == NOT_FOUND ? NULL : &schedule->bookings[index];
}

static bool is_exclusive(const struct sge_cell *cell, const struct booking *booking)
{
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++)
        if (cell->complexes[i].use == SGE_EXCLUSIVE &&
            sge_supply(cell, i, SGE_ON_HOST, booking->instance) &&
            sge_amount(cell, booking->request, i, 1, true) > 0)
            return true;
    return false;
}

static void book(struct schedule *schedule, struct booking booking)
{
    booking.exclusive = booking.kind != BEGUN && is_exclusive(schedule->cell, &booking);
    uint32_t *latest = &schedule->latest[schedule->cell->instances[booking.instance].host];
    booking.next = *latest;
    *latest = (uint32_t)schedule->count;
    *APPEND(schedule->bookings, schedule->count) = booking;
}

static void cancel_from(struct schedule *schedule, size_t first)
{
    while (schedule->count > first) {
        const struct booking *last = &schedule->bookings[--schedule->count];
        schedule->latest[schedule->cell->instances[last->instance].host] = last->next;
    }
}

static int64_t end_of(const struct sge_cell *cell, int64_t start, int64_t walltime_s)
{
    int64_t length_s = walltime_s == UNKNOWN ? cell->default_duration_s : walltime_s;
    return capped_sum(capped_sum(max64(start, 0), length_s), cell->duration_margin_s);
}

/* Once a job that names no time runs, the scheduler goes by its instance's limit. */
static int64_t end_on(const struct sge_cell *cell, uint32_t instance, int64_t start,
                      int64_t walltime_s)
{
    int64_t limit_s = sge_lower_limit(&cell->instances[instance], SGE_H_RT);
    return end_of(cell, start, walltime_s == UNKNOWN && is_finite(limit_s) ? limit_s : walltime_s);
}

/* Of a consumable on an instance, by its host's and its own supply. INFINITY if it has neither. */
static double left_at(struct schedule *schedule, uint32_t complex, uint32_t instance, int64_t time)
{
    const struct sge_cell *cell = schedule->cell;
    const struct sge_supply *of_host = sge_supply(cell, complex, SGE_ON_HOST, instance);
    const struct sge_supply *own = sge_supply(cell, complex, SGE_IN_QUEUE, instance);
    double on_host = of_host ? of_host->left : INFINITY, in_queue = own ? own->left : INFINITY;
    FOR_BOOKINGS (booking, schedule, cell->instances[instance].host) {
        int sign = booking->kind == RUNNING ? booking->until <= time
                                            : -(booking->from <= time && time < booking->until);
        schedule->steps++;
        if (sign == 0 || (booking->kind == BEGUN && complex != SGE_SLOTS))
            continue;
        if (sign < 0 && booking->exclusive && complex == SGE_SLOTS &&
            booking < schedule->bookings + schedule->settled)
            return 0;
        double amount =
            sign * sge_amount(cell, booking->request, complex, booking->slots, booking->first);
        on_host += amount;
        in_queue += booking->instance == instance ? amount : 0;
    }
    return fmin(on_host, in_queue);
}

/* A job that is to be planned. */
struct wish {
    const struct job *job;
    uint32_t request;
    const struct sge_places *places;
    int64_t on_a_host; /* as sge_slots_on_a_host() */
};

static bool is_closed(struct sge_cell *cell, uint32_t instance, int64_t from, int64_t until)
{
    const struct sge_closings *closings = sge_closings_of(cell, instance);
    for (size_t i = 0; closings && i < closings->count; i++)
        if (closings->items[i].from < until &&
            (closings->items[i].until == UNKNOWN || from < closings->items[i].until))
            return true;
    return false;
}

/* How many of the booking's slots its instance has for all of its time. */
static int64_t room_for(struct schedule *schedule, const struct booking *wanted)
{
    const struct sge_cell *cell = schedule->cell;
    double slots = (double)wanted->slots;
    for (size_t i = 0; i < schedule->consumable_count && slots >= 1; i++) {
        uint32_t complex = schedule->consumables[i];
        double each = sge_amount(cell, wanted->request, complex, 1, wanted->first);
        if (!(each > 0))
            continue;
        double left = left_at(schedule, complex, wanted->instance, wanted->from);
        FOR_BOOKINGS (later, schedule, cell->instances[wanted->instance].host)
            if (later->from > wanted->from && later->from < wanted->until)
                left = fmin(left, left_at(schedule, complex, wanted->instance, later->from));
        if (cell->complexes[complex].use == SGE_PER_SLOT || left < each)
            slots = fmin(slots, left / each + 1e-9);
    }
    return slots >= 1 ? (int64_t)slots : 0;
}

/* Whether an exclusive job would share the host with another. */
static bool collides(const struct schedule *schedule, const struct booking *wanted)
{
    bool exclusive = is_exclusive(schedule->cell, wanted);
    FOR_BOOKINGS (other, schedule, schedule->cell->instances[wanted->instance].host)
        if ((exclusive || other->exclusive) && other < schedule->bookings + schedule->settled &&
            other->from < wanted->until && wanted->from < other->until)
            return true;
    return false;
}

/* Books up to so many slots on a host, and gives their number. */
static int64_t book_on_host(struct schedule *schedule, const struct wish *wish, uint32_t host,
                            struct booking booking)
{
    struct sge_cell *cell = schedule->cell;
    int64_t wanted = booking.slots, booked = 0;
    FOR_INSTANCES (instance, cell, host) {
        booking.instance = (uint32_t)(instance - cell->instances);
        booking.slots = wanted - booked;
        schedule->steps++;
        if (instance->condition != SGE_OPEN || !sge_place_is_in(wish->places, booking.instance) ||
            is_closed(cell, booking.instance, booking.from, booking.until) ||
            collides(schedule, &booking) || (booking.slots = room_for(schedule, &booking)) == 0)
            continue;
        book(schedule, booking);
        booking.first = false;
        booked += booking.slots;
    }
    return booked;
}

/* Books the job from that time on, if it fits. */
static bool try_to_book(struct schedule *schedule, const struct wish *wish, int64_t from)
{
    const struct sge_cell *cell = schedule->cell;
    size_t before = schedule->settled = schedule->count;
    int64_t missing = wish->job->cores;
    for (uint32_t host = 0; host < cell->host_names.count && missing > 0; host++) {
        size_t before_host = schedule->count;
        int64_t wanted = wish->on_a_host ? min64(wish->on_a_host, missing) : missing;
        int64_t booked =
            book_on_host(schedule, wish, host,
                         (struct booking){PLANNED, .request = wish->request, .slots = wanted,
                                          .first = before == before_host, .from = from,
                                          .until = end_of(cell, from, wish->job->walltime_s)});
        if (wish->on_a_host && booked < wanted)
            cancel_from(schedule, before_host);
        else
            missing -= booked;
    }
    if (missing > 0)
        cancel_from(schedule, before);
    return missing == 0;
}

static bool fits_from(struct schedule *schedule, const struct wish *wish, int64_t from)
{
    size_t before = schedule->count;
    bool fits = try_to_book(schedule, wish, from);
    cancel_from(schedule, before);
    return fits;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The scheduler searches back from the end of its schedule, so it fills no earlier gap. */
static bool plan_task(struct schedule *schedule, const struct wish *wish)
{
    const struct sge_cell *cell = schedule->cell;
    int64_t *ends = NULL;
    size_t count = 0;
    for (size_t i = 0; i < schedule->count; i++)
        if (is_finite(schedule->bookings[i].until))
            *APPEND(ends, count) = schedule->bookings[i].until;
    for (size_t i = 0; cell->calendars && i < cell->config[SGE_CALENDARS].names.count; i++)
        for (size_t closing = 0; closing < cell->calendars[i].count; closing++)
            if (is_finite(cell->calendars[i].items[closing].until))
                *APPEND(ends, count) = cell->calendars[i].items[closing].until;
    if (count > 0)
        qsort(ends, count, sizeof *ends, compare_times);
    schedule->steps += 20 * (int64_t)count;

    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (fits_from(schedule, wish, ends[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    bool planned = low < count && try_to_book(schedule, wish, ends[low]);
    free(ends);
    return planned;
}

/* The scheduler plans for no job that maxujobs holds back. When a licence returns is not known. */
static bool waits_for_slots(const struct sge_cell *cell, const struct wish *wish)
{
    const struct cluster *cluster = cell->cluster;
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++) {
        const struct sge_supply *supply = sge_supply(cell, i, SGE_GLOBAL, 0);
        if (supply && sge_amount(cell, wish->request, i, wish->job->cores, true) > supply->left)
            return false;
    }
    int64_t left = sge_jobs_of_a_user(cell);
    const char *user = cluster->owners[wish->job->owner].user;
    for (size_t i = 0; is_finite(left) && left > 0 && i < cell->placed_count; i++)
        left -= text_equal(cluster->owners[cluster->jobs[i].owner].user, user);
    return left != 0;
}

static void plan_jobs(struct schedule *schedule, const uint32_t *jobs, size_t count)
{
    struct sge_cell *cell = schedule->cell;
    int64_t planned = 0;
    for (size_t i = 0; i < count && planned < cell->max_reservations; i++) {
        uint32_t request = cell->requests_of_jobs[jobs[i]];
        const struct wish wish = {&cell->cluster->jobs[jobs[i]], request,
                                  sge_places_of_job(cell, jobs[i]),
                                  sge_slots_on_a_host(cell, request)};
        /* One that fits now is about to start, or is held back by something else. */
        if (!waits_for_slots(cell, &wish) || fits_from(schedule, &wish, cell->cluster->now))
            continue;
        for (uint32_t task = 0; task < wish.job->tasks && planned < cell->max_reservations &&
                                schedule->steps < STEP_LIMIT && plan_task(schedule, &wish);
             task++)
            planned++;
        if (schedule->steps >= STEP_LIMIT) {
            cluster_note_policy(cell->cluster, POLICY_UNJUDGED,
                                "jobs with -R y: only the first reservations are worked out");
            return;
        }
    }
}

struct candidate {
    uint32_t job;
    bool is_spare; /* as many of its like stand before it as may have a reservation */
    double priority;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->is_spare != b->is_spare)
        return a->is_spare - b->is_spare;
    if (a->priority != b->priority)
        return a->priority < b->priority ? 1 : -1;
    return (a->job > b->job) - (a->job < b->job);
}

/* The queued jobs that may have a reservation, by priority. qstat lists them in that order. */
static size_t choose_jobs(const struct sge_cell *cell, uint32_t *jobs)
{
    const struct cluster *cluster = cell->cluster;
    struct candidate *candidates = NULL;
    struct intern_table kinds = {0};
    int64_t *alike = xcalloc(cluster->job_count, sizeof *alike);
    size_t count = 0;
    for (uint32_t i = (uint32_t)cell->placed_count; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        const uint32_t kind[] = {cell->requests_of_jobs[i], job->owner, job->cores};
        if (job->state == JOB_QUEUED && job->blocked_by == BLOCKED_BY_NOTHING)
            *APPEND(candidates, count) = (struct candidate){
                i, alike[intern_add_bytes(&kinds, kind, sizeof kind)]++ >= cell->max_reservations,
                isnan(job->priority) ? 0 : job->priority};
    }
    if (count > JOBS_TO_ASK_ABOUT) {
        qsort(candidates, count, sizeof *candidates, compare_candidates);
        count = JOBS_TO_ASK_ABOUT;
        cluster_note_policy(cell->cluster, POLICY_UNJUDGED,
                            "-R y of all but %d waiting jobs of high priority", JOBS_TO_ASK_ABOUT);
    }
    for (size_t i = 0; i < count; i++)
        candidates[i].is_spare = false;
    if (count > 0)
        qsort(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < count; i++)
        jobs[i] = candidates[i].job;
    intern_free(&kinds);
    free(alike);
    free(candidates);
    return count;
}

/* The booking to come that holds at that time: a reservation, if there is one. Or NULL. */
static const struct booking *holder_at(const struct schedule *schedule, uint32_t host, int64_t time)
{
    const struct booking *holder = NULL;
    FOR_BOOKINGS (booking, schedule, host)
        if (booking->kind >= RESERVED && booking->from <= time && time < booking->until &&
            (!holder || booking->kind == RESERVED))
            holder = booking;
    return holder;
}

/* Bookings first take what running jobs have given back by then, and a queue's own supply may be
 * tighter than its host's. So each stretch has a rule with what remains of the room there is now.
 */
static void add_rules(struct schedule *schedule, uint32_t instance, const struct booking *holder,
                      int64_t from, int64_t until)
{
    struct sge_cell *cell = schedule->cell;
    const struct sge_instance *place = &cell->instances[instance];
    for (size_t i = 0; i < schedule->consumable_count; i++) {
        uint32_t number = schedule->consumables[i];
        const struct sge_complex *complex = &cell->complexes[number];
        int64_t now = sge_in_units(complex, left_at(schedule, number, instance, 0));
        int64_t then = sge_in_units(complex, left_at(schedule, number, instance, from));
        int64_t kept = sge_node_room(cell, place->host, complex->resource) - then;
        bool takes_all = number == SGE_SLOTS && holder->kind == RESERVED && then == 0 &&
                         holder->slots >= sge_within_host_slots(cell, place->host, place->slots);
        /* Jobs that prove to end in time leave the same room to the next, cycle by cycle. */
        bool refills =
            is_finite(sge_lower_limit(place, SGE_H_RT)) &&
            end_on(cell, instance, cell->cluster->now, UNKNOWN) <= from &&
            then >= sge_in_units(complex, sge_amount(cell, cell->default_request, number, 1, true));
        if (takes_all || (then < now && kept > 0 && !refills))
            cluster_add_node_rule(
                cell->cluster, place->host,
                (struct node_rule){holder->kind == PLANNED ? NODE_PLANS : NODE_RESERVES,
                                   complex->resource, takes_all ? UNLIMITED : kept,
                                   sge_queue_alone(cell, place->queue),
                                   .from = sge_before(cell, from),
                                   .until = is_finite(until) ? sge_before(cell, until) : UNKNOWN});
    }
}

static void describe_host(struct schedule *schedule, uint32_t host)
{
    const struct sge_cell *cell = schedule->cell;
    int64_t *changes = NULL;
    size_t count = 0;
    FOR_BOOKINGS (booking, schedule, host)
        if (booking->kind >= RESERVED) {
            *APPEND(changes, count) = booking->from;
            *APPEND(changes, count) = booking->until;
        }
    if (count > 0)
        qsort(changes, count, sizeof *changes, compare_times);
    for (size_t i = 1; i < count; i++) {
        const struct booking *holder = holder_at(schedule, host, changes[i - 1]);
        if (!holder || changes[i - 1] == changes[i])
            continue;
        FOR_INSTANCES (instance, cell, host)
            add_rules(schedule, (uint32_t)(instance - cell->instances), holder, changes[i - 1],
                      changes[i]);
    }
    free(changes);
}

static void open_schedule(struct schedule *schedule)
{
    const struct sge_cell *cell = schedule->cell;
    int64_t now = cell->cluster->now;
    schedule->latest = xcalloc(cell->host_names.count, sizeof *schedule->latest);
    memset(schedule->latest, 0xff, cell->host_names.count * sizeof *schedule->latest);
    for (uint32_t i = 0; i < cell->complex_names.count; i++)
        if (cell->complexes[i].resource != RESOURCE_NONE &&
            (cell->complexes[i].supplies[SGE_ON_HOST] || cell->complexes[i].supplies[SGE_IN_QUEUE]))
            *APPEND(schedule->consumables, schedule->consumable_count) = i;
    for (size_t i = 0; i < cell->share_count; i++) {
        const struct sge_share *share = &cell->shares[i];
        const struct job *job = &share->job;
        int64_t end = end_on(cell, share->instance,
                             job->start_time == UNKNOWN ? now : job->start_time, job->walltime_s);
        book(schedule,
             (struct booking){RUNNING, share->instance, share->request,
                              .slots = (int64_t)job->cores * job->tasks, .first = share->first,
                              .until = max64(end, now + max64(cell->duration_margin_s, 1))});
    }
    for (uint32_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        if (instance->reserved > 0)
            book(schedule, (struct booking){BEGUN, i, .slots = instance->reserved,
                                            .until = instance->reserved_until == UNKNOWN
                                                         ? UNLIMITED
                                                         : instance->reserved_until});
    }
    for (size_t i = 0; i < cell->grant_count; i++) {
        const struct sge_grant *grant = &cell->grants[i];
        book(schedule,
             (struct booking){RESERVED, grant->instance, grant->request, .slots = grant->slots,
                              .first = true, .from = grant->from, .until = grant->until});
    }
}

static bool has_a_free_slot(const struct sge_cell *cell)
{
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        if (sge_node_room(cell, host, RESOURCE_CORES) > 0)
            return true;
    return false;
}

void sge_describe_plan(struct sge_cell *cell)
{
    uint32_t jobs[JOBS_TO_ASK_ABOUT];
    size_t count =
        cell->max_reservations > 0 && has_a_free_slot(cell) ? choose_jobs(cell, jobs) : 0;
    struct error problem;
    if (sge_keep_reserving(cell, jobs, &count, &problem) < 0) {
        sge_note_unread(cell, "the waiting jobs' reservations", &problem);
        sge_doubt(cell, ALL_QUEUES);
    }
    if (count == 0 && cell->grant_count == 0)
        return;
    struct schedule schedule = {.cell = cell};
    open_schedule(&schedule);
    plan_jobs(&schedule, jobs, count);
    schedule.settled = schedule.count;
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        describe_host(&schedule, host);
    free(schedule.bookings);
    free(schedule.latest);
    free(schedule.consumables);
}
