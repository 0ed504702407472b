/* Puts the jobs of bjobs into the model, and reads the rows that IBM LSF 10 prints for -o. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/common/dates.h"
#include "backends/lsf/site.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define CLOCK_SKEW_DAYS 1
#define PLANNING_DAYS 363

bool lsf_scan_job_id(const char **cursor, struct lsf_job *job)
{
    if (!scan_count(cursor, &job->id))
        return false;
    if (**cursor != '[')
        return true;
    ++*cursor;
    return scan_count(cursor, &job->index) && *(*cursor)++ == ']';
}

int64_t lsf_scan_past_time(const struct lsf_site *site, const char **cursor)
{
    struct tm date;
    if (!scan_date(cursor, &date))
        return UNKNOWN;
    date_guess_year(&date, &site->today, CLOCK_SKEW_DAYS);
    return runner_epoch(site->query->runner, date);
}

int64_t lsf_planned_time(const struct lsf_site *site, const char *text, int64_t submitted)
{
    struct tm date;
    if (!scan_date(&text, &date))
        return UNKNOWN;
    int64_t age_days = submitted == UNKNOWN ? 0 : (site->cluster->now - submitted) / DAY_S;
    date_guess_year(&date, &site->today,
                    PLANNING_DAYS - (int)min64(max64(age_days, 0), PLANNING_DAYS));
    return runner_epoch(site->query->runner, date);
}

bool lsf_says_no_jobs(const char *text)
{
    return strstr(text, "No unfinished job found") || strstr(text, "No job found");
}

static enum job_state state_named(const struct lsf_site *site, const char *name)
{
    static const struct {
        const char *name;
        enum job_state state;
    } states[] = {
        {"PEND", JOB_QUEUED},     {"RUN", JOB_RUNNING},     {"PSUSP", JOB_HELD},
        {"USUSP", JOB_SUSPENDED}, {"SSUSP", JOB_SUSPENDED}, {"UNKWN", JOB_OTHER},
        {"PROV", JOB_OTHER},      {"WAIT", JOB_OTHER},      {"ZOMBI", JOB_OTHER},
        {"DONE", JOB_FINISHED},   {"EXIT", JOB_FINISHED},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(name, states[i].name))
            return states[i].state;
    warnings_add(site->query->warnings, "bjobs: jobs in the unknown state '%.40s' count as other",
                 name);
    return JOB_OTHER;
}

/* Of a limit in lsb.resources. */
static bool names_resource_limit(const char *reason)
{
    return strstr(reason, "limit defined") || strstr(reason, "Limit Name");
}

/* The wording differs between versions, so only parts of it are matched. A host's "Job slot limit"
 * is no limit of policy: the host is full. */
static struct lsf_wait classify_reason(const char *reason)
{
    struct lsf_wait wait = {true, JOB_QUEUED, BLOCKED_BY_NOTHING};
    if (strstr(reason, "ependency condition"))
        wait.state = JOB_HELD;
    else if (strstr(reason, "specified start time"))
        wait.state = JOB_DEFERRED;
    else if (strstr(reason, " has reached") || strstr(reason, " has not enough") ||
             strstr(reason, " per-") || names_resource_limit(reason))
        wait.blocked_by = BLOCKED_BY_LIMIT;
    else if (strstr(reason, "no longer satisfies"))
        wait.blocked_by = BLOCKED_BY_REQUEST;
    return wait;
}

/* Jobs share a few reasons, so each that the cluster keeps whole is searched once. */
static void classify_pending(struct lsf_site *site, struct job *job, const char *reason)
{
    struct lsf_wait wait = {0}, *known = &wait;
    if (job->reason < COUNT_OF(site->waits) &&
        text_equal(reason, site->cluster->reasons.items[job->reason].text))
        known = &site->waits[job->reason];
    if (!known->is_set)
        *known = classify_reason(reason);
    bool is_early = known->state == JOB_QUEUED && job->eligible_time > site->cluster->now;
    job->state = is_early ? JOB_DEFERRED : known->state;
    job->blocked_by = is_early ? BLOCKED_BY_NOTHING : known->blocked_by;
}

void lsf_add_uses(struct lsf_site *site, char *hosts, struct lsf_use use)
{
    struct lsf_listing *listing = &site->listing;
    size_t first = listing->use_count;
    for (const char *word; (word = text_next_word(&hosts, " :<>"));) {
        const char *name = word;
        int64_t slots;
        if (!scan_count(&name, &slots) || *name++ != '*') {
            name = word;
            slots = 1;
        }
        use.host = intern_add(&listing->used_hosts, name);
        if (listing->use_count == first || listing->uses[listing->use_count - 1].host != use.host)
            *APPEND(listing->uses, listing->use_count) = use;
        uint32_t *held = &listing->uses[listing->use_count - 1].slots;
        *held = (uint32_t)min64(capped_sum(*held, slots), CORES_LIMIT);
        use.suspended_by_system = false; /* that counts on its first host alone */
    }
}

enum request_flag {
    EXCLUSIVE = 1,
    NAMES_HOSTS = 2,
};

/* A digit of flags, then the requirement. */
static uint32_t request_number(struct lsf_listing *listing, const struct lsf_job *job)
{
    buffer_truncate(&listing->request, 0);
    buffer_add_char(&listing->request,
                    (char)('0' + EXCLUSIVE * job->exclusive + NAMES_HOSTS * job->names_hosts));
    if (job->requirement)
        buffer_add_text(&listing->request, job->requirement);
    return intern_add_bytes(&listing->requests, listing->request.bytes, listing->request.length);
}

int lsf_add_job(struct lsf_site *site, const struct lsf_job *printed, struct error *err)
{
    struct cluster *cluster = site->cluster;
    struct lsf_listing *listing = &site->listing;
    struct job job = job_blank();
    job.state = (uint8_t)state_named(site, printed->status);
    /* bjobs lists no finished job here, unless its name says so: bqueues still counts that one. */
    listing->most_slots += min64(max64(max64(printed->most_slots, printed->slots), 1), CORES_LIMIT);
    if (job.state == JOB_FINISHED)
        return 0;
    bool pending = job.state == JOB_QUEUED || job.state == JOB_HELD;
    const int64_t identity[] = {printed->id, printed->index, job.state};
    listing->digest += hash_bytes(identity, sizeof identity);

    char id[48];
    int length = snprintf(id, sizeof id, "%" PRId64, printed->id);
    if (printed->index > 0) {
        snprintf(id + length, sizeof id - (size_t)length, "[%" PRId64 "]", printed->index);
        intern_add_bytes(&listing->arrays, &printed->id, sizeof printed->id);
    }
    job.id = id;
    job.queues = cluster_single_queue_set(cluster, printed->queue);
    job.owner = cluster_owner(cluster, printed->user, "", "");
    job.cores = (uint32_t)min64(max64(printed->slots, 1), CORES_LIMIT);
    job.shape = request_number(listing, printed);
    job.submit_time = printed->submitted;
    job.eligible_time = printed->not_before;
    job.start_time = pending ? UNKNOWN : printed->started;
    job.walltime_s = printed->run_limit_s;
    job.reason = pending ? cluster_reason(cluster, printed->reason) : 0;
    if (job.state == JOB_QUEUED)
        classify_pending(site, &job, printed->reason);
    if (printed->hosts)
        lsf_add_uses(site, printed->hosts,
                     (struct lsf_use){.queue = lsf_queue_of(cluster, &job),
                                      .owner = job.owner,
                                      .suspended_by_system = text_equal(printed->status, "SSUSP")});

    listing->unstarted += job.start_time == UNKNOWN;
    return cluster_add_job(cluster, &job, err);
}

enum field {
    ID,
    INDEX,
    STATUS,
    QUEUE,
    USER,
    SLOTS,
    SUBMITTED,
    STARTED,
    RUN_TIME,
    RUN_LIMIT,
    NOT_BEFORE,
    REASON, /* the site's text; the last of plain rows */
    HOSTS,
    REQUIREMENT, /* as LSF has parsed and printed it anew */
    FIELD_COUNT,
};

static bool is_empty(const char *field)
{
    return !*field || text_equal(field, "-");
}

static int64_t unreadable(const struct lsf_site *site, const char *what, const char *field)
{
    if (!is_empty(field) && site->query->warnings->count == 0)
        warnings_add(site->query->warnings, "bjobs: a %s such as '%.40s' stays unknown", what,
                     field);
    return UNKNOWN;
}

/* A letter may follow: L for a time that is exact, E or X for an estimate. */
static int64_t past_time(const struct lsf_site *site, const char *field)
{
    const char *cursor = field;
    int64_t time = lsf_scan_past_time(site, &cursor);
    return time == UNKNOWN ? unreadable(site, "time", field) : time;
}

bool lsf_parse_run_limit(char *field, int64_t *seconds)
{
    field[strcspn(field, "/ ")] = '\0';
    return strchr(field, ':') ? parse_clock_duration(field, seconds)
                              : lsf_parse_minutes(field, seconds);
}

static int64_t run_limit(const struct lsf_site *site, char *field)
{
    int64_t seconds;
    return lsf_parse_run_limit(field, &seconds) ? seconds : unreadable(site, "run limit", field);
}

/* 79 second(s), or 00:01:19. */
static int64_t start_by_run_time(const struct lsf_site *site, char *field)
{
    int64_t seconds;
    field[strcspn(field, " ")] = '\0';
    return parse_clock_duration(field, &seconds) && seconds > 0 ? site->cluster->now - seconds
                                                                : UNKNOWN;
}

static int read_job(struct lsf_site *site, char **field, struct error *err)
{
    struct lsf_job job = {.status = field[STATUS], .queue = field[QUEUE], .user = field[USER]};
    const char *id = field[ID];
    if (!lsf_scan_job_id(&id, &job) || *id)
        return fail(err, "bad job id '%.40s'", field[ID]);
    if (!is_empty(field[INDEX]) && !parse_count(field[INDEX], INT64_MAX, &job.index))
        return fail(err, "bad array index '%.40s'", field[INDEX]);
    if (!is_empty(field[SLOTS]) && !parse_count(field[SLOTS], INT64_MAX, &job.slots))
        return fail(err, "bad slot count '%.40s'", field[SLOTS]);
    if (is_empty(job.status) || is_empty(job.queue))
        return fail(err,
                    "job %s shows no state or no queue: see SECURE_JOB_INFO_LEVEL in lsb.params",
                    field[ID]);

    job.submitted = past_time(site, field[SUBMITTED]);
    job.started = past_time(site, field[STARTED]);
    if (job.started == UNKNOWN)
        job.started = start_by_run_time(site, field[RUN_TIME]);
    job.not_before = lsf_planned_time(site, field[NOT_BEFORE], job.submitted);
    job.run_limit_s = run_limit(site, field[RUN_LIMIT]);
    if (site->listing.form == LSF_FULL_ROWS) {
        job.hosts = is_empty(field[HOSTS]) ? NULL : field[HOSTS];
        job.requirement = is_empty(field[REQUIREMENT]) ? NULL : field[REQUIREMENT];
    }
    job.reason = is_empty(field[REASON]) ? "" : field[REASON];
    return lsf_add_job(site, &job, err);
}

static int read_row(void *context, char *line, struct error *err)
{
    struct lsf_site *site = context;
    struct lsf_listing *listing = &site->listing;
    char *field[FIELD_COUNT];
    size_t wanted = listing->form == LSF_FULL_ROWS ? FIELD_COUNT : HOSTS;
    size_t count = text_split(line, '|', field, wanted);
    for (size_t i = 0; i < count; i++)
        field[i] = text_trim(field[i]);
    if (count == 1 && lsf_says_no_jobs(field[0]))
        listing->said_none = true;
    else if (!listing->has_header)
        listing->has_header = count == wanted && text_equal(field[ID], "JOBID");
    else if (count == wanted)
        return read_job(site, field, err);
    else if (count > 1 || *field[0])
        return fail(err, "expected %zu fields, found %zu after '%.80s'", wanted, count, field[0]);
    return 0;
}

const char *const *lsf_jobs_argv(enum lsf_job_form form)
{
#define FIELDS                                                                                     \
    "jobid jobindex stat queue user nreq_slot submit_time start_time run_time runtimelimit "       \
    "specified_start_time pend_reason"
    static const char full[] = FIELDS " exec_host combined_resreq delimiter='|'";
    static const char plain[] = FIELDS " delimiter='|'";
    static const char *const argv[][6] = {
        [LSF_FULL_ROWS] = {"bjobs", "-u", "all", "-o", full},
        [LSF_ROWS] = {"bjobs", "-u", "all", "-o", plain},
        [LSF_RECORDS] = {"bjobs", "-u", "all", "-UF"},
    };
    return argv[form];
}

struct command lsf_jobs_command(struct lsf_site *site, enum lsf_job_form form)
{
    lsf_free_listing(&site->listing);
    site->listing = (struct lsf_listing){.form = form};
    free(site->cluster->jobs);
    site->cluster->jobs = NULL;
    site->cluster->job_count = 0;
    return (struct command){.argv = lsf_jobs_argv(form),
                            .need = COMMAND_JUDGED,
                            .on_line = form == LSF_RECORDS ? lsf_read_record_line : read_row,
                            .on_end = form == LSF_RECORDS ? lsf_end_records : NULL,
                            .context = site};
}

void lsf_parse_requests(struct lsf_site *site)
{
    struct lsf_listing *listing = &site->listing;
    listing->requirements =
        arena_alloc(&site->arena, listing->requests.count * sizeof *listing->requirements);
    for (size_t i = 0; i < listing->requests.count; i++)
        listing->requirements[i] = lsf_parse_requirement(site, listing->requests.items[i].text + 1);
}

static int flags_of(const struct lsf_site *site, const struct job *job)
{
    return *site->listing.requests.items[job->shape].text - '0';
}

static uint32_t shape_of(struct lsf_site *site, const struct job *job)
{
    static const struct lsf_requirement none;
    uint32_t queue = lsf_queue_of(site->cluster, job);
    const struct lsf_requirement *own = &site->listing.requirements[job->shape];
    const struct lsf_requirement *of_queue =
        queue < site->queue_count ? &site->queues[queue].requirement : &none;
    int flags = flags_of(site, job);
    struct shape shape = lsf_shape(site, of_queue, own, job->cores);
    shape.whole_nodes = flags & EXCLUSIVE;
    /* A job's select[] has its queue's in it, reworded: they are told apart by what they name. */
    shape.constrained =
        flags & NAMES_HOSTS || own->unjudged || lsf_selects_more(own->select, of_queue->select);
    return cluster_shape(site->cluster, &shape);
}

/* lsb.resources is not read. Where a default job waits at one of its limits, so would the next. */
static void add_reached_limit(struct lsf_site *site, const struct job *job,
                              struct intern_table *added)
{
    struct cluster *cluster = site->cluster;
    const char *reason = cluster->reasons.items[job->reason].text;
    const struct shape *plain = &cluster->queues[lsf_queue_of(cluster, job)].default_job;
    if (job->blocked_by != BLOCKED_BY_LIMIT || !names_resource_limit(reason) ||
        job->cores != plain->need.of[RESOURCE_CORES] || job->shape != cluster_shape(cluster, plain))
        return;
    bool binds_all =
        !strstr(reason, "user") && (strstr(reason, "queue") || strstr(reason, "cluster"));
    const uint32_t key[] = {job->queues, binds_all ? 0 : job->owner};
    size_t known = added->count;
    if (intern_add_bytes(added, key, sizeof key) != known)
        return;
    const struct owner_term user = {HOLDER_USER, cluster->owners[job->owner].user, false};
    cluster_add_limit(cluster,
                      &(struct limit){LIMIT_RUNNING, RESOURCE_CORES, CORES_LIMIT, job->queues,
                                      cluster_owner_set(cluster, &user, !binds_all, EVERYONE),
                                      .use_is_given = true, .used = CORES_LIMIT,
                                      .source = "lsb.resources"});
}

/* For each queue, its hosts that are up. The caller frees it. */
static int64_t *count_hosts(const struct cluster *cluster)
{
    int64_t *hosts = xcalloc(cluster->queue_count, sizeof *hosts);
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct queue_set *set = &cluster->queue_sets[cluster->nodes[i].queues];
        for (size_t member = 0; member < set->count; member++)
            hosts[set->members[member]] += cluster->nodes[i].availability <= NODE_BLOCKED;
    }
    return hosts;
}

/* A job's own select[] is not evaluated, but its reason counts the hosts that fail it. */
static bool fails_on_every_host(const struct lsf_site *site, const struct job *job, int64_t hosts)
{
    static const char words[] = "resource requirements not satisfied: ";
    const char *select = site->listing.requirements[job->shape].select;
    const char *count =
        select ? strstr(site->cluster->reasons.items[job->reason].text, words) : NULL;
    int64_t failing;
    if (!count || job->state != JOB_QUEUED)
        return false;
    count += strlen(words);
    return scan_count(&count, &failing) && failing >= hosts && !lsf_selects_by_load(select);
}

/* Whether a job names hosts, and its reasons say of each that it is closed or down. */
static bool names_absent_hosts(const struct lsf_site *site, const struct job *job)
{
    if (job->state != JOB_QUEUED || !(flags_of(site, job) & NAMES_HOSTS))
        return false;
    char *copy = xstrdup(site->cluster->reasons.items[job->reason].text), *rest = copy, *reason;
    bool absent = *copy != '\0';
    while (absent && (reason = text_next_word(&rest, ";")))
        absent =
            text_matches(text_trim(reason), WORDS("Closed by*", "Load information unavailable*",
                                                  "Unable to reach*", "Not specified in*"));
    free(copy);
    return absent;
}

void lsf_shape_jobs(struct lsf_site *site)
{
    struct cluster *cluster = site->cluster;
    struct intern_table kinds = {0}, limits = {0};
    uint32_t *shapes = NULL;
    int64_t *hosts = count_hosts(cluster);
    for (struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count); job++) {
        const uint32_t key[] = {job->shape, job->queues, job->cores};
        size_t known = kinds.count;
        uint32_t kind = intern_add_bytes(&kinds, key, sizeof key);
        if (kind >= known)
            *APPEND(shapes, known) = shape_of(site, job);
        if (fails_on_every_host(site, job, hosts[lsf_queue_of(cluster, job)]) ||
            names_absent_hosts(site, job))
            job->blocked_by = BLOCKED_BY_REQUEST;
        job->shape = shapes[kind];
        add_reached_limit(site, job, &limits);
    }
    cluster->array_parents = (int64_t)site->listing.arrays.count;
    intern_free(&kinds);
    intern_free(&limits);
    free(shapes);
    free(hosts);
}

void lsf_free_listing(struct lsf_listing *listing)
{
    if (listing->record)
        lsf_free_record(listing->record);
    intern_free(&listing->arrays);
    intern_free(&listing->requests);
    intern_free(&listing->used_hosts);
    buffer_free(&listing->request);
    free(listing->uses);
    free(listing->broken);
}
